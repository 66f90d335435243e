// The descriptor through which the copy engine (TMA) addresses a tensor, and what it is made from.
#pragma once

#include "estoc/core/base.hpp"

namespace estoc {

/// Opaque: the driver or the simulator fills it in.
struct alignas(64) TensorMap {
  uint64_t words[16];
};

/// A map whose lines are multiples of 16 bytes long. A store would run past the end of any other.
struct StoreMap : TensorMap {};

/// A tensor map. Axis 0 is contiguous. Loads outside the extents give zeros.
struct TensorMapSpec {
  static constexpr int max_rank = 5;

  const void* data;
  int element_bytes;
  int rank;
  uint64_t extents[max_rank];
  uint64_t stride_bytes[max_rank];  ///< Entry 0 is not used.
  uint32_t box[max_rank];
  int swizzle_bytes;   ///< 0, 32, 64 or 128.
  int l2_fetch_bytes;  ///< How much L2 fetches on a miss: 0 (its default), 64, 128 or 256.

  /// For im2col, the axes are channels, positions and images, and `box` is channels by windows.
  /// Along each spatial axis, windows start `steps` apart, from `lower` up to `upper` past the last
  /// position.
  struct Windows {
    int lower[3];
    int upper[3];
    uint32_t steps[3];  ///< Zeros for a tiled map.
  } windows = {};
};

}  // namespace estoc
