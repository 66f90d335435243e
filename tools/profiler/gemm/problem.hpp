// A GEMM as the flags give it: D = epilogue(alpha * A * B + beta * C), whole or in groups.
#pragma once

#include <algorithm>

#include "estoc/gemm.hpp"
#include "profiler/gemm/blas.hpp"
#include "profiler/gemm/epilogues.hpp"
#include "profiler/gemm/factors.hpp"
#include "profiler/gemm/groups.hpp"

namespace estoc::profiler {

/// How the library is given a problem's groups.
enum class Arrangement { plain, rows, k, list };

enum class Sparse { none, a, b };
inline constexpr std::array<std::string_view, 3> sparse_names{"none", "a", "b"};
inline constexpr std::array<std::string_view, 3> precision_names{"full", "fast", "tf32"};

/// Each stands for three axes, but for `ends`. One that the problem does not use has no element.
struct OperandViews {
  Factor a;
  Factor b;
  Factor second_b;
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
  Scalar alpha = 1;
  Scalar beta = 0;
  NamedEpilogue epilogue = {};
  Arrangement arrangement = Arrangement::plain;
  GroupSizes groups = {};
  Scales scales = Scales::none;
  int64_t block_k = 0;  ///< Zero unless the scales are by blocks.
  Precision precision = Precision::full;
  Sparse sparse = Sparse::none;
  /// With one, m, n and k are those of its products, and A and B have the routine's shapes.
  std::optional<BlasForm> blas = {};

  [[nodiscard]] bool is_grouped() const { return arrangement != Arrangement::plain; }
  /// Whether only a triangle of D is written.
  [[nodiscard]] bool is_update() const { return blas && estoc::is_update(blas->routine); }
  [[nodiscard]] bool is_scaled_or_sparse() const {
    return scales != Scales::none || sparse != Sparse::none;
  }
  /// Whether A and B are 16-bit matrices and no more.
  [[nodiscard]] bool has_plain_factors() const {
    return bits_of(a.type) == 16 && bits_of(b.type) == 16 && !is_scaled_or_sparse();
  }

  /// The type in which tensor cores take A.
  [[nodiscard]] DataType multiplied_type() const {
    return is_packed_for(a.type, b.type) ? b.type : a.type;
  }
  [[nodiscard]] FactorForm form(bool of_b) const;
  /// Throws if an operand has that type, which CUTLASS gives to floats that it multiplies so.
  void refuse_tf32() const;
  /// Throws for formats that the library cannot even be asked for.
  void check_formats() const;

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
  /// Views that have no data: of the values alone, and of what the library is given.
  [[nodiscard]] OperandViews dense_shapes() const;
  [[nodiscard]] OperandViews shapes() const;
  [[nodiscard]] GemmCall call(const GemmTuning& tuning, OperandViews views) const;
  [[nodiscard]] GemmCall call(const GemmTuning& tuning) const { return call(tuning, shapes()); }
};

/// Sets an enumeration from the word that names its value, if the problem has one.
template <class Choice>
void read_choice(const Problem& problem, const char* name, std::span<const std::string_view> words,
                 Choice& choice) {
  if (problem.contains(name))
    choice = static_cast<Choice>(std::ranges::find(words, problem.at(name)) - words.begin());
}

/// What the flag of that name says, if it is given.
FormatPattern pattern_of(const Problem& problem, const std::string& operand);

/// D's type, but an epilogue takes no int32.
Format bias_format(const GemmProblem& gemm);

/// One for each choice that the wildcards leave. What is left out follows the other operands.
std::vector<GemmProblem> gemm_problems(const Problem& problem, const GroupSizes& groups = {});

/// The same, with these patterns for A, B, C and D.
std::vector<GemmProblem> gemm_problems(const Problem& problem,
                                       std::array<FormatPattern, 4> patterns,
                                       const GroupSizes& groups = {});

}  // namespace estoc::profiler
