// A GEMM as the flags give it: D = alpha * A * B + beta * C, where A is m x k and B is k x n.
#pragma once

#include "estoc/explain.hpp"
#include "profiler/family.hpp"
#include "profiler/verify.hpp"

namespace estoc::profiler {

struct GemmProblem {
  int64_t m = 1024;
  int64_t n = 1024;
  int64_t k = 1024;
  int64_t batch_count = 1;
  Format a = {};
  Format b = {};
  Format c = {};
  Format d = {};
  double alpha = 1;
  double beta = 0;

  /// The least that the product must read and write. In floating point it cannot overflow.
  [[nodiscard]] double bytes() const;
  [[nodiscard]] double flops() const;
  [[nodiscard]] std::string label() const;

  /// With views that have no data.
  [[nodiscard]] GemmCall call(const GemmTuning& tuning) const;
};

std::vector<Argument> gemm_arguments();

/// One for each choice that the wildcards leave. What is left out follows the other operands.
std::vector<GemmProblem> gemm_problems(const Problem& problem);

/// `a`, `b` and `c` are filled, and `d` is NaN. With a `beta` of zero, `c` is empty.
struct HostOperands {
  HostOperands(const GemmProblem& gemm, const Distribution& distribution, std::uint64_t seed);

  Matrices a;
  Matrices b;
  Matrices c;
  Matrices d;
};

/// Its sample takes at most `most_products`. It refers to both arguments.
Reference gemm_reference(const GemmProblem& gemm, const HostOperands& operands, std::uint64_t seed,
                         int64_t most_products = int64_t{1} << 25);

/// One kernel, ready to run a problem.
struct GemmEntry {
  Record record;
  GemmTuning tuning;  ///< It names an operation of the manifest, which lives for ever.
};

struct GemmField {
  GemmProblem gemm;
  GemmTuning tuning;               ///< The user's own overrides.
  std::vector<GemmEntry> entries;  ///< The planner's choice first, if it is among them.
};

/// Asks the library which of the selected kernels can run. If none can, one entry says why.
std::vector<GemmField> gemm_fields(const Session& session, const Problem& problem);

/// Returns false if the sink did.
bool run_gemm(const Session& session, const GemmField& field, const Sink& sink);

}  // namespace estoc::profiler
