// Lays out a reduction's partial results, and the launch that merges them, on the host.
#pragma once

#include "estoc/kernel/gemm/launch.hpp"

namespace estoc {

struct FoldLayout {
  Coord<3> kept = {1, 1, 1};  ///< The two batch axes, and the axis that the reduction keeps.
  int64_t parts = 0;          ///< Of each line. With none, the kernel writes zeros.
  Coord<4> strides = {};      ///< As its `Slot` wants them.

  FoldLayout() = default;

  /// `extents` are the product's, in the caller's orientation.
  constexpr FoldLayout(Coord<4> extents, int axis) {
    if (axis != all_axes) kept = {extents[0], extents[1], extents[axis == 0 ? 3 : 2]};
  }

  [[nodiscard]] constexpr int64_t lines() const { return kept[0] * kept[1] * kept[2]; }

  /// Counts the parts that a GEMM leaves. `indices` are the strides of the elements' indices, and
  /// `group_tiles` the most that groups of rows can need.
  constexpr void set_parts(const GemmConfig& config, const GemmGrid& grid, int axis,
                           Coord<4> indices, int64_t group_tiles = 0) {
    if (axis == all_axes) {
      parts = grid.clusters * cluster_blocks(config, 1) * GemmResources(config).summing_warps;
      strides = indices;
      return;
    }
    const int own = config.swap ? 1 - axis : axis;
    const int64_t tiles = own == grid.ragged ? group_tiles : own == 0 ? grid.rows : grid.columns;
    parts = tiles * (own == 0 ? config.cluster.m : config.cluster.n);
    strides = {kept[1] * kept[2], kept[1] > 1 ? kept[2] : 0, lines(), 1};
  }

  [[nodiscard]] constexpr int64_t bytes(Fold fold, int axis) const {
    return parts * lines() * partial_bytes(fold, axis);
  }

  /// Sets the counts, and gives the number of blocks.
  constexpr unsigned set_counts(FoldParams& params) const {
    // A block takes fewer lines, and shares out their parts, until there are blocks enough.
    int64_t width = FoldParams::threads;
    while (width > 1 &&
           (width / 2 >= lines() ||
            (width > 8 && parts * width > 8 * FoldParams::threads && lines() < 512 * width))) {
      width /= 2;
    }
    params.parts = uint32_t(parts);
    params.lines = uint32_t(lines());
    params.block_lines = uint32_t(width);
    params.length = Divisor(kept[2]);
    params.inner_batch = Divisor(kept[1]);
    return unsigned(ceil_div(lines(), width));
  }
};

}  // namespace estoc
