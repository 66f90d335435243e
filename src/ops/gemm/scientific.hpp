// What operands of 32 bits and more, and triangles, add to a GEMM's plan.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Fills in the traits that follow from the precision, conjugates and triangles.
void add_scientific_traits(GemmTraits& traits, const GemmProblem& problem);

/// The workspace that the operands' parts take.
int64_t split_bytes(const GemmTraits& traits);

/// Whether that kernel's parts would take more than the piece allows.
inline bool needs_panels(const GemmProblem& piece, const GemmTraits& traits,
                         const GemmConfig& config) {
  return config.parts > 1 && std::size_t(split_bytes(traits)) > piece.max_split_bytes;
}

/// For a kernel with that orientation.
void set_wide_params(PlanBuilder& builder, WideParams& params, const GemmProblem& problem,
                     bool swap);

/// Whether `add_finish` sums its partial products, and not the kernel that takes any epilogue.
inline bool needs_finish(const GemmProblem& problem) {
  return problem.triangle || is_wide(problem.d.view.type);
}

/// `problem.d` and `partials` are in the kernel's orientation.
void add_finish(PlanBuilder& builder, const GemmProblem& problem, const Operand& partials,
                bool swap);

}  // namespace estoc::ops
