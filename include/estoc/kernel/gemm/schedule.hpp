// The Schedule: which tile, and which range of K, a block works on next.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/gemm/params.hpp"
#include "estoc/kernel/gemm/part_defaults.hpp"
#include "estoc/kernel/gemm/resources.hpp"

namespace estoc {

struct Work {
  Coord<4, int> origin;  ///< Two batch indices, then the tile's first row and column in D.
  int matrix;            ///< The two batch indices as one.
  int first_step;
  int end_step;   ///< There is at least one step.
  int part;       ///< Of a split K. For stream K, it is the piece.
  Place tile;     ///< How many tiles lie above it, and how many to its left.
  int group_end;  ///< In the caller's rows, or in K. For a fitted tile, where its columns end.
  int first_k;    ///< Where a group of K starts.
};

/// This block's place among the tiles of a cluster that multicasts.
template <GemmConfig config>
ESTOC_DEVICE Place rank_in_tile() {
  const int rank = config.cluster.m * config.cluster.n > 1 ? isa::rank_in_cluster() : 0;
  return {int(uint32_t(rank) % config.cluster.m), int(uint32_t(rank) / config.cluster.m)};
}

/// Deals tiles to persistent clusters in turn. Producer and consumers each run their own copy.
template <GemmConfig config>
class TileSchedule : public ScheduleDefaults {
  static constexpr bool ends_early = config.trim == Trim::a_lower || config.trim == Trim::b_lower;
  static constexpr bool uneven = config.trim > Trim::result;

 public:
  ESTOC_DEVICE explicit TileSchedule(const ScheduleParams& params)
      : params_(params), item_(isa::cluster_index() - params.first_cluster) {
    if constexpr (uneven) leap_ = 2 * (params.clusters - item_) - 1;
    if constexpr (config.split == Split::stream) {
      const StreamParams& stream = params.stream;
      piece_ = item_ < stream.helpers ? item_ : item_ - stream.helpers + stream.tiles.value;
    }
  }

  ESTOC_DEVICE bool done() const { return !has_piece() && item_ >= params_.items; }

  ESTOC_DEVICE Work next() {
    Work work{};
    const uint32_t tile = streams_next() ? next_streamed(work) : next_dealt(work);
    // The longest tiles come first, so that the blocks end together.
    locate(ends_early ? params_.items - 1 - tile : tile, work);
    return work;
  }

 private:
  ESTOC_DEVICE uint32_t next_dealt(Work& work) {
    uint32_t tile = item_;
    uint32_t part = 0;
    // Tiles of falling length are dealt back and forth, so no cluster always gets the longest.
    item_ += uneven ? leap_ : params_.clusters;
    if constexpr (uneven) leap_ = 2 * params_.clusters - leap_;
    if constexpr (config.split == Split::cluster) part = isa::rank_in_cluster();
    if constexpr (config.split == Split::workspace) {
      const Divisor::Result place = params_.tiles.divide(tile);
      part = place.quotient;
      tile = place.remainder;
    }
    const auto [each, extra] = params_.part_steps;
    work.part = part;
    work.first_step = part * each + lesser(part, extra);
    work.end_step = work.first_step + each + (part < extra);
    return tile;
  }

  ESTOC_DEVICE bool has_piece() const {
    return config.split == Split::stream && piece_ < params_.stream.pieces;
  }

  ESTOC_DEVICE bool is_last_part() const {
    return piece_ + params_.stream.tiles.value >= params_.stream.pieces;
  }

  /// Other parts come before the last whole tile, so they are ready when the last part needs them.
  ESTOC_DEVICE bool streams_next() const {
    return has_piece() && item_ + (is_last_part() ? 0 : params_.clusters) >= params_.items;
  }

  ESTOC_DEVICE uint32_t next_streamed(Work& work) {
    const StreamParams& stream = params_.stream;
    const auto [part, tile] = stream.tiles.divide(piece_);
    const uint32_t end = stream.first_steps + part * stream.middle_steps;
    work.first_step = part == 0 ? 0 : end - stream.middle_steps;
    work.end_step = is_last_part() ? params_.steps.value : end;
    work.part = piece_;
    // Helpers take the first parts in turn.
    piece_ = piece_ + stream.helpers < stream.tiles.value ? piece_ + stream.helpers : stream.pieces;
    return params_.items + tile;
  }

  struct TilePlace {
    uint32_t row;
    uint32_t column;
  };

  /// Bands keep a wave's tiles close to a square, and alternate in direction, for L2's sake.
  ESTOC_DEVICE TilePlace in_rectangle(uint32_t tile) const {
    const auto [band, in_band] = params_.band_tiles.divide(tile);
    const Divisor height = band < params_.full_bands ? params_.band_rows : params_.last_band_rows;
    const auto [across, down] = height.divide(in_band);
    const uint32_t row = band * params_.band_rows.value + down;
    const uint32_t column = band % 2 == 0 ? across : params_.tile_columns - 1 - across;
    return has_upright_bands(config) ? TilePlace{column, row} : TilePlace{row, column};
  }

  /// A band has the columns of its first row, and then what each other row adds.
  ESTOC_DEVICE TilePlace in_triangle(uint32_t tile) const {
    ESTOC_NO_UNROLL
    for (uint32_t top = 0;; top += params_.band_rows.value) {
      const uint32_t height = lesser(params_.band_rows.value, params_.tile_rows - top);
      const uint32_t shared = triangle_tiles(config, top, params_.tile_columns);
      if (tile < shared * height) return {top + tile % height, tile / height};
      tile -= shared * height;
      ESTOC_NO_UNROLL
      for (uint32_t row = top + 1; row < top + height; ++row) {
        const uint32_t more = triangle_tiles(config, row, params_.tile_columns) - shared;
        if (tile < more) return {row, shared + tile};
        tile -= more;
      }
    }
  }

  ESTOC_DEVICE void locate(uint32_t tile, Work& work) const {
    const auto [matrix, in_matrix] = params_.matrix_tiles.divide(tile);
    const auto [outer, inner] = params_.inner_batch.divide(matrix);
    const auto [row, column] =
        config.trim == Trim::result ? in_triangle(in_matrix) : in_rectangle(in_matrix);
    const FitParams& fit = params_.fit;
    if constexpr (is_fitted(config)) {
      const auto [across, down] = fit.cluster_rows.divide(isa::rank_in_cluster());
      work.tile = {int(row * fit.cluster_rows.value + down),
                   int(column * fit.cluster_columns + across)};
      work.group_end = (work.tile[1] + 1) * fit.width;
    } else {
      work.tile = rank_in_tile<config>() +
                  Place{int(row * config.cluster.m), int(column * config.cluster.n)};
    }
    work.matrix = matrix;
    work.origin = {int(outer), int(inner), work.tile[0] * config.tile.m,
                   work.tile[1] * (is_fitted(config) ? int(fit.width) : config.tile.n)};
    if constexpr (uneven) {
      constexpr int side = cluster_side(config, config.trim >= Trim::b_lower);
      const int line = int(config.trim >= Trim::b_lower ? column : row) * side;
      if (ends_early) work.end_step = lesser(work.end_step, ceil_div(line + side, step_k(config)));
      if (!ends_early) work.first_step = line / step_k(config);
    }
  }

  const ScheduleParams& params_;
  uint32_t item_;
  uint32_t leap_ = 0;
  uint32_t piece_ = 0;
};

}  // namespace estoc
