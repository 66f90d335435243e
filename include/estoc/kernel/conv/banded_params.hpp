// What the banded kernels are told. They take depthwise layers of stride 1 on Hopper's tensor
// cores, with far fewer zeros than a product over eight channels has.
//
// A cell is 2 by 2 places, and its window is 8 positions wide. A word holds a pair of channels, so
// one row of 16 cells' windows is an operand of `mma.sync` as it is loaded. The other operand is a
// banded matrix of that pair's weights. A warp takes four pairs and a team of four warps a slice of
// 32 channels. The team slides down a *band* of cells, whose rows TMA loads two at a step.
#pragma once

#include "estoc/core/tensor_map.hpp"
#include "estoc/kernel/conv/params.hpp"

namespace estoc::convolution {

struct BandedConfig {
  static constexpr int cells = 16;
  static constexpr int window = 8;
  static constexpr int channels = 32;
  static constexpr int teams = 2;
  static constexpr int threads = 128 * (teams + 1);
  static constexpr int barrier_bytes = 1024;
  static constexpr int cells_bytes = 2 * 4 * cells * channels;
  static constexpr int result_stages = 4;

  DataType type;
  DataType result;  ///< Float32 for a weight gradient.
  int depth;        ///< The rows of cells that a step reaches.
  int stage_bytes;  ///< For a weight gradient, a stage starts with a row of cells of `dy`.
  int stages;

  ESTOC_HOST_DEVICE constexpr bool sums_weights() const { return result == DataType::f32; }

  /// Shared memory has the barriers, each team's stages, and then room for the results.
  ESTOC_HOST_DEVICE constexpr int results_at() const {
    return barrier_bytes + teams * stages * stage_bytes;
  }
  ESTOC_HOST_DEVICE constexpr int result_bytes() const {
    return teams * (sums_weights() ? 128 * 4 * (16 * depth + 1) : result_stages * cells_bytes);
  }
};

/// The rows of cells of all bands are counted through, and each team of a slice takes `team_rows`.
template <class Epilogue>
struct BandedParams {
  TensorMap images;
  TensorMap places;
  Geometry geometry;
  Divisor slices;
  Divisor bands;  ///< Across an image.
  Divisor rows;   ///< Of a band.
  Divisor cells;  ///< Across a band, in each of its images.
  uint32_t band_images;
  uint32_t all_rows;
  uint32_t team_rows;
  uint32_t zero;  ///< That the compiler cannot see.
  PartialWeights partials;
  Epilogue epilogue;
};

}  // namespace estoc::convolution
