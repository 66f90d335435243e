// The Step of a fitted tile, which multiplies only as many columns as the tile has.
#pragma once

#include "estoc/isa/wgmma_any_width.hpp"
#include "estoc/kernel/gemm/wgmma_step.hpp"

namespace estoc {

template <GemmConfig config>
class FittedStep : public WgmmaStep<config> {
  static constexpr GemmResources needs{config};
  static constexpr int a_step = needs.a.offset(Place{0, 16}) / 16;
  static constexpr int b_step = needs.b.offset(Place{0, 16}) / 16;
  static constexpr uint32_t slab_bytes = needs.a.offset(Place{64, 0});

 public:
  using Sums = GemmSums<config>;

  ESTOC_DEVICE FittedStep(uint32_t share, uint32_t width)
      : WgmmaStep<config>(share), first_slab_(share * Sums::slabs), width_(width) {}

  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, bool first) const {
    const uint64_t b = wgmma_descriptor<needs.b>(stage + needs.a_bytes);
    ESTOC_UNROLL
    for (int slab = 0; slab < Sums::slabs; ++slab) {
      isa::wgmma_of_any_width<config.widest, config.a.type, !config.a.k_major, !config.b.k_major,
                              a_step, b_step>(
          &sums[slab * config.widest / 2],
          wgmma_descriptor<needs.a>(stage + (first_slab_ + slab) * slab_bytes), b, !first, width_);
    }
  }

  /// Each slab is a group of its own.
  ESTOC_DEVICE void settle(Sums& /*sums*/) const { isa::wgmma_wait<Sums::slabs>(); }

 private:
  uint32_t first_slab_;
  uint32_t width_;
};

}  // namespace estoc
