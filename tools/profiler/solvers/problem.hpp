// A factorisation or a solve as the flags give it, and its operands.
#pragma once

#include "estoc/linalg.hpp"
#include "profiler/field.hpp"
#include "profiler/triangle.hpp"

namespace estoc::profiler {

/// Each has three axes. One that the solver does not use has no element.
template <class Array>
struct SolverOperands {
  Array a;
  Array b;
  Array out;   ///< The factors, or the solution.
  Array line;  ///< A row of pivots, or of `tau`.
  Array info;

  static constexpr int first_result = 2;
  auto all() { return std::array{&a, &b, &out, &line, &info}; }
};

using SolverViews = SolverOperands<ArrayView>;

struct SolverProblem {
  linalg::Solver solver;
  Format format = {DataType::f32, false};  ///< Of every matrix.
  int64_t rows = 1024;                     ///< Of A.
  int64_t columns = 1024;
  int64_t sides = 0;  ///< The right-hand sides, which only a solve has.
  int64_t batch_count = 1;
  TriangleFlags triangle = {};

  [[nodiscard]] bool reads_triangle() const {
    return solver == linalg::Solver::cholesky || solver == linalg::Solver::solve_triangular;
  }
  [[nodiscard]] int64_t diagonal() const { return std::min(rows, columns); }

  /// The least that it must read and write.
  [[nodiscard]] double bytes() const;
  [[nodiscard]] double stored_bytes() const;
  [[nodiscard]] double flops() const;
  [[nodiscard]] std::string label() const;

  /// Views that have no data.
  [[nodiscard]] SolverViews shapes() const;
  [[nodiscard]] linalg::Call call(const linalg::Tuning& tuning, const SolverViews& views) const;
};

using SolverNumbers = SolverOperands<Matrices>;

/// Fills A and B so that no matrix fails, whatever the distribution.
SolverNumbers make_operands(const SolverProblem& problem, const Distribution& distribution,
                            std::uint64_t seed);

/// LAPACK's threshold for its residual ratios.
inline constexpr double most_ratio = 30;

struct Residual {
  double ratio = 0;     ///< The greatest of any matrix.
  std::string mistake;  ///< Empty if the results are right.
};

/// A vendor's library gives no `info` here, and may leave anything beside a Cholesky factor.
Residual check_residuals(const SolverProblem& problem, const SolverNumbers& numbers,
                         bool of_vendor = false);

using SolverField = Field<SolverProblem, linalg::Tuning>;

/// One for each format that the wildcards leave.
std::vector<SolverField> solver_fields(const Session& session, const Problem& flags);
void run_solver(const Session& session, const Problem& flags, const Sink& sink);

}  // namespace estoc::profiler
