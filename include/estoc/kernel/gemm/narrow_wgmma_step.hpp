// Hopper's Step for narrow formats. A comes from shared memory, or if it is packed, from registers.
#pragma once

#include "estoc/kernel/gemm/narrow_stage.hpp"
#include "estoc/kernel/gemm/part_defaults.hpp"
#include "estoc/tile/wgmma.hpp"

namespace estoc {

/// Without promotion, a stage is a few pieces of K, and each is decoded while those before it
/// multiply. With it, a consumer waits for each run's product and adds it to the sums, while the
/// other consumer keeps the tensor cores busy.
template <GemmConfig config>
class NarrowWgmmaStep : public StepDefaults {
  static constexpr GemmResources needs{config};
  static constexpr Packing format = config.packing;
  static constexpr int slice_k = (format.sparse() ? 512 : 256) / bits_of(config.a.type);
  static constexpr int piece_k = needs.piece_k;
  static constexpr int slices = piece_k / slice_k;
  static constexpr int slabs = GemmSums<config>::slabs;
  static constexpr bool decodes = decodes_a(config);
  /// What is read from a stage at once, and how often.
  static constexpr int load_k = decodes ? Packing::unit_k : piece_k;
  static constexpr int loads = config.tile.k / load_k * slabs;
  /// The pieces that still multiply while the next is made. Each holds registers.
  static constexpr int pending =
      decodes && slices == 1 &&
              needs.consumer_registers - needs.sum_registers > 32 + needs.step_registers
          ? 2
          : 1;
  /// The patches that are promoted together, and such runs in a step.
  static constexpr int patches = greater(needs.promoted_columns / 8, 1);
  static constexpr int across = GemmSums<config>::slab_patches / patches;
  static constexpr int runs = loads * across;
  using Stage = NarrowStage<config>;
  using Weights = Vector<float, 4>[patches];

  class SharedPiece {
   public:
    ESTOC_DEVICE SharedPiece(uint32_t slab, int first_k)
        : descriptor_(wgmma_descriptor<needs.a>(slab)), first_k_(first_k) {}

    ESTOC_DEVICE uint64_t operand(int slice) const {
      constexpr SharedTile tile = needs.a;
      return descriptor_ + tile.offset(Place{0, first_k_ + slice * slice_k}) / 16;
    }

   private:
    uint64_t descriptor_;
    int first_k_;
  };

 public:
  using Sums = GemmSums<config>;
  /// Whether a step is `proceed`, whose last run multiplies on into the next step. That hides
  /// the wait for a stage, but holds the stage longer, and all of a step's scales in registers.
  static constexpr bool lags =
      config.promotion > 0 && !has_packed_a(config) && k_teams(config) == 1 && slabs == 1 &&
      (runs > 1 || config.tile.n <= 96) && needs.scaled_runs <= 1 &&
      (config.b.scale_lines == 0 || 8 * config.b.scale_lines >= config.tile.n);
  static constexpr int in_flight = config.promotion > 0 && !lags ? 0 : 1;

  ESTOC_DEVICE explicit NarrowWgmmaStep(uint32_t share) : share_(share) {}

  ESTOC_DEVICE void begin(Sums& sums) {
    if constexpr (config.promotion > 0) {
      sums = {};
      memset(partial_, 0, sizeof(partial_));
      ESTOC_UNROLL
      for (auto& weights : weights_) weights = {1, 1, 1, 1};
    }
  }

  /// A tile's first step begins by promoting zeros. Each calls `release` once the stage before is
  /// free.
  ESTOC_DEVICE void proceed(Sums& sums, uint32_t stage, const auto& release) {
    Weights all[runs];
    ESTOC_UNROLL
    for (int run = 0; run < runs; ++run) weigh(all[run], stage, run);
    ESTOC_UNROLL
    for (int run = 0; run < runs; ++run) {
      isa::wgmma_wait<0>();
      if (run == 0) {
        settle(sums);
        release();
      }
      promote(sums, stage, (run + runs - 1) % runs);
      start_run(read(stage, 0, k_of(run)), stage, run);
      ESTOC_UNROLL
      for (int patch = 0; patch < patches; ++patch) weights_[patch] = all[run][patch];
    }
  }

  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, bool first) {
    if constexpr (config.promotion > 0) {
      ESTOC_UNROLL
      for (int first_run = 0; first_run < runs; first_run += across) {
        const auto piece = read(stage, first_run / across % slabs, k_of(first_run));
        ESTOC_UNROLL
        for (int run = first_run; run < first_run + across; ++run) {
          start_run(piece, stage, run);
          if constexpr (!Stage::scales_each_column) weigh(weights_, stage, run);
          isa::wgmma_wait<0>();
          promote(sums, stage, run);
        }
      }
    } else {
      auto next = read(stage, 0, 0);
      ESTOC_UNROLL
      for (int index = 0; index < loads; ++index) {
        const auto loaded = next;
        const int k = index / slabs * load_k;
        const auto read_next = [&] {
          if (index + 1 < loads)
            next = read(stage, (index + 1) % slabs, (index + 1) / slabs * load_k);
        };
        ESTOC_UNROLL
        for (int own = 0; own < load_k; own += piece_k) {
          if (own + piece_k == load_k && decodes) read_next();
          multiply<config.tile.n>(totals_.patch(sums, index % slabs * Sums::slab_patches), loaded,
                                  own / slice_k, stage, k + own, 0, !first || k + own > 0);
          if constexpr (has_packed_a(config)) isa::wgmma_wait<pending>();
        }
        if (!decodes) read_next();
      }
    }
  }

