// Copies matrices, or a triangle of each, between any two layouts. It also makes zeros and
// identities.
#pragma once

#include "estoc/kernel/solve/team.hpp"
#include "estoc/kernel/solve/transfer.hpp"

namespace estoc::solve {

template <class T, CopyConfig Config>
ESTOC_DEVICE void copy_tiles(const CopyParams& params) {
  using Own = Team<T, TeamShape{CopyParams::threads, 1, 4}>;
  const auto [rest, across] = params.tiles_across.divide(blockIdx.x);
  const auto [matrix, down] = params.tiles_down.divide(rest);
  const BatchIndex<Config.batch_axes> index(params.batch, matrix);
  const int row = int(down) * params.tile_rows;
  const int column = int(across) * params.tile_columns;
  const int diagonal = row - column;
  const auto tile = Own::matrix(&isa::shared_at<T>(isa::dynamic_shared()),
                                lesser(params.tile_rows, params.rows - row),
                                lesser(params.tile_columns, params.columns - column));
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (Config.in_place && Config.part == Part::lower && tile.columns <= diagonal) return;

  const Transfer<Own, Config.from, Config.part> from{
      index.template in<T>(params.from).from(row, column), diagonal};
  from.start_load(tile);
  from.finish_load(tile);
  Own::sync();
  if constexpr (Config.unit_diagonal) {
    for (int k = Own::rank(); k < tile.columns; k += CopyParams::threads) {
      if (k >= diagonal && k - diagonal < tile.rows) tile(k - diagonal, k) = T(1);
    }
    Own::sync();
  }
  Transfer<Own, Config.to, Config.part>{index.template in<T>(params.to).from(row, column), diagonal}
      .store(tile, tile.rows);
}

}  // namespace estoc::solve
