// The threads, registers and shared memory that a `GemmConfig` comes to.
#pragma once

#include "estoc/kernel/gemm/config.hpp"
#include "estoc/kernel/gemm/fused_params.hpp"
#include "estoc/kernel/gemm/params.hpp"
#include "estoc/tile/shared_tile.hpp"

namespace estoc {

/// Where a cluster splits K and the tile has too few rows for all consumers, they form teams, which
/// take the block's steps in turn.
ESTOC_HOST_DEVICE constexpr int k_teams(const GemmConfig& config) {
  if (config.split != Split::cluster || config.tile.m < 64) return 1;
  return greater(64 * config.consumers / config.tile.m, 1);
}

/// The consumers that share the rows of a tile.
ESTOC_HOST_DEVICE constexpr int team_size(const GemmConfig& config) {
  return config.ping_pong ? 1 : config.consumers / k_teams(config);
}

ESTOC_HOST_DEVICE constexpr bool decodes_a(const GemmConfig& config) {
  return has_packed_a(config) && !config.packing.sparse();
}

/// Whether a thread's share of a unit of weights is four words of codes, and one of scales.
ESTOC_HOST_DEVICE constexpr bool has_plain_codes(const GemmConfig& config) {
  const auto [code, type, group, zeros] = config.packing;
  return code == Code::int4 && type == config.a.type && group % Packing::unit_k == 0 && !zeros;
}

struct GemmResources {
  static constexpr int barrier_bytes = 512;
  static constexpr int max_cluster = 8;
  static constexpr int working_registers = 40;  ///< A thread's needs, apart from the sums.
  static constexpr int chunk_bytes = 16 * full_line_bytes;

  int threads = 0;
  int tile_warps = 0;     ///< The warps that work on one tile.
  int summing_warps = 0;  ///< Those, in all of a block's tiles.
  int warp_columns = 0;   ///< The columns of a tile that one warp sums.
  int launch_registers = 0;
  int producer_registers = 0;
  int consumer_registers = 0;
  int sum_registers = 0;
  int partial_bytes = 0;         ///< A warp's sums and flag in stream K's workspace.
  bool defers_stores = false;    ///< Results wait in registers, and leave during the next tile.
  bool moves_registers = false;  ///< Consumers need more registers than they start with.

  SharedTile a;  ///< M by K.
  SharedTile b;  ///< N by K.
  int a_bytes = 0;
  int stage_bytes = 0;
  int piece_k = 0;           ///< What Hopper's narrow Step multiplies at once.
  int promoted_columns = 0;  ///< The same across.
  int step_registers = 0;    ///< What that holds beside the sums.
  // A stage's side has the records of packed weights, and then A's scales and B's.
  int scaled_runs = 0;
  int a_scales = 0;
  int b_scales = 0;
  int side_bytes = 0;
  int side_offset = 0;
  int store_buffers = 1;  ///< Chunks for each warp.
  int mailbox_bytes = 0;
  bool mailbox_reuses_stages = false;
  int output_bytes = 0;
  int stages = 0;
  int output_offset = 0;
  int barrier_offset = 0;
  int shared_bytes = 0;

  ESTOC_HOST_DEVICE constexpr explicit GemmResources(const GemmConfig& config)
      : a(input_tile(config, config.a, config.tile.m)),
        b(input_tile(config, config.b, loaded_columns(config))),
        a_bytes(a.bytes()) {
    const bool has_producer = config.loop == Loop::producer_consumer;
    if (is_narrow(config)) make_narrow(config);
    if (config.parts > 1) step_registers = config.tile.n / 2;
    if (is_wide(config.a.type)) step_registers = 64;
    stage_bytes = a_bytes + b.bytes();
    if (has_producer) {
      share_among_consumers(compiled_config(config));
    } else {
      share_among_warps(config);
    }
    if (is_wide(config.d.type)) output_bytes = 0;
    partial_bytes = 128 * (sum_registers + 1);
    const int barriers = has_producer ? barrier_bytes : 0;
    const int room = sm_shared_bytes(config.architecture) / config.blocks_per_sm -
                     reserved_shared_bytes - barriers - output_bytes;
    // Threads fill every stage before their first product, so further ones would only delay it.
    stages = lesser(room / (stage_bytes + side_bytes), has_producer ? 16 : 6);
    stages -= stages % k_teams(config);  // A stage's barriers always serve the same team.
    output_offset = is_fitted(config) ? room / 1024 * 1024 : stages * stage_bytes;
    barrier_offset = output_offset + output_bytes;
    side_offset = barrier_offset + barriers;
    shared_bytes = side_offset + stages * side_bytes;
  }

