// Plans the copies that `spread` makes: of operands that are not of 16 bits, or have a structure.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Replaces the operand on one of the caller's sides by a copy that the kernel can load. `problem`
/// is in the kernel's orientation, and groups of K have their `table`. For two parts, it adds the
/// lines' scales to the epilogue. With `diagonal`, a triangle's copy holds only the steps around
/// that.
void add_spread_copy(PlanBuilder& builder, GemmProblem& problem, int side, const GemmTraits& traits,
                     const GemmConfig& config, const std::optional<Operand>& table,
                     bool diagonal = false);

}  // namespace estoc::ops
