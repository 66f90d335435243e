// What the sliding kernels are told. They take depthwise layers, and groups of up to four channels,
// by fused multiply-adds. A thread holds the whole filter of a few channels in registers, and
// slides it down a strip of an image. So it loads each row of the strip once.
#pragma once

#include "estoc/kernel/conv/params.hpp"

namespace estoc::convolution {

struct SlidingConfig {
  DataType type;
  DataType result;
  int group;     ///< Its channels.
  int channels;  ///< That a thread writes.
  int run;       ///< The places across a strip.
  int taps[2];   ///< Down and across, as are the strides.
  int stride[2];
  int lanes;  ///< The threads along a block's slice of the channels.
  int warps;
  bool ragged;  ///< The last strip is narrower.
  // From one position to the next. As constants they spare a fifth of the instructions.
  int64_t image_pitch;
  int64_t place_pitch;

  /// The channels and the positions that a thread reads from a row.
  ESTOC_HOST_DEVICE constexpr int read() const { return greater(group, channels); }
  ESTOC_HOST_DEVICE constexpr int length() const { return (run - 1) * stride[1] + taps[1]; }

  /// The rows of places that one row of the images reaches.
  ESTOC_HOST_DEVICE constexpr int depth() const { return ceil_div(taps[0], stride[0]); }

  /// Of one written channel.
  ESTOC_HOST_DEVICE constexpr int weights() const { return taps[0] * taps[1] * group; }
};

/// A warp takes `32 / lanes` strips side by side, a *band*. The rows of all bands are counted
/// through, and each warp of a slice takes `warp_rows` of them.
template <class Epilogue>
struct SlidingParams {
  Geometry geometry;
  Divisor slices;
  Divisor strips;  ///< Of an image.
  Divisor rows;    ///< Of a band.
  uint32_t all_rows;
  uint32_t warp_rows;
  PartialWeights partials;
  Epilogue epilogue;
};

}  // namespace estoc::convolution
