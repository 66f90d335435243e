// The names that make packed and scaled operands, and take them apart.
#pragma once

#include "factors.hpp"

namespace estoc::python {

void define_weights(nb::module_& module, nb::class_<Packed>& packed);
void define_packed_files(nb::module_& module, nb::class_<Packed>& packed);
void define_quantize(nb::module_& module);

}  // namespace estoc::python
