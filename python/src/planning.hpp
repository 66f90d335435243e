// The names that study calls and prepare for them.
#pragma once

#include "argument.hpp"
#include "estoc/manifest.hpp"

namespace estoc::python {

/// The names of `estoc.manifest`.
void define_manifest(nb::module_ module);

/// The operation of that name in any manifest, or null.
const Operation* operation_named(std::string_view name);

/// Converts an `Operation` or its name.
std::string to_operation_name(const Argument& operation);

/// `explain`, `tune`, `precompile` and their results.
void define_tuning(nb::module_& module);

/// Converts None, an architecture or a GPU's description to the library's `gpu`.
std::string to_gpu(const Argument& gpu);

}  // namespace estoc::python
