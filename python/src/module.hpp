// The parts of the module that give others nothing but their Python names.
#pragma once

#include "factors.hpp"

namespace estoc::python {

void define_attention(nb::module_& module);
void define_convolution(nb::module_& module);

/// Those that make packed and scaled operands, and take them apart.
void define_weights(nb::module_& module, nb::class_<Packed>& packed);
void define_packed_files(nb::module_& module, nb::class_<Packed>& packed);
void define_quantize(nb::module_& module);

/// The names of `estoc.layout`, `estoc.linalg` and `estoc.sim`. `error` is the class `estoc.Error`.
void define_layouts(nb::module_ module);
void define_solvers(nb::module_ module);
void define_simulator(nb::module_ module, nb::handle error);

}  // namespace estoc::python