  ESTOC_DEVICE void settle(Sums& /*sums*/) const {
    if constexpr (config.promotion == 0 && !has_packed_a(config)) isa::wgmma_wait<slabs>();
    if constexpr (has_block_scales(config)) __syncwarp();  // One lane frees the stage for all.
  }

  ESTOC_DEVICE void finish(Sums& sums) {
    if constexpr (in_flight > 0) isa::wgmma_wait<0>();
    if constexpr (lags) promote(sums, 0, runs - 1);
    if constexpr (config.promotion == 0) totals_.finish(sums);
    if constexpr (lags) settle(sums);
  }

 private:
  ESTOC_DEVICE auto read(uint32_t stage, int slab, int k) const {
    if constexpr (format.sparse()) {
      return SparsePiece<format, load_k>(Stage(stage).panel(slab), k);
    } else if constexpr (has_packed_a(config)) {
      return CodedPiece<format, config.a.type, load_k>(Stage(stage).panel(slab), k);
    } else {
      return SharedPiece(stage + (share_ * slabs + slab) * 64 * full_line_bytes, k);
    }
  }

  /// Starts the product of a piece with `Width` of B's lines, as one group.
  template <int Width, class Sum, class Piece>
  ESTOC_DEVICE static void multiply(Sum* to, const Piece& piece, int first_slice, uint32_t stage,
                                    int k, int line, bool add) {
    constexpr SharedTile b = needs.b;
    const uint64_t descriptor = wgmma_descriptor<needs.b>(stage + needs.a_bytes);
    decltype(piece.operand(0)) operands[slices];
    ESTOC_UNROLL
    for (int slice = 0; slice < slices; ++slice) {
      operands[slice] = piece.operand(first_slice + slice);
      if constexpr (has_packed_a(config)) isa::pin(operands[slice]);
    }
    isa::wgmma_fence();
    ESTOC_UNROLL
    for (int slice = 0; slice < slices; ++slice) {
      isa::wgmma<Width, config.a.type, config.b.type, false, !config.b.k_major>(
          to, operands[slice], descriptor + b.offset(Place{line, k + slice * slice_k}) / 16,
          add || slice > 0);
    }
    isa::wgmma_commit();
  }

  ESTOC_DEVICE static constexpr int k_of(int run) { return run / across / slabs * piece_k; }

  ESTOC_DEVICE void start_run(const auto& piece, uint32_t stage, int run) {
    multiply<8 * patches>(partial_, piece, 0, stage, k_of(run), run % across * 8 * patches, false);
  }

  ESTOC_DEVICE static void weigh(Weights& weights, uint32_t stage, int run) {
    ESTOC_UNROLL
    for (int patch = 0; patch < patches; ++patch) {
      weights[patch] =
          Stage(stage).weights(k_of(run), run / across % slabs, run % across * patches + patch);
    }
  }

  /// The tensor cores must have finished. Scales for each column are too many to read before that.
  ESTOC_DEVICE void promote(Sums& sums, uint32_t stage, int run) {
    ESTOC_UNROLL
    for (auto& value : partial_) isa::pin(value);
    if constexpr (Stage::scales_each_column && !lags) weigh(weights_, stage, run);
    ESTOC_UNROLL
    for (int patch = 0; patch < patches; ++patch) {
      Stage::promote(&sums[4 * (run % (across * slabs) * patches + patch)], &partial_[4 * patch],
                     weights_[patch]);
    }
  }

  uint32_t share_;
  isa::SumOf<config.a.type> partial_[4 * patches];
  Weights weights_;
  TileTotals<config> totals_;
};

template <GemmConfig config>
  requires(NarrowWgmmaStep<config>::lags)
ESTOC_DEVICE void take_stage(NarrowWgmmaStep<config>& step, auto& sums, auto& ring, int taken) {
  step.proceed(sums, ring.take(), [&] { ring.template release_if<1>(taken > 0); });
}

}  // namespace estoc
