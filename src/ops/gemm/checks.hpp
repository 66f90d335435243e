// Refuses a GEMM's arguments, before anything is written.
#pragma once

#include "ops/gemm/shapes.hpp"

namespace estoc::ops {

/// Checks everything that does not depend on where the operands are in memory.
void check_gemm(const GemmArrays& arrays);

/// Checks the rest.
void check_gemm_memory(const GemmArrays& arrays);

/// Checks the values of ends and indices, which must be on the host.
void check_routing(const GemmArrays& arrays);

/// Checks that no call of a list writes what another touches.
void check_independent(std::span<const GemmArrays> calls);

/// `out` may be written, and has the type and the shape of `wanted`. Messages call those `what` and
/// `shape`.
void check_result_array(const char* call, const Named& out, const ArrayView& wanted,
                        const char* what, const char* shape);

/// An epilogue can read it.
void check_argument(const char* call, const Named& argument);

}  // namespace estoc::ops
