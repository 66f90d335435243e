// Hopper's Step for float32 and complex64 operands that `spread` has split into parts of 16 bits.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/part_defaults.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/tile/wgmma.hpp"

namespace estoc {

/// Each panel of a tile holds one part, the greatest first. A complex line has its real halves and
/// then its imaginary ones. Tensor cores truncate as they add, so they sum only one step, from its
/// least products up, and that is then added to the sums.
///
/// An element that three parts cannot stand for has NaN as its last, and its own bits in the other
/// two. That NaN reaches a warp's products, and the warp then takes the step again in fp32.
template <GemmConfig config>
class PartsStep : public StepDefaults {
  static constexpr GemmResources needs{config};
  static constexpr bool complex = is_complex(config.d.type);
  static constexpr int line = 64;

 public:
  using Sums = GemmSums<config>;

  ESTOC_DEVICE explicit PartsStep(uint32_t share) : share_(share) {}

  ESTOC_DEVICE void begin(Sums& sums) const { sums = {}; }

  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, bool /*first*/) const {
    ESTOC_UNROLL
    for (int slab = 0; slab < Sums::slabs; ++slab) {
      add<false>(&sums[slab * size], stage, slab);
      if constexpr (complex) add<true>(&sums[slab * size], stage, slab);
    }
  }

  ESTOC_DEVICE void settle(Sums& /*sums*/) const { __syncwarp(); }
  ESTOC_DEVICE void finish(Sums& /*sums*/) const {}

 private:
  static constexpr int size = config.tile.n / 2;

  template <bool Imaginary>
  ESTOC_DEVICE void add(auto* sums, uint32_t stage, int slab) const {
    const uint32_t a = stage + (share_ * Sums::slabs + slab) * 64 * full_line_bytes;
    const uint32_t b = stage + needs.a_bytes;
    float partial[size];
    multiply<Imaginary>(partial, a, b);
    if constexpr (config.parts == 3) {
      // A marked element spoils a whole row or column.
      float probe = partial[2];
      ESTOC_UNROLL
      for (int index = 0; index < size; index += 4) probe += partial[index] + partial[index + 1];
      if (__any_sync(~0U, probe != probe)) multiply_in_fp32<Imaginary>(partial, a, b);
    }
    ESTOC_UNROLL
    for (int index = 0; index < size; ++index) {
      if constexpr (complex) {
        (Imaginary ? sums[index].imag : sums[index].real) += partial[index];
      } else {
        sums[index] += partial[index];
      }
    }
  }

  template <bool Imaginary>
  ESTOC_DEVICE static void multiply(float (&partial)[size], uint32_t a, uint32_t b) {
    constexpr SharedTile a_tile = needs.a;
    constexpr SharedTile b_tile = needs.b;
    const uint64_t a_descriptor = wgmma_descriptor<needs.a>(a);
    const uint64_t b_descriptor = wgmma_descriptor<needs.b>(b);
    bool started = false;
    isa::wgmma_fence();
    ESTOC_UNROLL
    for (int order = config.parts - 1; order >= 0; --order) {
      ESTOC_UNROLL
      for (int index = 0; index < 4 * (order + 1); ++index, started = true) {
        const int part = index / 4;
        const int k = index % 4 * 16;
        const uint64_t left = a_descriptor + a_tile.offset(Place{0, part * line + k}) / 16;
        const uint64_t right =
            b_descriptor +
            b_tile.offset(Place{0, (order - part) * line + partner<Imaginary>(k)}) / 16;
        if (subtracts<Imaginary>(k)) {
          isa::wgmma<config.tile.n, config.a.type, config.b.type, false, false, true>(
              partial, left, right, started);
        } else {
          isa::wgmma<config.tile.n, config.a.type, config.b.type, false, false>(partial, left,
                                                                                right, started);
        }
      }
    }
    isa::wgmma_commit();
    isa::wgmma_wait<0>();
    ESTOC_UNROLL
    for (float& value : partial) isa::pin(value);
  }

  template <bool Imaginary>
  ESTOC_DEVICE static void multiply_in_fp32(float (&partial)[size], uint32_t a, uint32_t b) {
    const uint32_t row = threadIdx.x % 128 / 32 * 16 + isa::lane() / 4;
    ESTOC_UNROLL
    for (float& value : partial) value = 0;
    ESTOC_NO_UNROLL
    for (uint32_t k = 0; k < line; ++k) {
      const float sign = subtracts<Imaginary>(k) ? -1 : 1;
      const float upper = sign * restored<needs.a>(a, row, k);
      const float lower = sign * restored<needs.a>(a + 8 * full_line_bytes, row, k);
      ESTOC_UNROLL
      for (int index = 0; index < size / 2; ++index) {
        const float right =
            restored<needs.b>(b + index / 2 * 8 * full_line_bytes, isa::lane() % 4 * 2 + index % 2,
                              partner<Imaginary>(k));
        partial[index / 2 * 4 + index % 2] += upper * right;
        partial[index / 2 * 4 + index % 2 + 2] += lower * right;
      }
    }
    isa::fence_async_proxy();  // As in `Ring::release_after_loads`.
  }

  template <SharedTile tile>
  ESTOC_DEVICE static float restored(uint32_t address, uint32_t row, uint32_t k) {
    constexpr SharedTile place = tile;
    const auto part = [&](int index) {
      return uint32_t{isa::shared_at<uint16_t>(address + place.offset(row, k % line) +
                                               index * place.panel_bytes())};
    };
    const auto value = [&](int index) { return bits_as<float>(part(index) << 16); };
    return value(2) != value(2) ? bits_as<float>(part(0) << 16 | part(1))
                                : value(2) + value(1) + value(0);
  }

  /// The position in B's line that meets one in A's.
  template <bool Imaginary>
  ESTOC_DEVICE static constexpr int partner(int k) {
    return Imaginary ? k ^ line / 2 : k;
  }

  /// Two imaginary halves change the sign, and so does each that is conjugated.
  template <bool Imaginary>
  ESTOC_DEVICE static constexpr bool subtracts(int k) {
    const bool of_a = complex && k >= line / 2;
    const bool of_b = complex && partner<Imaginary>(k) >= line / 2;
    return (of_a && of_b) != ((of_a && config.conjugates_a) != (of_b && config.conjugates_b));
  }

  uint32_t share_;
};

}  // namespace estoc
