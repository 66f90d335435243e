// What the convolution's own kernels are told. Images have six axes: their number, the group, the
// channel in it, and three of position. A filter has the group, the channel that it writes, the
// channel that it reads, and three of taps.
#pragma once

#include "estoc/core/data_type.hpp"
#include "estoc/core/divisor.hpp"
#include "estoc/core/tensor_view.hpp"

namespace estoc::convolution {

/// An image's number, and a position in it.
using Point = Coord<4, int>;

/// At place `p`, tap `t` reads position `first + p * stride + t * dilation`. If `transposed`, the
/// place is what is read, and the position is what is written.
struct Geometry {
  TensorView<const void, 6> images;
  TensorView<const void, 6> filter;
  TensorView<void, 6> places;  ///< The result. For a weight gradient, it is `dy`.
  Coord<3, int> first;
  Divisor stride[3];
  Divisor dilation[3];
  Divisor read_channels;  ///< Of a group.
  Divisor written_channels;
  bool transposed;
};

/// A weight gradient's sums from each part of the places, with `filter`'s axes.
struct PartialWeights {
  TensorView<float, 6> first;
  int64_t part_stride;
};

/// A row of taps that is too long to take at once is taken so many at a time.
inline constexpr int ragged_taps = 8;

struct PlainConfig {
  DataType images;
  DataType filter;  ///< For a weight gradient, that of `dy`.
  DataType result;
  bool whole;  ///< As in `GemmConfig`.
  // Along the last axis, a thread takes `run` places and `taps` at once. With none, it takes one
  // element of any geometry.
  int run;
  int taps;
  int stride;
  int dilation;
  bool folds = false;  ///< It only sums products that a GEMM has made: see `window_sum`.
};

/// Threads count through `inner` channels, runs of places, images, and the other channels. For a
/// weight gradient they count through `inner`, which is all of `filter` but its last axis, and then
/// parts.
template <class Epilogue>
struct PlainParams {
  static constexpr int threads = 256;

  Geometry geometry;
  int64_t items;
  Divisor inner;
  Divisor outer;
  Divisor runs[3];
  uint32_t all_runs;
  uint32_t part_runs;
  Divisor taps[3];  ///< The last counts the times that `PlainConfig::taps` go into the filter's.
  PartialWeights partials;
  Epilogue epilogue;
};

/// Copies a tensor to other strides, with zeros where `from` has smaller extents. A block takes a
/// tile of the last two axes, which it reads down and writes across.
struct RearrangeParams {
  static constexpr int threads = 256;
  static constexpr int tile = 4096;

  TensorView<const void, 6> from;
  TensorView<void, 6> to;
  Divisor counts[6];  ///< Of tiles, along the last two axes.
  int down_bits;
  int across_bits;
  bool reads_down;  ///< If not, the last axis is the nearest in both.
};

}  // namespace estoc::convolution
