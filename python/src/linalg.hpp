// The solvers' Python functions.
#pragma once

#include "argument.hpp"

namespace estoc::python {

/// The names of `estoc.linalg`.
void define_solvers(nb::module_ module);

}  // namespace estoc::python
