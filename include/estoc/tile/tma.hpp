// Copies of a whole tile between global and shared memory by the copy engine (TMA). One thread
// starts each. `map` must be a `__grid_constant__` parameter that the host made for `tile`.
#pragma once

#include "estoc/isa/tma.hpp"
#include "estoc/tile/ring.hpp"
#include "estoc/tile/shared_tile.hpp"

namespace estoc {

/// A tile's first row and column, in the matrix at up to two batch indices, the inner one first.
struct TileCorner {
  int row;
  int column;
  int batch = 0;
  int outer_batch = 0;
};

template <SharedTile tile, class Action>
ESTOC_DEVICE void for_each_panel(uint32_t address, TileCorner at, const Action& action) {
  static_assert(compiled_architecture == 0 || compiled_architecture >= hopper || tile.lines < 0,
                "TMA needs compute capability 9.0 or later.");
  static_assert(tile.lines <= 256 && (tile.lines % 8 == 0 || tile.panels() == 1),
                "TMA moves at most 256 lines; in a tile of several panels, a multiple of 8.");
  static_assert(tile.length % tile.panel_length() == 0,
                "TMA moves whole panels, so the tile's lines must be a multiple of 16 bytes.");
  constexpr bool by_rows = tile.order == Order::row_major;
  constexpr int panels = tile.panels();
  constexpr int length = tile.panel_length();
  constexpr int bytes = tile.panel_bytes();
  ESTOC_UNROLL
  for (int panel = 0; panel < panels; ++panel) {
    action(address + panel * bytes, {(by_rows ? at.column : at.row) + panel * length,
                                     by_rows ? at.row : at.column, at.batch, at.outer_batch});
  }
}

/// Starts to load `tile.bytes()` to `offset` in a stage, with zeros for what lies outside the view.
/// What is `read_once` leaves L2 first.
template <SharedTile tile>
ESTOC_DEVICE void tma_load(const TensorMap& map, TileCorner at, Stage stage, uint32_t offset = 0,
                           bool read_once = false) {
  for_each_panel<tile>(stage.address + offset, at, [&](uint32_t to, Coord<4, int> box) {
    isa::tma_load(to, map, box, stage.barrier, isa::l2_policy(read_once));
  });
}

/// Each of a cluster's `Blocks` calls it, and loads its share of the lines into the stage of all.
/// So `map` is one for a tile of that many times fewer lines.
template <SharedTile tile, int Blocks>
ESTOC_DEVICE void tma_multicast(const TensorMap& map, TileCorner at, Stage stage) {
  static_assert(tile.lines % (8 * Blocks) == 0, "Each block must get a multiple of 8 lines.");
  const int first = isa::rank_in_cluster() * (tile.lines / Blocks);
  (tile.order == Order::row_major ? at.row : at.column) += first;
  for_each_panel<tile>(
      stage.address + first * tile.line_bytes, at, [&](uint32_t to, Coord<4, int> box) {
        isa::tma_multicast(to, map, box, stage.barrier, (1 << Blocks) - 1, isa::l2_policy(false));
      });
}

/// Starts to bring a tile into L2. It may come before `isa::wait_for_previous_kernel`.
template <SharedTile tile>
ESTOC_DEVICE void tma_prefetch(const TensorMap& map, TileCorner at, bool read_once = false) {
  for_each_panel<tile>(0, at, [&](uint32_t /*to*/, Coord<4, int> box) {
    isa::tma_prefetch(map, box, isa::l2_policy(read_once));
  });
}

/// Starts to store the part of a tile that lies inside the view. The threads that wrote the tile
/// call `isa::fence_async_proxy` and synchronise first, and this thread calls
/// `isa::tma_store_wait<0>` before the memory is reused or the block ends.
template <SharedTile tile>
ESTOC_DEVICE void tma_store(const StoreMap& map, TileCorner at, uint32_t address) {
  for_each_panel<tile>(address, at,
                       [&](uint32_t from, Coord<4, int> box) { isa::tma_store(map, box, from); });
}

}  // namespace estoc
