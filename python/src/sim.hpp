// The names of `estoc.sim`.
#pragma once

#include "argument.hpp"

namespace estoc::python {

/// `error` is the class `estoc.Error`.
void define_simulator(nb::module_ module, nb::handle error);

}  // namespace estoc::python
