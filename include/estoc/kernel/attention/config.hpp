// What an attention kernel is compiled for, what it then needs, and the rules that it must meet.
#pragma once

#include "estoc/core/architecture.hpp"
#include "estoc/core/rules.hpp"
#include "estoc/tile/shared_tile.hpp"

namespace estoc::attend {

/// Kernels are compiled for head sizes that are multiples of this, and load zeros for the rest.
inline constexpr int dim_multiple = 32;
inline constexpr int max_dim = 256;

/// A row is one query of one head. A block takes `rows` of them past `keys` keys at each step.
struct Tiling {
  bool wgmma = true;  ///< TMA and wgmma, on Hopper. If not, `cp.async` and `mma.sync`.
  int rows = 128;
  int keys = 128;
  int warps = 8;    ///< Those that multiply.
  int cluster = 1;  ///< Blocks that share their loads of keys and values.
};

enum class Output : unsigned char {
  vectors,   ///< Four neighbours in a row are contiguous and aligned.
  elements,  ///< Any strides.
  parts,     ///< The keys are split, so floats go to the workspace, with their `RowTotal`s.
};

struct Config {
  int architecture = hopper;
  Tiling tiling = {};
  DataType type = DataType::bf16;
  DataType out_type = DataType::bf16;
  int dim = 128;
  int value_dim = 128;
  bool causal = false;
  Output output = Output::vectors;

  ESTOC_HOST_DEVICE constexpr SharedTile query_tile() const {
    return shared_tile(type, {tiling.rows, dim});
  }
  ESTOC_HOST_DEVICE constexpr SharedTile key_tile() const {
    return shared_tile(type, {tiling.keys, dim});
  }
  ESTOC_HOST_DEVICE constexpr SharedTile value_tile() const {
    return shared_tile(type, {tiling.keys, value_dim});
  }
};

/// Shared memory holds the stages of queries, of keys and of values, and then the barriers.
struct Resources {
  static constexpr int barrier_bytes = 512;  ///< With the notes of works.

  int threads = 0;
  int blocks_per_sm = 1;
  int registers = 255;         ///< Of a thread that multiplies.
  int producer_registers = 0;  ///< Zero if the producers hand none on.
  int spare_registers = 0;     ///< What the fragments leave.
  bool holds_queries = false;  ///< In registers, so that each step reads less shared memory.
  int query_stages = 1;
  int key_stages = 2;
  int value_stages = 2;
  int shared_bytes = 0;

  ESTOC_HOST_DEVICE constexpr explicit Resources(const Config& config) {
    const Tiling& tiling = config.tiling;
    const bool moves_registers = tiling.wgmma && tiling.warps > 4;
    threads = 32 * tiling.warps + (moves_registers ? 128 : tiling.wgmma ? 64 : 0);
    if (moves_registers) {
      const int launched = sm_registers / threads / 8 * 8;
      producer_registers = tiling.warps > 8 ? 32 : tiling.cluster > 1 ? 40 : 24;
      registers = (launched * threads - 128 * producer_registers) / (threads - 128) / 8 * 8;
    }

    // With short steps, one warpgroup cannot keep up with memory, so two blocks share the work.
    if (tiling.wgmma && !moves_registers &&
        tiling.keys * (config.dim + config.value_dim) <= 64 * 128) {
      blocks_per_sm = 2;
      registers = sm_registers / (2 * threads) / 8 * 8;
    }

    // Sums and scores are floats. Weights have 16 bits, and so have queries.
    const int slabs = tiling.rows / (16 * tiling.warps);
    spare_registers = registers - slabs * (config.value_dim / 2 + tiling.keys * 3 / 4) -
                      (tiling.wgmma ? 0 : 24 + 8 * slabs);
    holds_queries = spare_registers - slabs * config.dim / 4 >= 40;

    const int query_bytes = config.query_tile().bytes();
    const int key_bytes = config.key_tile().bytes();
    const int value_bytes = config.value_tile().bytes();
    const int room = sm_shared_bytes(config.architecture) / blocks_per_sm;
    shared_bytes = query_bytes + 2 * (key_bytes + value_bytes) + (tiling.wgmma ? barrier_bytes : 0);
    if (!tiling.wgmma) {
      blocks_per_sm =
          greater(lesser(room / (shared_bytes + reserved_shared_bytes), 8 / tiling.warps), 1);
      return;
    }
    const auto add = [&](int& stages, int bytes) {
      if (shared_bytes + bytes + reserved_shared_bytes > room) return;
      ++stages;
      shared_bytes += bytes;
    };
    if (!holds_queries) add(query_stages, query_bytes);
    for (int round = 0; round < (moves_registers ? 2 : 4); ++round) {
      add(value_stages, value_bytes);
      add(key_stages, key_bytes);
    }
  }
};

/// The first rule that a configuration breaks.
template <int Broken = 0>
ESTOC_HOST_DEVICE constexpr Verdict verdict(const Config& config) {
  const auto [wgmma, rows, keys, warps, cluster] = config.tiling;
  ESTOC_REFUSE_IF(wgmma && config.architecture != hopper, "Only Hopper has wgmma.");
  ESTOC_REFUSE_IF(warps < 1 || rows < 16 || rows % (16 * warps) != 0 || keys < 16 || keys % 16 != 0,
                  "Each warp takes a multiple of 16 rows, past a multiple of 16 keys.");
  ESTOC_REFUSE_IF(wgmma && (rows != 16 * warps || warps % 4 != 0 || warps > 12 || keys > 256),
                  "With wgmma, 1 to 3 warpgroups take 64 rows each, past at most 256 keys.");
  ESTOC_REFUSE_IF(cluster != 1 && (cluster != 2 || !wgmma || config.causal),
                  "A cluster is two blocks with wgmma, which see the same keys: it is not causal.");
  ESTOC_REFUSE_IF(config.output == Output::parts && config.out_type != DataType::f32,
                  "Parts are float32.");
  const Resources needs(config);
  ESTOC_REFUSE_IF(needs.spare_registers < 32, "Heads of this size do not fit in its registers.");
  ESTOC_REFUSE_IF(needs.shared_bytes + reserved_shared_bytes > sm_shared_bytes(config.architecture),
                  "Heads of this size do not fit in its shared memory.");
  return {};
}

/// Fails the build with the sentence of the rule that is broken.
template <Config config>
inline constexpr bool accepted = verdict<verdict(config).rule>(config).rule == 0;

}  // namespace estoc::attend
