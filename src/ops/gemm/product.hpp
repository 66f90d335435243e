// The launch that multiplies one piece, with those that must come before it and after it.
#pragma once

#include <functional>

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"
#include "ops/gemm/sources.hpp"

namespace estoc::ops {

struct ProductLaunch {
  EpilogueSource epilogue;
  runtime::Parameter parameter;
  std::string notes;                ///< On the operands that are copied.
  std::function<void()> add_later;  ///< Adds the launches that follow it.
};

/// Adds the launches that come before it. In a list, `first_cluster` is the first of its own.
ProductLaunch prepare_product(PlanBuilder& builder, const GemmProblem& piece,
                              const GemmTraits& traits, const GemmConfig& config,
                              const GemmGrid& grid, int64_t first_cluster = 0);

runtime::LaunchShape product_shape(const GemmConfig& config, int64_t clusters, int parts);

/// Sums `partials`, as `CombineParams` has them, into `problem.d`, which is in the kernel's
/// orientation.
void add_combine(PlanBuilder& builder, const GemmProblem& problem, const Operand& partials,
                 bool swap);

/// The one launch of a plain GEMM whose K is zero.
void add_without_product(PlanBuilder& builder, GemmProblem piece);

}  // namespace estoc::ops
