// What the strides of a piece's operands allow: how each input can be loaded, and the result
// stored.
#pragma once

#include <optional>

#include "ops/gemm/operations.hpp"
#include "ops/gemm/problem.hpp"

namespace estoc::ops {

/// Every operand here has two batch axes.
TensorView<void, 4> tensor(const Operand& operand);

Operand transposed(const Operand& operand, bool wanted = true);

/// The operand with its broadcast batch axes cut to one matrix.
Operand distinct_matrices(Operand operand);

/// `copy` with the batch axes of `original`, which may be broadcast.
Operand with_batches_of(Operand copy, const Operand& original);

/// Whether TMA can load its rows.
bool addressable(const Operand& operand);

/// Whether neighbours in a row are nearer in memory than neighbours in a column.
bool runs_along_rows(const Operand& operand);

Store best_store(const Operand& d);

/// Whether each fragment of a kernel with that orientation is one aligned vector of a matrix.
bool has_whole_pairs(const Operand& matrix, bool swap);

/// How a kernel with that orientation reads an input of the epilogue.
Spread spread_of(const Operand& input, bool swap);

GemmTraits gemm_traits(const GemmProblem& problem);

}  // namespace estoc::ops
