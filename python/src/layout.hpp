// The names of `estoc.layout`.
#pragma once

#include "argument.hpp"

namespace estoc::python {

void define_layouts(nb::module_ module);

}  // namespace estoc::python
