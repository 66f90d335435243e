// The parameters of the attention kernels. Views are batch by heads by length by head size.
#pragma once

#include "estoc/core/tensor_map.hpp"
#include "estoc/core/tensor_view.hpp"
#include "estoc/kernel/attention/schedule.hpp"

namespace estoc::attend {

/// A key's weight is `exp2(rate * sign * product)`. The rate is positive, so that the greatest
/// score has the greatest weight, and masked ones have none.
struct ScoreScale {
  float rate;
  float sign;  ///< 1, -1 or 0.
};

/// The sum of a row's weights, where a score of `top` has weight 1.
struct alignas(8) RowTotal {
  float top;
  float sum;
};

struct Results {
  TensorView<void, 4> out;
  TensorView<void, 3> totals;  ///< The log-sum-exp, unless it is null. For parts, `RowTotal`s.
};

/// Rows of the inputs are contiguous, and start at multiples of 16 bytes.
struct Params {
  TensorView<const void, 4> q;
  TensorView<const void, 4> k;
  TensorView<const void, 4> v;
  Results results;
  ScoreScale scale;
  WorkList list;
};

struct TmaParams {
  TensorMap q;  ///< Its axes are batch, query, head and head size, so that a box packs heads.
  TensorMap k;
  TensorMap v;
  Params common;
  bool read_once;  ///< No two blocks load the same keys.
};

struct MergeParams {
  static constexpr int threads = 128;

  const float* parts;  ///< Splits by rows by `4 * vectors`.
  const RowTotal* totals;
  Results results;
  float rate;
  uint32_t rows;
  uint32_t splits;
  uint32_t sharers;  ///< The lanes that deal one vector's splits among them: a power of two.
  Divisor vectors;
  Divisor queries;
  Divisor heads;
};

}  // namespace estoc::attend
