// What fixes a GEMM kernel at compile time, what follows from that, and whether it can exist.
#pragma once

#include "estoc/tile/shared_tile.hpp"

namespace estoc {

/// How blocks share the K range of one tile. Every way sums in a fixed order.
enum class Split : unsigned char {
  none,
  cluster,    ///< A cluster's blocks sum in one another's shared memory.
  workspace,  ///< Partial products go to memory, and a second kernel sums them.
  stream,     ///< Blocks take equal shares of the ragged last waves.
};

/// How results leave shared memory. Where they go straight from registers instead, `tma` means that
/// pairs are aligned.
enum class Store : unsigned char {
  tma,       ///< Rows are contiguous, and start and end at multiples of 16 bytes.
  rows,      ///< Rows are contiguous.
  elements,  ///< Any strides.
};

/// The kernel multiplies A (M by K) with the transpose of B (N by K). Those are the caller's `a`
/// and `b`, or with `swap` the caller's `b` and `a`, and then the kernel's D is `out` transposed.
/// wgmma's M is at least 64 but its N can be 8, so swapping suits a problem with few rows.
struct GemmConfig {
  struct Tile {
    int m = 128;
    int n = 256;
    int k = 64;
  };
  struct Cluster {
    int m = 1;
    int n = 1;
  };
  struct Input {
    DataType type = DataType::bf16;
    bool k_major = true;  ///< Whether K is the contiguous axis.
  };
  struct Output {
    DataType type = DataType::bf16;
    Store store = Store::tma;
  };

  Tile tile = {};
  Cluster cluster = {};    ///< Neighbouring tiles that share their loads by multicast.
  int consumers = 2;       ///< Warpgroups that multiply.
  bool ping_pong = false;  ///< Consumers take whole tiles in turn, and not a share of each tile.
  Split split = Split::none;
  int blocks_per_sm = 1;  ///< Two leave room for the next kernel to start beside this one.

  // These follow from the operands.
  bool swap = false;
  bool skewed = false;  ///< A's rows are unaligned, and read where they are: see `SkewedSource`.
  Input a = {};
  Input b = {};
  Output d = {};
};

ESTOC_HOST_DEVICE constexpr bool stores_by_tma(const GemmConfig& config) {
  return config.d.store == Store::tma && config.split != Split::cluster;
}

/// The threads, registers and shared memory that a `GemmConfig` comes to on Hopper.
struct GemmResources {
  static constexpr int sm_registers = 65536;
  static constexpr int sm_shared_bytes = 228 * 1024;
  static constexpr int barrier_bytes = 1024;  ///< The driver keeps as much again for each block.
  static constexpr int max_stages = 16;
  static constexpr int max_cluster = 8;
  static constexpr int working_registers = 40;  ///< A consumer's needs, apart from the sums.
  static constexpr int chunk_bytes = 16 * SharedTile::line_bytes;

  int threads;
  int tile_warps;     ///< The warps that work on one tile.
  int consumer_rows;  ///< The rows of a tile that one consumer sums.
  int launch_registers;
  int producer_registers;
  int consumer_registers;
  int sum_registers;
  int partial_bytes;     ///< A warp's sums and flag in stream K's workspace.
  bool defers_stores;    ///< A tile's results wait in registers, and leave during the next tile.
  bool moves_registers;  ///< Consumers need more registers than they start with.

  SharedTile a;
  SharedTile b;
  int stage_bytes;
  int store_buffers;  ///< Chunks for each warp.
  int mailbox_bytes;
  bool mailbox_reuses_stages;
  int output_bytes;
  int stages;
  int output_offset;
  int barrier_offset;
  int shared_bytes;

