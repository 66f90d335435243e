// A reduction's partial results in the workspace, and the launch that merges them.
#pragma once

#include "estoc/kernel/gemm/fold_launch.hpp"
#include "ops/gemm/builder.hpp"

namespace estoc::ops {

struct Partials {
  FoldLayout layout = {};
  Operand memory = {};
};

/// One for each of the epilogue's results. Only those of reductions have memory.
std::vector<Partials> reserve_partials(PlanBuilder& builder, const GemmProblem& piece,
                                       const GemmConfig& config, const GemmGrid& grid);

/// `table` is that of the piece's groups of rows.
void add_folds(PlanBuilder& builder, const GemmProblem& piece, std::span<const Partials> partials,
               const std::optional<Operand>& table);

/// Gives each reduction the memory through which it passes from piece to piece.
void reserve_carries(PlanBuilder& builder, GemmProblem& problem);

/// Writes the zeros that are the sums of an empty product.
void add_empty_sums(PlanBuilder& builder, const GemmProblem& problem);

/// Replaces factors that have no element by zeros, with a K of 1.
void stand_in_zeros(PlanBuilder& builder, GemmProblem& problem);

}  // namespace estoc::ops
