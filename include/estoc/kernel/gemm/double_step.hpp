// The Step for doubles and complex128, on their tensor cores, under either loop.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/isa/barrier.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/isa/mma.hpp"
#include "estoc/kernel/gemm/part_defaults.hpp"
#include "estoc/kernel/gemm/sums.hpp"

namespace estoc {

/// A product takes a whole line of K at once, and a complex line counts as twice as many doubles.
/// As in `MmaStep`, each slab is read while the one before it multiplies, even across the barrier.
template <GemmConfig config>
class DoubleStep : public StepDefaults {
  static constexpr GemmResources needs{config};
  static constexpr int parts = is_complex(config.a.type) ? 2 : 1;
  static constexpr int line = lesser(config.tile.k * parts, full_line_bytes / 8);
  static constexpr int each = line / 4;

 public:
  using Sums = GemmSums<config>;
  static constexpr int slices = config.tile.k * parts / line * Sums::slabs;

  DoubleStep() = default;

  // Hopper's loop calls these. A stage has been read when `start` returns.
  ESTOC_DEVICE explicit DoubleStep(uint32_t /*share*/) {}
  ESTOC_DEVICE void begin(Sums& sums) {
    sums = {};
    held_ = {};
  }
  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, bool /*first*/) {
    start(sums, stage, [&]<int>() {});
  }
  /// As in `Ring::release_after_loads`.
  ESTOC_DEVICE void settle(Sums& /*sums*/) const {
    isa::fence_async_proxy();
    __syncwarp();
  }

  /// For each of the `slices` it calls `beside<slice>()`.
  template <int Slice = 0, class Beside>
  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, const Beside& beside) {
    constexpr int slab = Slice % Sums::slabs;
    constexpr int k = Slice / Sums::slabs * line / parts;
    double next[2 * each];
    read<needs.a, 2>(next, stage, own_a_, slab * Sums::slab_pitch, k);
    read<needs.a, 2>(next + 1, stage, own_a_, slab * Sums::slab_pitch + 8, k);
    multiply(sums, (slab + Sums::slabs - 1) % Sums::slabs, [&](int patch) {
      if (slab == 0) read<needs.b, 1>(held_.b[patch], stage + needs.a_bytes, own_b_, 8 * patch, k);
    });
    beside.template operator()<Slice>();
    ESTOC_UNROLL
    for (int index = 0; index < 2 * each; ++index) held_.a[index] = next[index];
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
    return (line < 16 ? 2 * quad + quad % 2 : quad % 2 * 3 + quad / 2 * 12) ^ k_apart(index);
  }

  ESTOC_DEVICE static constexpr int k_apart(int index) { return index % 2 + index / 2 * 4; }

  template <SharedTile tile>
  ESTOC_DEVICE static constexpr uint32_t offset(int row, int doubles) {
    constexpr SharedTile place = tile;
    return place.offset(Place{row, doubles / parts}) + doubles % parts * 8;
  }

  /// Of this thread's first double. The shuffle keeps ptxas from working it out again in each step.
  template <SharedTile tile>
  ESTOC_DEVICE static uint32_t own_offset(int axis) {
    const int row = Sums::origin(threadIdx.x / 32 * 32)[axis] + int(threadIdx.x % 32 / 4);
    return __shfl_xor_sync(~0U, offset<tile>(row, own_k(0)), 0);
  }

  /// This thread's doubles of a line of K, in one of the eight rows from the warp's `row` on.
  /// Offsets in the swizzle's pattern combine by XOR.
  template <SharedTile tile, int Spacing>
  ESTOC_DEVICE static void read(double* to, uint32_t address, uint32_t own, int row, int k) {
    constexpr uint32_t swizzled = tile.line_bytes - 16;
    constexpr SharedTile place = tile;
    const uint32_t rest = place.offset(Place{row, k});
    ESTOC_UNROLL
    for (int index = 0; index < each; ++index) {
      const uint32_t flipped = offset<tile>(0, k_apart(index)) ^ (rest & swizzled);
      to[index * Spacing] = isa::shared_at<double>(address + (own ^ flipped) + (rest & ~swizzled));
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
          negated(held_.a[index], meets_imag && config.conjugates_a == config.conjugates_b);
      for_imag[index] =
          negated(held_.a[index ^ 2], meets_imag ? config.conjugates_b : config.conjugates_a);
    }
    ESTOC_UNROLL
    for (int patch = 0; patch < Sums::slab_patches; ++patch) {
      auto* own = &sums[4 * (slab * Sums::slab_patches + patch)];
      if constexpr (parts == 1) {
        isa::mma<line>(own, held_.a, held_.b[patch]);
      } else {
        double real[] = {own[0].real, own[1].real, own[2].real, own[3].real};
        double imag[] = {own[0].imag, own[1].imag, own[2].imag, own[3].imag};
        isa::mma<line>(real, for_real, held_.b[patch]);
        isa::mma<line>(imag, for_imag, held_.b[patch]);
        ESTOC_UNROLL
        for (int index = 0; index < 4; ++index) own[index] = {real[index], imag[index]};
      }
      after(patch);
    }
  }

  ESTOC_DEVICE static double negated(double value, bool wanted) {
    return bits_as<double>(bits_as<uint64_t>(value) ^ uint64_t{wanted} << 63);
  }

  struct {
    double a[2 * each];
    double b[Sums::slab_patches][each];
  } held_{};
  uint32_t own_a_ = own_offset<needs.a>(0);
  uint32_t own_b_ = own_offset<needs.b>(1);
};

}  // namespace estoc
