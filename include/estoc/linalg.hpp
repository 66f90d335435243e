// Factorisations and solves, of one matrix or a batch, in float32, float64 and their complex types.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "estoc/array_view.hpp"
#include "estoc/explain.hpp"
#include "estoc/manifest.hpp"
#include "estoc/stream.hpp"

namespace estoc::linalg {

/// Each takes and gives what PyTorch's function of that name does, in the same order. `pivots` and
/// `info` are int32, and count from 1. `info` may be left out.
enum class Solver : unsigned char {
  cholesky,             ///< `a` gives `out, info`.
  cholesky_solve,       ///< `b, factor` give `out`.
  lu_factor,            ///< `a` gives `lu, pivots, info`.
  lu_solve,             ///< `lu, pivots, b` give `out`.
  geqrf,                ///< `a` gives `out, tau`.
  householder_product,  ///< `a, tau` give `out`.
  qr,                   ///< `a` gives `q, r`.
  solve_triangular,     ///< `a, b` give `out`.
  solve,                ///< `a, b` give `out, info`.
  inv,                  ///< `a` gives `out, info`.
  lstsq,                ///< `a, b` give `out, residuals, info`.
};

inline constexpr std::array solver_names{
    "cholesky", "cholesky_solve",   "lu_factor", "lu_solve", "geqrf", "householder_product",
    "qr",       "solve_triangular", "solve",     "inv",      "lstsq"};

constexpr const char* name_of(Solver solver) { return solver_names.at(int(solver)); }

constexpr bool gives_info(Solver solver) {
  return solver == Solver::cholesky || solver == Solver::lu_factor || solver >= Solver::solve;
}

/// For `r`, `q` is a vector of no elements.
enum class QrMode : unsigned char { reduced, complete, r };

/// Overrides of the planner's choices. They change the speed, and the order of the sums.
struct Tuning {
  std::string_view operation = {};  ///< A name from `manifest()`, for what fits in shared memory.
  int max_shared_bytes = 0;         ///< Cut into blocks what needs more than this.
  int max_sms = 0;                  ///< Plan as if the GPU had only this many multiprocessors.
  int architecture = 0;             ///< As in `GemmTuning`.
};

/// A solver refuses an option that it does not take.
struct Options {
  bool upper = false;    ///< For `cholesky`, `cholesky_solve` and `solve_triangular`.
  bool left = true;      ///< If not, `lu_solve`, `solve_triangular` and `solve` find `x @ a = b`.
  bool adjoint = false;  ///< For `lu_solve`: with the conjugate transpose of the matrix.
  bool unitriangular = false;  ///< For `solve_triangular`: the diagonal is 1, and is not read.
  bool pivot = true;           ///< For `lu_factor`.
  QrMode mode = QrMode::reduced;
  /// Waits for the stream, and throws if any matrix has an `info` other than zero.
  bool check_errors = false;
  Stream stream = nullptr;
  WorkspaceAllocator allocator = {};  ///< By default, a stream-ordered pool of the library's.
  Tuning tuning = {};
};

/// Batch axes broadcast. `cholesky`, `lu_factor` and `geqrf` may overwrite `a`, and a square solve
/// `b`, if the first result is the very same view. No other result may overlap anything.
struct Call {
  Solver solver;
  ArrayViews in;
  ArrayViews out;
  Options options = {};
};

/// What `check_errors` throws for a matrix that is singular, or not positive definite.
class ESTOC_API MatrixFailure : public Error {
 public:
  using Error::Error;
};

/// GPU operands are queued on `options.stream`. Host operands are copied to the GPU and back, or
/// run in the simulator, before it returns.
ESTOC_API void run(const Call& call);

/// Checks the inputs, and describes a dense row-major array for each result, with null `data`. It
/// does not read `call.out`.
ESTOC_API ArrayViews results(const Call& call);

/// A call whose kernels are chosen and loaded. Copies are cheap, and threads may share one.
class ESTOC_API Plan {
 public:
  struct State;

