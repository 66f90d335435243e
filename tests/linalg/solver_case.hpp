// Runs a solver on guarded random matrices, and checks LAPACK's residual ratios in long double.
#pragma once

#include "estoc/linalg.hpp"
#include "support/numbers.hpp"

namespace estoc::testing {

struct SolverCase {
  linalg::Solver solver;
  DataType type;
  int64_t rows;
  int64_t columns = rows;
  int64_t sides = 3;
  int64_t batch = 2;
  linalg::Options options = {};
  Storage in = {};
  Storage out = {};
  double scale = 1;            ///< Of the elements of `a`.
  bool shares_matrix = false;  ///< One matrix serves all right-hand sides.
};

::testing::AssertionResult solves(const SolverCase& given);

/// The same call on views with no memory, for studying its plan.
linalg::Call studied(linalg::Solver solver, DataType type, int64_t batch, int64_t rows,
                     int64_t columns, int64_t sides = 1, const linalg::Options& options = {});

}  // namespace estoc::testing
