// What a GEMM kernel is told at run time. Views have two batch axes, and their types erased.
#pragma once

#include "estoc/core/divisor.hpp"
#include "estoc/core/tensor_map.hpp"
#include "estoc/core/tensor_view.hpp"

namespace estoc {

/// Here a tile is a whole cluster's, and a step is one stage's length of K.
struct ScheduleParams {
  uint32_t clusters;
  uint32_t items;  ///< Tiles, times their parts if those are summed in the workspace.
  Divisor parts;
  Divisor tiles;
  Divisor matrix_tiles;
  Divisor inner_batch;

  // Tiles run down a band of rows, then across. The last band may be lower.
  uint32_t tile_columns;
  uint32_t full_bands;
  Divisor band_tiles;
  Divisor band_rows;
  Divisor last_band_rows;

  Divisor steps;
  Divisor::Result part_steps;  ///< `steps` divided by `parts`.
  uint32_t streamed_tiles;
  Divisor streamed_share;  ///< The steps of those that each cluster takes.
};

struct InputParams {
  Coord<2, int> batch_scale;  ///< Zero for an axis along which the operand is broadcast.
  int rows;                   ///< M for A, and N for B.
  int sharers;                ///< How many clusters of the first wave read the same tile.
  bool read_once;
};

struct InputMaps {
  TensorMap whole;
  TensorMap edge;  ///< Its box ends with the last row. Unused if no box is cut short there.
};

struct DenseSourceParams {
  InputMaps a_maps;
  InputMaps b_maps;
  InputParams a;
  InputParams b;
};

/// `a_maps.whole` addresses the copy of the first step.
struct SkewedSourceParams : DenseSourceParams {
  static constexpr int max_classes = 8;

  TensorMap class_maps[max_classes];  ///< The later steps, in place.
  int leads[max_classes];  ///< How many elements a row starts past a multiple of 16 bytes.
};

/// A is M by K and B is N by K, after two batch axes. Their lines start at multiples of 16 bytes.
struct CopySourceParams {
  TensorView<const void, 4> a;
  TensorView<const void, 4> b;
};

/// D, in the kernel's orientation.
struct ResultView {
  TensorView<void, 4> view;
  int full_batches = 0x7fffffff;  ///< Inner batches from this one on lack the last row.
  bool aligned =
      false;  ///< As for `Store::aligned`, for kernels that store straight from registers.

  /// How many elements of D lie at `at` and to its right. It may be negative.
  ESTOC_HOST_DEVICE int columns_from(Coord<4, int> at) const {
    const int rows = int(view.extents[2]) - int{at[1] >= full_batches};
    return at[2] < rows ? int(view.extents[3]) - at[3] : 0;
  }
};

struct OutputParams {
  ResultView d;
  void* partials;  ///< Stream K's workspace.
  TensorMap map;
};

/// `out = alpha * sums + beta * c`, with `c` in the caller's orientation.
struct LinearParams {
  float alpha;
  float beta;
  TensorView<const void, 4> c;
};

template <class EpilogueParams, class SourceParams = DenseSourceParams>
struct GemmParams {
  SourceParams source;
  OutputParams output;
  ScheduleParams schedule;
  EpilogueParams epilogue;
};

/// Sums `partials` (part, matrix, row, column) into `d`. Both are in the kernel's orientation.
template <class EpilogueParams>
struct CombineParams {
  static constexpr int threads = 128;

  TensorView<const void, 4> partials;
  ResultView d;
  uint32_t pairs;
  Divisor strip_pairs;  ///< Threads go across a strip of columns, then down it.
  Divisor rows;
  Divisor strips;
  Divisor inner_batch;
  EpilogueParams epilogue;
};

/// The copies that give TMA aligned lines.
enum class Pad : unsigned char {
  lines,      ///< The same axes.
  transpose,  ///< The last two axes exchanged.
  heads,      ///< The first step of skewed rows: see `SkewedSource`.
};

/// One copy, dealt to blocks in units: vectors of 16 bytes, or for a transposition, squares.
struct PadJob {
  static constexpr int threads = 256;
  static constexpr int square = 64;

  TensorView<const void, 4> from;
  TensorView<void, 4> to;
  uint32_t blocks;
  Divisor units_across;
  Divisor units_down;
  Divisor inner_batch;
  int full_batches;  ///< For heads, as in `ResultView`.
};

struct PadParams {
  PadJob jobs[2];
};

}  // namespace estoc
