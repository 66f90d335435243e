// The Python names of attention.
#pragma once

#include "argument.hpp"

namespace estoc::python {

void define_attention(nb::module_& module);

}  // namespace estoc::python
