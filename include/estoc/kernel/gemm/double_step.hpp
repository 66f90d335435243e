// The Step for doubles and complex128, on their tensor cores.
#pragma once

#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/tile/wide_atoms.hpp"

namespace estoc {

/// A product takes a whole line of K at once. With the instruction's own order of K, threads would
/// meet in banks at every load. Any order will do that A and B share, and `own_k` suits both layouts.
template <GemmConfig config>
class DoubleStep {
  static constexpr GemmResources needs{config};
  using T = TypeOf<config.a.type>;
  static constexpr int line_k = lesser<int>(config.tile.k, full_line_bytes / sizeof(T));
  static constexpr int each = line_k / 4;
  using Atom = Either<is_complex(config.a.type),
                      ComplexAtom<DoubleAtom<line_k>, config.conjugates_a, config.conjugates_b>,
                      DoubleAtom<line_k>>;

 public:
  using Sums = GemmSums<config>;
  static constexpr int slices = config.tile.k / line_k * Sums::slabs;

  /// For each of the `slices` it calls `beside<slice>()`.
  template <int Slice = 0, class Beside>
  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, const Beside& beside) {
    constexpr int slab = Slice % Sums::slabs;
    constexpr int k = Slice / Sums::slabs * line_k;
    const Place own = Sums::origin(threadIdx.x / 32 * 32);
    if constexpr (slab == 0) {
      ESTOC_UNROLL
      for (int patch = 0; patch < Sums::slab_patches; ++patch)
        read<needs.b, 1>(b_[patch], stage + needs.a_bytes, own[1], 8 * patch, k);
    }
    T a[2 * each];
    read<needs.a, 2>(a, stage, own[0], slab * Sums::slab_pitch, k);
    read<needs.a, 2>(a + 1, stage, own[0], slab * Sums::slab_pitch + 8, k);
    beside.template operator()<Slice>();
    ESTOC_UNROLL
    for (int patch = 0; patch < Sums::slab_patches; ++patch)
      Atom::multiply(&sums[4 * (slab * Sums::slab_patches + patch)], a, b_[patch]);
    if constexpr (Slice + 1 < slices) start<Slice + 1>(sums, stage, beside);
  }

  ESTOC_DEVICE void finish(Sums& /*sums*/) const {}

 private:
  ESTOC_DEVICE static int own_k(int index) {
    const int quad = int(threadIdx.x % 4);
    if (line_k * sizeof(T) < full_line_bytes) return quad + 4 * index;
    return sizeof(T) == 8 ? (quad % 2 * 3 + quad / 2 * 12) ^ (index % 2 + index / 2 * 4)
                          : (quad % 2 * 2 + quad / 2 * 5) ^ index;
  }

  /// This thread's elements of a line of K, in one of the eight rows from `warp_row + row` on.
  /// Offsets in the swizzle's pattern combine by XOR.
  template <SharedTile tile, int Spacing>
  ESTOC_DEVICE static void read(T* to, uint32_t address, int warp_row, int row, int k) {
    constexpr uint32_t swizzled = tile.line_bytes - 16;
    constexpr SharedTile place = tile;
    const uint32_t rest = place.offset(Place{row, k});
    ESTOC_UNROLL
    for (int index = 0; index < each; ++index) {
      const uint32_t own = place.offset(Place{warp_row + int(threadIdx.x % 32 / 4), own_k(index)});
      to[index * Spacing] =
          isa::shared_at<T>(address + (own ^ (rest & swizzled)) + (rest & ~swizzled));
    }
  }

  T b_[Sums::slab_patches][each];
};

}  // namespace estoc
