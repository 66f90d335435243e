// What a grouped GEMM adds to a plan: the table of its groups, and the indices of its rows.
#pragma once

#include "estoc/kernel/gemm/launch.hpp"
#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Adds the launch that writes the `GroupTable`, and gives its memory.
std::optional<Operand> add_group_table(PlanBuilder& builder, const GemmProblem& piece,
                                       const GemmTraits& traits, const GemmConfig& config,
                                       const GemmGrid& grid);

/// Of a whole cluster's rows.
int64_t most_group_tiles(const Routing& routing, const GemmConfig& config);

/// How many rows the results have that `scatter` indexes.
int64_t scattered_rows(const Fusion& fusion);

/// `rows` is how many the indices may name.
void set_indices(PlanBuilder& builder, IndexView& field, const Operand& indices, int64_t rows);

/// Whether a copy of the gathered rows costs less than picking them for each tile.
bool copies_gathered_rows(const GemmTraits& traits);

/// Adds that copy if the kernel does not gather, and gives the problem that is left.
GemmProblem add_gathering(PlanBuilder& builder, GemmProblem piece, const GemmConfig& config);

}  // namespace estoc::ops
