// The Step of the loop of all threads for narrow formats. What `mma.sync` cannot take as it is, it
// converts in registers: packed weights, sparse matrices, and fp8 before compute capability 8.9.
#pragma once

#include "estoc/kernel/gemm/narrow_stage.hpp"
#include "estoc/tile/mma.hpp"
#include "estoc/tile/regular_iterator.hpp"

namespace estoc {

/// Two of a word's fp8 elements as float16, exactly: the lower two, or the upper.
template <DataType Type>
ESTOC_DEVICE uint32_t widened_pair(uint32_t word, bool upper) {
  const uint32_t high = __byte_perm(word, 0, upper ? 0x3424 : 0x1404);
  if constexpr (Type == DataType::e5m2) return high;
  const uint32_t size = high >> 1 & 0x3f803f80;
  const uint32_t nan = (size + 0x00800080) & 0x40004000;
  using Pair = Vector<f16, 2>;
  return bits_as<uint32_t>(bits_as<Pair>((high & 0x80008000) | size | nan) *
                           bits_as<Pair>(0x5c005c00U));
}

template <GemmConfig config>
class NarrowMmaStep {
  static constexpr GemmResources needs{config};
  static constexpr GemmConfig shown = result_config(config);
  static constexpr Packing format = config.packing;
  static constexpr SharedTile b_tile = GemmResources(shown).b;
  static constexpr int slice_k = 256 / bits_of(config.a.type);
  static constexpr bool widens =
      bits_of(config.a.type) == 8 && !sums_integers(config) && compiled_architecture < 89;
  using Stage = NarrowStage<config>;
  using Element = Either<bits_of(config.a.type) == 8, uint8_t, TypeOf<config.a.type>>;
  using Product = TiledMma<MmaAtom<Element>, ProductShape{config.tile.m, shown.tile.n, slice_k},
                           config.warps.m, config.warps.n>;

 public:
  using Sums = GemmSums<config>;
  static constexpr int pieces = config.tile.k / slice_k;
  static constexpr int slices = config.promotion > 0 ? 1 : pieces;

  /// As `MmaStep::start`.
  template <int Piece = 0, class Beside>
  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, const Beside& beside) {
    if constexpr (config.promotion > 0) {
      // Unrolled, ptxas starts later pieces early, and spills their partial sums.
      beside.template operator()<0>();
      ESTOC_NO_UNROLL
      for (int piece = 0; piece < pieces; ++piece) add_piece(sums, stage, piece);
    } else {
      add_piece(sums, stage, Piece);
      beside.template operator()<Piece>();
      if constexpr (Piece + 1 < slices) start<Piece + 1>(sums, stage, beside);
    }
  }

  ESTOC_DEVICE void finish(Sums& sums) { totals_.finish(sums); }

 private:
  struct Operands {
    Vector<uint32_t, 4> a[Sums::slabs];
    Vector<uint32_t, 2> b[Sums::slab_patches];

    ESTOC_DEVICE void read(uint32_t stage, int slice) {
      ESTOC_UNROLL
      for (int slab = 0; slab < Sums::slabs && has_packed_a(config); ++slab) {
        if constexpr (format.sparse()) {
          a[slab] = expanded_slice<format>(Stage(stage).panel(slab), slice * slice_k);
        } else if constexpr (has_packed_a(config)) {
          a[slab] =
              CodedPiece<format, config.a.type, slice_k>(Stage(stage).panel(slab), slice * slice_k)
                  .operand(0);
        }
      }
      if constexpr (!has_packed_a(config)) {
        const auto all =
            RegularTileIterator<Element, Product::A::map, needs.a>(stage, {0, slice}).load();
        memcpy(a, &all, sizeof(all));
      }
      ESTOC_UNROLL
      for (int first = 0; first < Sums::slab_patches; first += Product::patches) {
        constexpr uint32_t b_bytes = b_tile.bytes();
        const auto one = RegularTileIterator<Element, Product::B::map, b_tile.transposed()>(
                             stage + needs.a_bytes + first / Product::patches * b_bytes, {slice, 0})
                             .load();
        memcpy(&b[first], &one, sizeof(one));
      }
    }
  };

  ESTOC_DEVICE void add_piece(Sums& sums, uint32_t stage, int piece) {
    Operands operands;
    operands.read(stage, piece);
    ESTOC_UNROLL
    for (int index = 0; index < Sums::patches; ++index) {
      const int slab = index / Sums::slab_patches;
      const int patch = index % Sums::slab_patches;
      if constexpr (config.promotion > 0) {
        isa::SumOf<config.a.type> partial[4] = {};
        multiply(partial, operands.a[slab], operands.b[patch]);
        Stage::promote(&sums[4 * index], partial,
                       Stage(stage).weights(piece * slice_k, slab, patch));
      } else {
        multiply(totals_.patch(sums, index), operands.a[slab], operands.b[patch]);
      }
    }
  }

  template <class Sum>
  ESTOC_DEVICE static void multiply(Sum* to, Vector<uint32_t, 4> a, Vector<uint32_t, 2> b) {
    if constexpr (widens) {
      // A and B take their elements of K in the same order, which is all that matters.
      constexpr auto of_a = widened_pair<config.a.type>;
      constexpr auto of_b = widened_pair<config.b.type>;
      ESTOC_UNROLL
      for (int half = 0; half < 2; ++half) {
        const uint32_t upper = a[2 * half];
        const uint32_t lower = a[2 * half + 1];
        isa::mma<DataType::f16, DataType::f16>(
            to, {of_a(upper, false), of_a(lower, false), of_a(upper, true), of_a(lower, true)},
            {of_b(b[half], false), of_b(b[half], true)});
      }
    } else {
      isa::mma<config.a.type, config.b.type>(to, a, b);
    }
  }

  TileTotals<config> totals_;
};

}  // namespace estoc
