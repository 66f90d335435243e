// Hopper's Step for narrow formats. A comes from shared memory, or if it is packed, from registers.
#pragma once

#include "estoc/kernel/gemm/narrow_stage.hpp"
#include "estoc/tile/wgmma.hpp"

namespace estoc {

/// Without promotion, a stage is a few pieces of K, and each is decoded while the one before it
/// multiplies. With it, a consumer waits for each product and adds it to the sums, while the other
/// consumer keeps the tensor cores busy.
template <GemmConfig config>
class NarrowWgmmaStep {
  static constexpr GemmResources needs{config};
  static constexpr Packing format = config.packing;
  static constexpr int slice_k = (format.sparse() ? 512 : 256) / bits_of(config.a.type);
  static constexpr int piece_k = needs.piece_k;
  static constexpr int slices = piece_k / slice_k;
  static constexpr int slabs = GemmSums<config>::slabs;
  using Stage = NarrowStage<config>;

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
  static constexpr int in_flight = config.promotion > 0 ? 0 : 1;

  ESTOC_DEVICE explicit NarrowWgmmaStep(uint32_t share) : share_(share) {}

  ESTOC_DEVICE void begin(Sums& sums) const {
    if constexpr (config.promotion > 0) sums = {};
  }

  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, bool first) {
    if constexpr (config.promotion > 0) {
      ESTOC_UNROLL
      for (int index = 0; index < config.tile.k / piece_k * slabs; ++index) {
        promote_run(sums, stage, index % slabs, index / slabs * piece_k);
      }
    } else {
      auto next = read(stage, 0, 0);
      ESTOC_UNROLL
      for (int index = 0; index < config.tile.k / piece_k * slabs; ++index) {
        const auto piece = next;
        const int k = index / slabs * piece_k;
        const int next_k = (index + 1) / slabs * piece_k;
        if (next_k < config.tile.k && !format.sparse())
          next = read(stage, (index + 1) % slabs, next_k);
        multiply<config.tile.n>(totals_.patch(sums, index % slabs * Sums::slab_patches), piece,
                                stage, k, 0, !first || k > 0);
        if (next_k == config.tile.k) break;
        if constexpr (has_packed_a(config)) isa::wgmma_wait<1>();
        if constexpr (format.sparse()) next = read(stage, (index + 1) % slabs, next_k);
      }
    }
  }

  ESTOC_DEVICE void settle(Sums& /*sums*/) const {
    if constexpr (in_flight > 0) isa::wgmma_wait<has_packed_a(config) ? 1 : slabs>();
    if constexpr (has_block_scales(config)) __syncwarp();  // One lane frees the stage for all.
  }

  ESTOC_DEVICE void finish(Sums& sums) {
    if constexpr (in_flight > 0) {
      isa::wgmma_wait<0>();
      totals_.finish(sums);
    }
  }

 private:
  ESTOC_DEVICE auto read(uint32_t stage, int slab, int k) const {
    if constexpr (format.sparse()) {
      return SparsePiece<format, piece_k>(Stage(stage).panel(slab), k);
    } else if constexpr (has_packed_a(config)) {
      return CodedPiece<format, config.a.type, piece_k>(Stage(stage).panel(slab), k);
    } else {
      return SharedPiece(stage + (share_ * slabs + slab) * 64 * full_line_bytes, k);
    }
  }

  /// Starts the product of a piece with `Width` of B's lines, as one group.
  template <int Width, class Sum, class Piece>
  ESTOC_DEVICE static void multiply(Sum* to, const Piece& piece, uint32_t stage, int k, int line,
                                    bool add) {
    constexpr SharedTile b = needs.b;
    const uint64_t descriptor = wgmma_descriptor<needs.b>(stage + needs.a_bytes);
    decltype(piece.operand(0)) operands[slices];
    ESTOC_UNROLL
    for (int slice = 0; slice < slices; ++slice) {
      operands[slice] = piece.operand(slice);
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

  ESTOC_DEVICE void promote_run(Sums& sums, uint32_t address, int slab, int k) const {
    constexpr int patches = needs.promoted_columns / 8;
    const Stage stage(address);
    const auto piece = read(address, slab, k);
    ESTOC_UNROLL
    for (int first = 0; first < Sums::slab_patches; first += patches) {
      isa::SumOf<config.a.type> partial[4 * patches];
      Vector<float, 4> weights[patches];
      const auto read_weights = [&] {
        ESTOC_UNROLL
        for (int patch = 0; patch < patches; ++patch)
          weights[patch] = stage.weights(k, slab, first + patch);
      };
      multiply<8 * patches>(partial, piece, address, k, 8 * first, false);
      if constexpr (!Stage::scales_each_column) read_weights();
      isa::wgmma_wait<0>();
      ESTOC_UNROLL
      for (auto& value : partial) isa::pin(value);
      if constexpr (Stage::scales_each_column) read_weights();
      ESTOC_UNROLL
      for (int patch = 0; patch < patches; ++patch) {
        Stage::promote(&sums[4 * (slab * Sums::slab_patches + first + patch)], &partial[4 * patch],
                       weights[patch]);
      }
    }
  }

  uint32_t share_;
  TileTotals<config> totals_;
};

}  // namespace estoc
