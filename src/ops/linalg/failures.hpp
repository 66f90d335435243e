// Turns a solver's `info` into an error.
#pragma once

#include "ops/linalg/checks.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

/// Waits for the call, and throws about the first matrix that failed. If the call has no `info`,
/// the workspace starts with one.
void raise_failures(runtime::Device& device, const SolverArrays& arrays, void* workspace);

}  // namespace estoc::ops
