// The shape of a kernel for batches of tiny matrices, and its parameter. Host and device share
// both.
#pragma once

#include "estoc/core/divisor.hpp"
#include "estoc/kernel/gemm/params.hpp"

namespace estoc {

/// How a block finds its matrices in global memory.
enum class Reach : unsigned char {
  dense,     ///< They follow one another with no gaps.
  strided,   ///< By the view's four strides.
  pointers,  ///< The view's data is an array of their addresses.
};

/// One operand of a block's matrices. A line is contiguous in shared memory, and gaps there follow
/// each group of lines and each matrix.
struct TinyOperand {
  DataType type = DataType::f32;
  Reach reach = Reach::strided;
  bool turned = false;  ///< Its lines are the view's columns.
  bool conjugated = false;
  int lines = 0;  ///< Zero for a `c` that is not there.
  int length = 0;
  int width = 1;  ///< The elements of one copy.
  int group = 1;
  int group_gap = 0;  ///< In bytes, as are the two below.
  int matrix_gap = 0;
  int start = 0;

  ESTOC_HOST_DEVICE constexpr int elements() const { return lines * length; }

  ESTOC_HOST_DEVICE constexpr int pitch() const {
    return elements() * bytes_of(type) + lines / group * group_gap + matrix_gap;
  }

  /// The place in shared memory of an element, counted through all of the block's matrices.
  ESTOC_HOST_DEVICE constexpr uint32_t offset(uint32_t element) const {
    return start + element * bytes_of(type) + element / (group * length) * group_gap +
           element / elements() * matrix_gap;
  }

  /// The same for a line that starts a group.
  ESTOC_HOST_DEVICE constexpr uint32_t offset(uint32_t matrix, uint32_t line) const {
    return start + matrix * pitch() + line / group * (group * length * bytes_of(type) + group_gap);
  }
};

/// How M or N is cut into tiles. A thread's tile is made of runs, between which lie the others'.
struct TinySide {
  int extent = 1;
  int tile = 1;
  int run = 1;  ///< It divides both.

  ESTOC_HOST_DEVICE constexpr int tiles() const { return ceil_div(extent, tile); }

  /// Where a thread's run starts. It may be past the end.
  ESTOC_HOST_DEVICE constexpr uint32_t place(uint32_t own, int index) const {
    return (index * tiles() + own) * run;
  }

  /// A run past the end reads the last one again, and is not stored.
  ESTOC_HOST_DEVICE constexpr uint32_t clamped(uint32_t place) const {
    return extent % tile == 0 ? place : lesser<uint32_t>(place, extent - run);
  }

  ESTOC_HOST_DEVICE constexpr bool holds(uint32_t place) const {
    return extent % tile == 0 || place < uint32_t(extent);
  }
};

/// A matrix of the block, and the numbers of a tile along M and N.
struct TinyTile {
  uint32_t matrix;
  uint32_t m;
  uint32_t n;
};

struct TinyConfig {
  static constexpr int longest = 64;
  static constexpr int patch = 16;  ///< The side of a warp's tile on the tensor cores.

  TinySide m;
  TinySide n;
  int k = 1;
  int k_run = 1;              ///< How much of K a thread reads at once.
  bool tensor_cores = false;  ///< A tile is then a warp's, and otherwise a thread's.
  int matrices = 1;           ///< Of a block.
  int threads = 1;
  TinyOperand a;  ///< M by K.
  TinyOperand b;  ///< N by K.
  TinyOperand c;
  TinyOperand d;  ///< It takes the place of `a` and `b`.

  ESTOC_HOST_DEVICE constexpr int tiles() const { return m.tiles() * n.tiles(); }
  ESTOC_HOST_DEVICE constexpr int tile_threads() const { return tensor_cores ? 32 : 1; }

  ESTOC_HOST_DEVICE constexpr TinyTile tile(uint32_t index) const {
    return {index / tiles(), index % tiles() / n.tiles(), index % n.tiles()};
  }
};

/// Each view's last two axes are its operand's lines and their elements.
struct TinyParams {
  TensorView<const void, 4> a;
  TensorView<const void, 4> b;
  TensorView<const void, 4> d;
  WideParams linear;
  Divisor inner_batch;
  uint32_t count;
};

}  // namespace estoc
