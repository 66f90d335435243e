// Convolution's Python functions.
#pragma once

#include "argument.hpp"

namespace estoc::python {

/// `conv`, `conv_grad_input`, `conv_grad_weight` and `explain_conv`.
void define_convolution(nb::module_& module);

}  // namespace estoc::python
