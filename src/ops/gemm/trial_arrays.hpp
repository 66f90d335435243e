// Made-up arrays with the layouts of a problem's own, whose products have exact sums in any order.
#pragma once

#include "ops/gemm/problem.hpp"

namespace estoc::ops {

/// All the memory that one of a problem's buffers spans, with a guard on each side.
struct TrialArray {
  using Bytes = std::vector<unsigned char>;
  using Index = std::array<int64_t, 4>;

  static constexpr unsigned char poison = 0xff;  ///< NaN in every floating-point format.

  /// The address in `stored` gives only the alignment.
  TrialArray(int own_buffer, const ArrayView& stored);

  [[nodiscard]] int64_t offset(const Index& index) const;
  [[nodiscard]] double at(const Index& index) const;

  int buffer;
  ArrayView view;     ///< It has four axes, and each element in memory once.
  int result = -1;    ///< Its number among the results, if it is one.
  int64_t first = 0;  ///< Where the first element lies in `bytes`.
  int64_t size = 0;
  Bytes bytes;  ///< Empty until it is filled.
};

/// One for each buffer of a piece that has a product, but for the workspace.
std::vector<TrialArray> trial_arrays(GemmProblem piece);

/// Factors and addends get small whole numbers, scales powers of two, groups uneven sizes, and
/// results poison. Weights are packed on the current device.
void fill(TrialArray& array, const GemmProblem& piece);

/// A call's scalars, with powers of two for those that multiply its sums.
std::vector<float> trial_scalars(const GemmProblem& piece, std::vector<float> scalars);

}  // namespace estoc::ops