  ESTOC_HOST_DEVICE constexpr explicit GemmResources(const GemmConfig& config)
      : threads(128 * (config.consumers + 1)),
        tile_warps(config.ping_pong ? 4 : 4 * config.consumers),
        consumer_rows(config.tile.m * 4 / tile_warps),
        launch_registers(lesser(sm_registers / (threads * config.blocks_per_sm) / 8 * 8, 248)),
        producer_registers(launch_registers > 128 ? 40 : 32),
        consumer_registers(lesser(
            launch_registers + (launch_registers - producer_registers) / config.consumers / 8 * 8,
            248)),
        sum_registers(consumer_rows * config.tile.n / 128),
        partial_bytes(128 * (sum_registers + 1)),
        defers_stores(!config.ping_pong && config.split != Split::cluster &&
                      config.blocks_per_sm == 1 && bytes_of(config.d.type) == 2 &&
                      sum_registers * 3 / 2 + working_registers <= consumer_registers),
        moves_registers(sum_registers * 3 / 2 + working_registers > launch_registers &&
                        consumer_registers > launch_registers),
        a(shared_tile(config.a, config.tile.m, config.tile.k)),
        b(shared_tile(config.b, config.tile.n, config.tile.k)),
        stage_bytes(a.bytes() + b.bytes()),
        store_buffers(config.blocks_per_sm == 1 ? 2 : 1),
        // Patches are dealt out whole, so each block's share rounds up.
        mailbox_bytes(config.split == Split::cluster
                          ? 4 * config.tile.m * config.tile.n + 512 * max_cluster
                          : 0),
        mailbox_reuses_stages(mailbox_bytes > 20 * 1024),
        output_bytes(config.split != Split::cluster
                         ? 4 * config.consumers * store_buffers * chunk_bytes
                     : mailbox_reuses_stages ? 0
                                             : mailbox_bytes),
        stages(lesser((sm_shared_bytes / config.blocks_per_sm - 2 * barrier_bytes - output_bytes) /
                          stage_bytes,
                      max_stages)),
        output_offset(stages * stage_bytes),
        barrier_offset(output_offset + output_bytes),
        shared_bytes(barrier_offset + barrier_bytes) {}

 private:
  ESTOC_HOST_DEVICE static constexpr SharedTile shared_tile(GemmConfig::Input input, int rows,
                                                            int k) {
    return input.k_major ? SharedTile{input.type, rows, k} : SharedTile{input.type, k, rows};
  }
};

/// Why no kernel can have this configuration, as a sentence; or null if one can.
ESTOC_HOST_DEVICE constexpr const char* refusal(const GemmConfig& config) {
  const auto [m, n, k] = config.tile;
  const auto [cluster_m, cluster_n] = config.cluster;
  if (config.a.type != config.b.type || bytes_of(config.a.type) != 2) {
    return "The operands must both be float16 or both be bfloat16.";
  }
  if (config.d.type != DataType::f32 && bytes_of(config.d.type) != 2) {
    return "The result must be float16, bfloat16 or float32.";
  }
  if (config.consumers < 1 || config.consumers > 3) return "There must be 1, 2 or 3 consumers.";
  if (config.blocks_per_sm < 1 || config.blocks_per_sm > 2) return "blocks_per_sm must be 1 or 2.";
  if (config.ping_pong && (config.consumers != 2 || config.split != Split::none)) {
    return "Ping-pong needs two consumers and no split of K.";
  }
  if (m < 64 || m > 256 || m % (config.ping_pong ? 64 : 64 * config.consumers) != 0) {
    return "The tile's M must be at most 256, and give each consumer a multiple of 64 rows.";
  }
  if (n < 8 || n > 256 || n % 8 != 0) return "The tile's N must be a multiple of 8 up to 256.";
  if (k < 64 || k > 256 || k % 64 != 0) return "The tile's K must be a multiple of 64 up to 256.";
  if (cluster_m < 1 || cluster_n < 1 || cluster_m * cluster_n > GemmResources::max_cluster) {
    return "A cluster must have from 1 to 8 blocks.";
  }
  if (config.split == Split::cluster && cluster_m * cluster_n > 1) {
    return "A cluster can split K or multicast, but not both.";
  }
  if (config.skewed && (!config.a.k_major || config.b.k_major || k != 64 || cluster_n != 1 ||
                        config.split == Split::workspace || config.split == Split::stream)) {
    return "Skewed rows need K contiguous in A and not in B, a tile's K of 64, no multicast of A, "
           "and no split of K except in a cluster.";
  }
  const GemmResources needs(config);
  if (needs.a.lines % (8 * cluster_n) != 0 || needs.b.lines % (8 * cluster_m) != 0) {
    return "Each block of a cluster must load a multiple of 8 lines of a shared tile.";
  }
  // ptxas also wants a single wgmma to fit in the registers that a thread starts with.
  if (needs.sum_registers + 24 > needs.consumer_registers || n / 2 + 26 > needs.launch_registers) {
    return "The tile's sums do not fit in the consumers' registers.";
  }
  if (needs.stages < 2 ||
      (needs.mailbox_reuses_stages && needs.mailbox_bytes > needs.output_offset)) {
    return "The tile does not fit in shared memory.";
  }
  if (stores_by_tma(config) && n * bytes_of(config.d.type) < SharedTile::line_bytes) {
    return "A TMA store needs a tile whose rows have at least 128 bytes.";
  }
  if (config.d.store == Store::rows && n % 16 != 0) {
    return "Storing unaligned rows needs a tile whose N is a multiple of 16.";
  }
  return nullptr;
}

}  // namespace estoc
