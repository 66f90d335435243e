// What the kernels of a fused epilogue are told at run time.
#pragma once

#include "estoc/core/fold.hpp"
#include "estoc/kernel/gemm/params.hpp"

namespace estoc {

/// How an input of an expression varies over one matrix of the product.
enum class Spread : unsigned char {
  scalar,  ///< It is passed by value.
  uniform,
  by_row,
  by_column,
  elements,
  pairs,  ///< As `elements`, where each fragment's lanes form one aligned vector.
};

/// One input or result of an expression. Strides are in the caller's orientation.
///
/// For a reduction, `data` receives its partial results. Along an axis, the strides are those of
/// the two batch axes and of the tiles along that axis. Over all elements there is one for each
/// warp, and the strides give an element's index.
struct Slot {
  union {
    void* data;
    float scalar;
  };
  Coord<4> strides;
};

/// The inputs come first, then the results.
template <int Slots>
struct FusedParams {
  float alpha;
  Slot slots[Slots];
};

template <class Index>
struct alignas(2 * sizeof(Index)) Partial {
  float value;
  Index index;
};

/// The bytes of a reduction's partial result.
ESTOC_HOST_DEVICE constexpr int partial_bytes(Fold fold, int axis) {
  return !finds_index(fold) ? 4 : axis == all_axes ? 16 : 8;
}

/// Merges `parts` partial results for each line: a row, a column, or the whole. Views have two
/// batch axes, and then the line.
struct FoldParams {
  static constexpr int threads = 256;

  const void* partials;
  uint32_t parts;
  uint32_t lines;         ///< Of all matrices.
  uint32_t block_lines;   ///< A power of two. The other threads of a block divide the parts.
  const int* live_parts;  ///< With groups, these replace `parts` or `lines`.
  const int* live_lines;
  Divisor length;
  Divisor inner_batch;
  int64_t first_index;  ///< Where this piece starts along the folded axes.
  TensorView<void, 3> out;
  TensorView<void, 3> carry;  ///< If there are several pieces: what those before this one found.
  IndexView scatter;
};

}  // namespace estoc
