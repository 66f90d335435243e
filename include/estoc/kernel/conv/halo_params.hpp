// What the halo kernels are told. They take convolutions in two dimensions, on Hopper.
//
// A slab is 8 by 8 places of one image. TMA loads its patch once: a swizzled line of channels for
// each of its positions, and for those of the halo around them. A tap's windows are then that patch
// from a later line on, so wgmma reads them where they lie. A block keeps to one slice of the
// channels that are written.
//
// That needs a stride of 1, but for a stem, whose lines are *thin*: one unit of 16 bytes has all
// channels of the positions from one place to the next, and threads copy it. A row of taps is then
// a run of units, which counts as one tap of a longer line.
//
// In a stem's input gradient, a place stands for a *cell* of the result: a few rows, each of whose
// eight columns are all channels of the positions from one place to the next.
#pragma once

#include "estoc/core/tensor_map.hpp"
#include "estoc/kernel/conv/params.hpp"

namespace estoc::convolution {

struct HaloConfig {
  static constexpr int side = 8;
  static constexpr int places = side * side;
  static constexpr int barrier_bytes = 1024;

  DataType type;
  DataType result;
  int line;     ///< In channels. A chunk of those that are read is so long.
  int columns;  ///< Of a slice. For a weight gradient, of a consumer.
  int width;    ///< Of one product, which may take only its own groups' channels.
  int slabs;    ///< That a consumer takes at once.
  int consumers;
  int patch_bytes;
  int patch_stages;
  int weight_stages;  ///< Zero if all of a slice's weights stay in shared memory.
  bool mends;         ///< Products meet zeros that are no part of their sums.
  int thin_words;     ///< Of 4 bytes, that a thin line holds; or else 0.
  bool cells;

  ESTOC_HOST_DEVICE constexpr int threads() const { return 128 * (consumers + 1); }

  /// From one place's window to the next.
  ESTOC_HOST_DEVICE constexpr int line_bytes() const { return thin_words > 0 ? 16 : 2 * line; }

  /// A step is one tap of one chunk.
  ESTOC_HOST_DEVICE constexpr int step_bytes() const { return 2 * line * width; }

  /// The channels that a warp stores at once, and the room in which they wait.
  ESTOC_HOST_DEVICE constexpr int panel() const { return columns % 64 == 0 ? 64 : 32; }
  ESTOC_HOST_DEVICE constexpr int staging_bytes() const {
    return cells ? 0 : slabs * columns > 64 ? 4096 : 2048;
  }

  /// Shared memory has the barriers, each consumer's patches, each warp's room, and the weights.
  ESTOC_HOST_DEVICE constexpr int staging_at() const {
    return barrier_bytes + consumers * patch_stages * slabs * patch_bytes;
  }
  ESTOC_HOST_DEVICE constexpr int weights_at() const {
    return staging_at() + 4 * consumers * staging_bytes();
  }

  /// For a weight gradient, a stage has a slab of `dy` in 64 channels, and then its patch.
  static constexpr int gradient_bytes = 2 * places * 64;

  /// The floats from one row of its sums to the next, on their way out.
  ESTOC_HOST_DEVICE constexpr int sums_pitch() const { return columns + 8; }
};

/// At place `p`, tap `t` reads line `first + p * stride + t * dilation` along an axis.
struct HaloSweep {
  int taps;
  int first;
  int stride;
  int dilation;
};

struct ThinLines {
  int elements;  ///< That a unit holds. With none, lines are not thin.
  int lead;      ///< The elements of a window's first unit that lie before it.
  int row_units;

  /// The tap along a row, and the channel, at an element of a window's units. The tap may not
  /// exist.
  ESTOC_HOST_DEVICE Divisor::Result weight(const Geometry& geometry, int unit, int element) const {
    const int along = unit * elements + element - lead;
    return geometry.read_channels.divide(along >= 0 && element < elements ? along : 1 << 30);
  }
};

template <class Epilogue>
struct HaloParams {
  TensorMap patches;
  TensorMap places;
  Geometry geometry;
  HaloSweep down;
  HaloSweep across;
  Divisor slabs[3];  ///< Of an image.
  Divisor slices;    ///< For a weight gradient: of `dy`'s channels, by chunks, by rows of taps.
  Divisor chunks;
  Divisor row_runs;  ///< For a weight gradient, the blocks that share the rows of taps.
  uint32_t all_slabs;
  uint32_t ranks;      ///< The blocks of one slice.
  uint32_t read_step;  ///< The channels from one slice to the next.
  Divisor pitch;       ///< The lines of a patch's row.
  ThinLines thin;
  uint32_t patch_lines;
  const void* weights;  ///< For each slice, step, 8 channels and column: those 8 weights.
  PartialWeights partials;
  Epilogue epilogue;
};

struct HaloWeightsParams {
  static constexpr int threads = 256;

  Geometry geometry;
  Divisor width;
  Divisor line_units;
  Divisor taps[3];
  Divisor chunks;
  ThinLines thin;
  Coord<2, int> first;  ///< With cells, the place that the first tap reads.
  bool cells;
  uint32_t columns;
  uint32_t read_step;
  uint32_t units;
  void* weights;
};

}  // namespace estoc::convolution
