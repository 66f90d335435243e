// The names that study calls and prepare for them.
#pragma once

#include "argument.hpp"

namespace estoc::python {

/// The names of `estoc.manifest`.
void define_manifest(nb::module_ module);

/// `explain`, `tune`, `precompile` and their results.
void define_tuning(nb::module_& module);

/// Converts None, an architecture or a GPU's description to the library's `gpu`.
std::string to_gpu(const Argument& gpu);

}  // namespace estoc::python