  /// For operands on a GPU, or on the host for the simulator. It refuses `check_errors`.
  explicit Plan(const Call& call);

  /// Queues the work. It neither allocates on the GPU, compiles nor synchronises. The views must
  /// have the planned types, extents and strides, and be aligned as the planned ones were (up to 16
  /// bytes). `workspace` is `workspace_bytes()` of uninitialised GPU memory, aligned to 256 bytes.
  void operator()(const ArrayViews& in, const ArrayViews& out, void* workspace,
                  Stream stream = nullptr) const;

  [[nodiscard]] std::size_t workspace_bytes() const;

  /// One line: the operation that takes it in one launch, or else the number of launches.
  [[nodiscard]] std::string description() const;

 private:
  std::shared_ptr<const State> state_;
};

/// As for a GEMM. The candidates are those that take the whole call in one launch, if any does.
ESTOC_API Explanation explain(const Call& call, std::string_view gpu = {});

/// The ways in which a team of threads can share a matrix that fits in shared memory.
ESTOC_API const Manifest& manifest();

/// Runs a solver that throws if a matrix fails.
inline void run_checked(Call call) {
  call.options.check_errors = true;
  run(call);
}

inline void cholesky(const ArrayView& a, const ArrayView& out, const Options& options = {}) {
  run_checked({Solver::cholesky, a, out, options});
}

inline void cholesky_ex(const ArrayView& a, const ArrayView& out, const ArrayView& info,
                        const Options& options = {}) {
  run({Solver::cholesky, a, {out, info}, options});
}

inline void cholesky_solve(const ArrayView& b, const ArrayView& factor, const ArrayView& out,
                           const Options& options = {}) {
  run({Solver::cholesky_solve, {b, factor}, out, options});
}

inline void lu_factor(const ArrayView& a, const ArrayView& lu, const ArrayView& pivots,
                      const Options& options = {}) {
  run_checked({Solver::lu_factor, a, {lu, pivots}, options});
}

inline void lu_factor_ex(const ArrayView& a, const ArrayView& lu, const ArrayView& pivots,
                         const ArrayView& info, const Options& options = {}) {
  run({Solver::lu_factor, a, {lu, pivots, info}, options});
}

inline void lu_solve(const ArrayView& lu, const ArrayView& pivots, const ArrayView& b,
                     const ArrayView& out, const Options& options = {}) {
  run({Solver::lu_solve, {lu, pivots, b}, out, options});
}

inline void geqrf(const ArrayView& a, const ArrayView& out, const ArrayView& tau,
                  const Options& options = {}) {
  run({Solver::geqrf, a, {out, tau}, options});
}

inline void householder_product(const ArrayView& a, const ArrayView& tau, const ArrayView& out,
                                const Options& options = {}) {
  run({Solver::householder_product, {a, tau}, out, options});
}

inline void qr(const ArrayView& a, const ArrayView& q, const ArrayView& r,
               const Options& options = {}) {
  run({Solver::qr, a, {q, r}, options});
}

inline void solve_triangular(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                             const Options& options = {}) {
  run({Solver::solve_triangular, {a, b}, out, options});
}

inline void solve(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                  const Options& options = {}) {
  run_checked({Solver::solve, {a, b}, out, options});
}

inline void solve_ex(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                     const ArrayView& info, const Options& options = {}) {
  run({Solver::solve, {a, b}, {out, info}, options});
}

inline void inv(const ArrayView& a, const ArrayView& out, const Options& options = {}) {
  run_checked({Solver::inv, a, out, options});
}

inline void inv_ex(const ArrayView& a, const ArrayView& out, const ArrayView& info,
                   const Options& options = {}) {
  run({Solver::inv, a, {out, info}, options});
}

/// `residuals` is real. It is a vector of no elements unless `a` has more rows than columns.
inline void lstsq(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                  const ArrayView& residuals, const Options& options = {}) {
  run_checked({Solver::lstsq, {a, b}, {out, residuals}, options});
}

}  // namespace estoc::linalg
