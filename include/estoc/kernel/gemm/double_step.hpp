// The Step for doubles and complex128, on their tensor cores.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/isa/mma.hpp"
#include "estoc/kernel/gemm/sums.hpp"

namespace estoc {

/// A product takes a whole line of K at once, and a complex line counts as twice as many doubles.
/// As in `MmaStep`, each slab is read while the one before it multiplies, even across the barrier.
template <GemmConfig config>
class DoubleStep {
  static constexpr GemmResources needs{config};
  static constexpr int parts = is_complex(config.a.type) ? 2 : 1;
  static constexpr int line = lesser(config.tile.k * parts, full_line_bytes / 8);
  static constexpr int each = line / 4;

 public:
  using Sums = GemmSums<config>;
  static constexpr int slices = config.tile.k * parts / line * Sums::slabs;

  /// For each of the `slices` it calls `beside<slice>()`.
  template <int Slice = 0, class Beside>
  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, const Beside& beside) {
    constexpr int slab = Slice % Sums::slabs;
    constexpr int k = Slice / Sums::slabs * line / parts;
    const Place own = Sums::origin(threadIdx.x / 32 * 32);
    double next[2 * each];
    read<needs.a, 2>(next, stage, own[0], slab * Sums::slab_pitch, k);
    read<needs.a, 2>(next + 1, stage, own[0], slab * Sums::slab_pitch + 8, k);
    multiply(sums, (slab + Sums::slabs - 1) % Sums::slabs, [&](int patch) {
      if (slab == 0) read<needs.b, 1>(b_[patch], stage + needs.a_bytes, own[1], 8 * patch, k);
    });
    beside.template operator()<Slice>();
    ESTOC_UNROLL
    for (int index = 0; index < 2 * each; ++index) a_[index] = next[index];
    if constexpr (Slice + 1 < slices) start<Slice + 1>(sums, stage, beside);
  }

  ESTOC_DEVICE void finish(Sums& sums) const {
    multiply(sums, Sums::slabs - 1, [](int /*patch*/) {});
  }

 private:
  /// In the instruction's own order of K, threads would meet in banks at every load. Any order will
  /// do that A and B share, and this one suits both layouts. Neighbours make one complex number.
  ESTOC_DEVICE static int own_k(int index) {
    const int quad = int(threadIdx.x % 4);
    return (line < 16 ? 2 * quad + quad % 2 : quad % 2 * 3 + quad / 2 * 12) ^
           (index % 2 + index / 2 * 4);
  }

  /// This thread's doubles of a line of K, in one of the eight rows from `warp_row + row` on.
  /// Offsets in the swizzle's pattern combine by XOR.
  template <SharedTile tile, int Spacing>
  ESTOC_DEVICE static void read(double* to, uint32_t address, int warp_row, int row, int k) {
    constexpr uint32_t swizzled = tile.line_bytes - 16;
    constexpr SharedTile place = tile;
    const uint32_t rest = place.offset(Place{row, k});
    ESTOC_UNROLL
    for (int index = 0; index < each; ++index) {
      const Place at{warp_row + int(threadIdx.x % 32 / 4), own_k(index) / parts};
      const uint32_t own = place.offset(at) + own_k(index) % parts * 8;
      to[index * Spacing] =
          isa::shared_at<double>(address + (own ^ (rest & swizzled)) + (rest & ~swizzled));
    }
  }

  /// Adds what is in registers to a slab, and calls `after(patch)` once each patch's B is free.
  ESTOC_DEVICE void multiply(Sums& sums, int slab, const auto& after) const {
    double for_real[2 * each];
    double for_imag[2 * each];
    ESTOC_UNROLL
    for (int index = 0; index < 2 * each; ++index) {
      const bool meets_imag = own_k(index / 2) % 2 != 0;
      for_real[index] =
          negated(a_[index], meets_imag && config.conjugates_a == config.conjugates_b);
      for_imag[index] =
          negated(a_[index ^ 2], meets_imag ? config.conjugates_b : config.conjugates_a);
    }
    ESTOC_UNROLL
    for (int patch = 0; patch < Sums::slab_patches; ++patch) {
      auto* own = &sums[4 * (slab * Sums::slab_patches + patch)];
      if constexpr (parts == 1) {
        isa::mma<line>(own, a_, b_[patch]);
      } else {
        double real[] = {own[0].real, own[1].real, own[2].real, own[3].real};
        double imag[] = {own[0].imag, own[1].imag, own[2].imag, own[3].imag};
        isa::mma<line>(real, for_real, b_[patch]);
        isa::mma<line>(imag, for_imag, b_[patch]);
        ESTOC_UNROLL
        for (int index = 0; index < 4; ++index) own[index] = {real[index], imag[index]};
      }
      after(patch);
    }
  }

  ESTOC_DEVICE static double negated(double value, bool wanted) {
    return bits_as<double>(bits_as<uint64_t>(value) ^ uint64_t{wanted} << 63);
  }

  double a_[2 * each] = {};
  double b_[Sums::slab_patches][each] = {};
};

}  // namespace estoc
