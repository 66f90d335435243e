// A GEMM as the flags give it: D = epilogue(alpha * A * B + beta * C), whole or in groups.
#pragma once

#include "estoc/gemm.hpp"
#include "profiler/gemm/epilogues.hpp"
#include "profiler/gemm/groups.hpp"
#include "profiler/matrices.hpp"

namespace estoc::profiler {

/// How the library is given a problem's groups.
enum class Arrangement { plain, rows, k, list };

/// Each has three axes, but for `ends`. One that the problem does not use has no element.
struct OperandViews {
  ArrayView a;
  ArrayView b;
  ArrayView second_b;
  ArrayView c;
  ArrayView bias;
  ArrayView d;
  ArrayView ends;
};

struct GemmProblem {
  /// A is m x k and B is k x n. Groups add up along a side that they cut, and else give the most.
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
  NamedEpilogue epilogue = {};
  Arrangement arrangement = Arrangement::plain;
  GroupSizes groups = {};

  [[nodiscard]] bool is_grouped() const { return arrangement != Arrangement::plain; }
  [[nodiscard]] bool is_fused_or_grouped() const { return is_grouped() || !epilogue.is_none(); }

  /// The least that the product must read and write. In floating point it cannot overflow.
  [[nodiscard]] double bytes() const;
  /// With the operands of groups that have no result.
  [[nodiscard]] double stored_bytes() const;
  [[nodiscard]] double flops() const;
  [[nodiscard]] std::string label() const;

  /// A plain problem for each product of a list, or else only itself. The members below are for
  /// these.
  [[nodiscard]] std::vector<GemmProblem> products() const;

  /// The running totals of the groups' sizes, on the side that they cut.
  [[nodiscard]] std::vector<int64_t> ends() const;
  /// Views that have no data.
  [[nodiscard]] OperandViews shapes() const;
  [[nodiscard]] GemmCall call(const GemmTuning& tuning, OperandViews views) const;
  [[nodiscard]] GemmCall call(const GemmTuning& tuning) const { return call(tuning, shapes()); }
};

/// One for each choice that the wildcards leave. What is left out follows the other operands.
std::vector<GemmProblem> gemm_problems(const Problem& problem, const GroupSizes& groups = {});

}  // namespace estoc::profiler
