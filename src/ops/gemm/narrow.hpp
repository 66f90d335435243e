// Plans what narrow formats add to a GEMM: promotions, and the parameters by which
// the kernel finds packed weights and block scales.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Of K, between promotions.
inline constexpr int longest_run = 128;

/// Fills in the traits that follow from the formats.
void add_narrow_traits(GemmTraits& traits, const GemmProblem& problem);

/// `problem` is in the kernel's orientation.
void set_narrow_params(PlanBuilder& builder, NarrowParams& params, const GemmProblem& problem,
                       const GemmTraits& traits, const GemmConfig& config, const GemmGrid& grid);

}  // namespace estoc::ops
