// What a solver's call must be, and the shapes of its results.
#pragma once

#include "estoc/linalg.hpp"
#include "ops/operands.hpp"

namespace estoc::ops {

/// What an array is to a solver. These are also the numbers of a plan's buffers.
enum SolverBuffer : unsigned char {
  matrix_buffer,
  sides_buffer,        ///< `b`.
  line_buffer,         ///< The pivots or `tau`, given or made.
  factors_buffer = 4,  ///< After the workspace's number.
  solution_buffer,     ///< That, or Q.
  residuals_buffer,
  info_buffer,
  solver_buffers
};

/// It points into the views that it was made from. Only their numbers have been checked.
struct SolverArrays {
  SolverArrays(linalg::Solver solver, const linalg::Options& options, const ArrayViews& in,
               const ArrayViews* out);
  explicit SolverArrays(const linalg::Call& call)
      : SolverArrays(call.solver, call.options, call.in, &call.out) {}

  /// Null if the call has none.
  const ArrayView* operator[](int buffer) const { return slots[buffer].view; }

  [[nodiscard]] bool is_result(int buffer) const;

  /// Whether `b` is one vector for each matrix.
  [[nodiscard]] bool has_vectors() const;

  linalg::Solver solver;
  const char* call;
  const linalg::Options* options;
  std::span<const SolverBuffer> inputs;
  std::span<const SolverBuffer> results;  ///< With `info`, even if it is left out.
  std::array<Named, solver_buffers> slots{};
};

/// Checks the options and the inputs' layouts, and gives a dense array for each result.
ArrayViews solver_results(const SolverArrays& arrays);

/// The same, and checks the results' layouts against those.
void check_solver(const SolverArrays& arrays);

/// The checks that depend on addresses.
void check_solver_memory(const SolverArrays& arrays);

}  // namespace estoc::ops