  /// A warp's part of `output_bytes`.
  ESTOC_HOST_DEVICE constexpr int warp_buffer_bytes() const { return store_buffers * chunk_bytes; }

 private:
  ESTOC_HOST_DEVICE static constexpr int sum_words(const GemmConfig& config) {
    return is_wide(config.d.type) ? bytes_of(config.d.type) / 4 : 1;
  }

  /// A fitted tile loads a few more, so that each block of its cluster has a multiple of 8 lines.
  ESTOC_HOST_DEVICE static constexpr int loaded_columns(const GemmConfig& config) {
    const bool rounds = is_fitted(config) && config.b.k_major;
    return rounds ? round_up(config.tile.n, 8 * config.cluster.m) : config.tile.n;
  }

  /// TMA is fastest on whole lines, even where the tile needs only part of them.
  ESTOC_HOST_DEVICE static constexpr SharedTile input_tile(const GemmConfig& config,
                                                           GemmConfig::Input input, int rows) {
    SharedTile tile = shared_tile(input.type, {rows, config.tile.k},
                                  input.k_major ? Order::row_major : Order::column_major);
    if (config.loop == Loop::producer_consumer) tile.line_bytes = full_line_bytes;
    return tile;
  }

  ESTOC_HOST_DEVICE constexpr void make_narrow(const GemmConfig& config) {
    const auto [m, n, k] = config.tile;
    const Packing format = config.packing;
    if (has_packed_a(config)) {
      const int panels = m / Packing::panel_lines;
      a_bytes = panels * k / Packing::unit_k * format.unit_bytes();
      a_scales = panels * int(format.records(k)) * format.record_bytes();
    }
    if (has_block_scales(config)) scaled_runs = k / greater(config.promotion, 1);
    const auto scale_bytes = [&](int side, int lines) {
      return lines > 0 ? 4 * scaled_runs * side / lines : 0;
    };
    b_scales = a_scales + scale_bytes(m, config.a.scale_lines);
    side_bytes = round_up(b_scales + scale_bytes(n, config.b.scale_lines), 16);

    if (config.loop == Loop::all_threads) return;
    if (config.promotion > 0) {
      piece_k = config.promotion;
      promoted_columns = n > 128 ? n / 2 : n;
      step_registers = promoted_columns / 2 + (has_packed_a(config) ? 10 : 0);
    } else if (!has_packed_a(config)) {
      piece_k = k;
    } else if (n <= 64) {
      piece_k = lesser(k / 2, Packing::unit_k);
      step_registers = piece_k * 3 / 4;
    } else {
      // One product of the tensor cores lasts long enough to make the next one's operand.
      piece_k = format.sparse() ? 512 / format.bits() : 16;
      step_registers = format.sparse() || has_plain_codes(config) ? 16 : 32;
    }
  }

  ESTOC_HOST_DEVICE constexpr void share_among_warps(const GemmConfig& config) {
    tile_warps = config.warps.m * config.warps.n;
    summing_warps = tile_warps;
    threads = 32 * tile_warps;
    warp_columns = config.tile.n / config.warps.n;
    launch_registers = lesser(sm_registers / (threads * config.blocks_per_sm) / 8 * 8, 255);
    consumer_registers = launch_registers;
    sum_registers = config.tile.m * config.tile.n / threads * sum_words(config);
    output_bytes = tile_warps * chunk_bytes;
  }

