// The Step that multiplies from registers: by `mma.sync`, or for float32 and complex64 by FMA.
#pragma once

#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/tile/mma.hpp"
#include "estoc/tile/regular_iterator.hpp"

namespace estoc {

// A kernel of complex numbers includes `wide.hpp` too.
template <class Real, bool ConjugateA, bool ConjugateB>
struct ComplexAtom;

/// A stage is a few slices of K. Each is read while the one before it multiplies, so a stage's last
/// slice waits in registers, and keeps the tensor cores busy just after the loop's barrier.
template <GemmConfig config>
class MmaStep {
  static constexpr GemmResources needs{config};
  static constexpr uint32_t a_bytes = needs.a.bytes();
  static constexpr GemmConfig shown = result_config(config);
  static constexpr int factors = config.paired ? 2 : 1;
  static constexpr SharedTile b_tile = GemmResources(shown).b;
  using T = TypeOf<config.a.type>;
  static constexpr bool by_fma = is_same<T, float> || config.a.type == DataType::c64;
  using RealAtom = Either<by_fma, FmaAtom<float>, MmaAtom<T>>;
  using Atom = Either<is_complex(config.a.type),
                      ComplexAtom<RealAtom, config.conjugates_a, config.conjugates_b>, RealAtom>;
  static constexpr int slice_k = by_fma ? 16 / sizeof(T) : Atom::a_map.shape[1];
  using Product = TiledMma<Atom, ProductShape{config.tile.m, config.tile.n, slice_k},
                           config.warps.m, config.warps.n>;
  using OneB = typename TiledMma<Atom, ProductShape{config.tile.m, shown.tile.n, slice_k},
                                 config.warps.m, config.warps.n>::B;

 public:
  using Sums = GemmSums<config>;
  static constexpr int slices = by_fma ? 1 : config.tile.k / slice_k;

  /// One is made for each tile, whose sums start as zeros. For each of the `slices` it calls
  /// `beside<slice>()`.
  template <int Slice = 0, class Beside>
  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, const Beside& beside) {
    if constexpr (by_fma) {
      // Unrolled, these would outgrow the instruction cache, and take ten seconds to compile.
      beside.template operator()<0>();
#pragma unroll 2
      for (int slice = 0; slice < config.tile.k / slice_k; ++slice) read(stage, slice).add_to(sums);
    } else {
      const Operands next = read(stage, Slice);
      waiting_.add_to(sums);
      beside.template operator()<Slice>();
      waiting_ = next;
      if constexpr (Slice + 1 < slices) start<Slice + 1>(sums, stage, beside);
    }
  }

  ESTOC_DEVICE void finish(Sums& sums) const {
    if constexpr (!by_fma) waiting_.add_to(sums);
  }

 private:
  struct Operands {
    typename Product::A a;
    typename Product::B b;

    ESTOC_DEVICE void add_to(Sums& sums) const { Product::multiply(sums, a, b); }
  };

  ESTOC_DEVICE static Operands read(uint32_t stage, int slice) {
    Operands all;
    all.a = RegularTileIterator<T, Product::A::map, needs.a>(stage, {0, slice}).load();
    // With two B operands, a warp's columns are its share of one, and then of the other.
    ESTOC_UNROLL
    for (int factor = 0; factor < factors; ++factor) {
      constexpr uint32_t b_bytes = b_tile.bytes();
      constexpr int each = OneB::size / Product::slices;
      const OneB one = RegularTileIterator<T, OneB::map, b_tile.transposed()>(
                           stage + a_bytes + factor * b_bytes, {slice, 0})
                           .load();
      ESTOC_UNROLL
      for (int atom = 0; atom < Product::slices; ++atom) {
        memcpy(static_cast<void*>(&all.b[(atom * factors + factor) * each]), &one[atom * each],
               each * sizeof(T));
      }
    }
    return all;
  }

  Operands waiting_{};
};

}  // namespace estoc
