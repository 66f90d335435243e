// Plans what narrow formats add to a GEMM: copies of 8-bit operands, and the parameters by which
// the kernel finds packed weights and block scales.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Of K, between promotions.
inline constexpr int longest_run = 128;

/// Fills in the traits that follow from the formats.
void add_narrow_traits(GemmTraits& traits, const GemmProblem& problem);

/// Replaces an 8-bit `input` by a copy that the kernel can load. Groups of K have their `table`.
void add_spread_copy(PlanBuilder& builder, Operand& input, const GemmProblem& problem,
                     const GemmTraits& traits, const std::optional<Operand>& table);

/// `problem` is in the kernel's orientation.
void set_narrow_params(PlanBuilder& builder, NarrowParams& params, const GemmProblem& problem,
                       const GemmTraits& traits, const GemmConfig& config, const GemmGrid& grid);

}  // namespace estoc::ops