  ESTOC_HOST_DEVICE constexpr void share_among_consumers(const GemmConfig& config) {
    threads = 128 * (config.consumers + 1);
    tile_warps = 4 * team_size(config);
    summing_warps = 4 * config.consumers;
    warp_columns = config.tile.n;
    launch_registers = lesser(sm_registers / (threads * config.blocks_per_sm) / 8 * 8, 248);
    producer_registers = launch_registers > 128 ? 40 : 32;
    consumer_registers = lesser(
        launch_registers + (launch_registers - producer_registers) / config.consumers / 8 * 8, 248);
    sum_registers = config.tile.m * config.tile.n / (32 * tile_warps) * sum_words(config);
    const int with_results = sum_registers * 3 / 2 + step_registers + working_registers;
    // A plain tile leaves enough of `working_registers` to decode in.
    const int spare =
        has_plain_codes(config) && config.groups == Groups::none && config.split == Split::none ? 16
                                                                                                : 0;
    defers_stores = !config.ping_pong && config.split != Split::cluster &&
                    config.blocks_per_sm == 1 && bytes_of(config.d.type) == 2 &&
                    with_results - spare <= consumer_registers;
    moves_registers = (with_results > launch_registers ||
                       (has_packed_a(config) && config.split == Split::stream)) &&
                      consumer_registers > launch_registers;
    store_buffers = config.blocks_per_sm == 1 ? 2 : 1;
    output_bytes = 4 * config.consumers * store_buffers * chunk_bytes;
    if (config.split == Split::cluster) {
      // Patches are dealt out whole, so each block's share rounds up.
      mailbox_bytes = k_teams(config) * (4 * config.tile.m * config.tile.n +
                                         512 * (max_cluster - 1) * (config.paired ? 2 : 1));
      mailbox_reuses_stages = mailbox_bytes > 20 * 1024;
      output_bytes = mailbox_reuses_stages ? 0 : mailbox_bytes;
    }
  }
};

/// Of all the fitted tiles that share a kernel.
ESTOC_HOST_DEVICE constexpr int most_stages(GemmConfig config) {
  config.tile.n = narrowest(config);
  return GemmResources(config).stages;
}

/// Whether consumers that share a tile multiply it in turn, to hide a traced epilogue. They do so
/// only where the tile has at most `staggered_steps`.
ESTOC_HOST_DEVICE constexpr bool staggers(const GemmConfig& config) {
  return GemmResources(config).tile_warps > 4 && config.groups == Groups::none &&
         config.split == Split::none;
}

ESTOC_HOST_DEVICE constexpr int staggered_steps(int stages) { return (stages + 1) / 2; }

/// Whether Hopper's loop can take a `ClaimedGroupSchedule`: a block works alone, on one tile.
ESTOC_HOST_DEVICE constexpr bool claims_tiles(const GemmConfig& config) {
  return config.groups == Groups::rows && config.cluster.m * config.cluster.n == 1 &&
         !config.ping_pong;
}

/// Whether whole vectors are scattered by index, for which `BoxChunks` must `aim` at each tile.
ESTOC_HOST_DEVICE constexpr bool aims_rows(const GemmConfig& config) {
  return config.scatters && config.groups == Groups::rows && !config.swap &&
         config.d.store == Store::aligned;
}

/// The rows (axis 0) or the columns of a whole cluster's tile of the result.
ESTOC_HOST_DEVICE constexpr int cluster_side(const GemmConfig& config, int axis) {
  const GemmConfig::Tile tile = result_config(config).tile;
  return axis == 0 ? tile.m * config.cluster.m : tile.n * config.cluster.n;
}

/// Of A's tile, or of B's.
ESTOC_HOST_DEVICE constexpr Sharing sharing_of(const GemmConfig& config, bool of_a) {
  const GemmResources needs(config);
  const int peers = of_a ? config.cluster.n : config.cluster.m;
  const int spacing = of_a ? config.cluster.m : 1;
  uint32_t ranks = 0;
  for (int peer = 0; peer < peers; ++peer) ranks |= 1U << (peer * spacing);
  return {of_a ? config.tile.m : config.tile.n, (of_a ? needs.a : needs.b).lines / peers,
          Divisor(peers), Divisor(spacing), ranks};
}

ESTOC_HOST_DEVICE constexpr bool trims_a(const GemmConfig& config) {
  return config.trim == Trim::a_lower || config.trim == Trim::a_upper;
}

/// Whether the kernel's Source is `TriangleSource`.
ESTOC_HOST_DEVICE constexpr bool reads_triangle(const GemmConfig& config) {
  return config.trim > Trim::result && config.loop == Loop::producer_consumer &&
         config.parts == 1 && bytes_of(config.a.type) == 2;
}

/// Whether tiles are dealt in bands of columns, because a tile's length depends on its column.
ESTOC_HOST_DEVICE constexpr bool has_upright_bands(const GemmConfig& config) {
  return config.trim >= Trim::b_lower;
}

/// How many of a row's tiles reach the lower triangle of D.
ESTOC_HOST_DEVICE constexpr uint32_t triangle_tiles(const GemmConfig& config, uint32_t row,
                                                    uint32_t columns) {
  return lesser(ceil_div<uint32_t>((row + 1) * cluster_side(config, 0), cluster_side(config, 1)),
                columns);
}

/// What a reduction along the caller's `axis` takes of each warp's buffer, to merge with other
/// warps. `config` has the result's tile.
ESTOC_HOST_DEVICE constexpr int fold_scratch_bytes(const GemmConfig& config, Fold fold, int axis) {
  const GemmResources needs(config);
  const int warps_across = config.tile.n / needs.warp_columns;
  const int warp_rows = config.tile.m * warps_across / needs.tile_warps;
  if (axis == all_axes) return 0;
  const bool down = (axis == 0) != config.swap;
  return partial_bytes(fold, axis) * (down ? needs.warp_columns : warps_across > 1 ? warp_rows : 0);
}

}  // namespace estoc
