// A Step says how one stage updates the sums. This one multiplies straight from shared memory.
#pragma once

#include "estoc/kernel/gemm/part_defaults.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/tile/wgmma.hpp"

namespace estoc {

template <GemmConfig config>
class WgmmaStep : public StepDefaults {
  static constexpr GemmResources needs{config};
  static constexpr uint32_t a_bytes = needs.a.bytes();
  using Product = Wgmma<needs.a, needs.b.transposed(), needs.tile_warps / 4>;

 public:
  using Sums = GemmSums<config>;

  static constexpr int in_flight = 1;
  /// Warps that skip a tile past their group's end do not wait for one another.
  static constexpr int together = config.groups == Groups::rows ? 1 : 4;

  /// `share` says which of the tile's groups of rows this consumer sums.
  ESTOC_DEVICE explicit WgmmaStep(uint32_t share) : share_(share) {}

  /// Called before each tile. Here its first step overwrites the sums.
  ESTOC_DEVICE void begin(Sums& /*sums*/) const {}

  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, bool first) const {
    Product::start(sums, stage, stage + a_bytes, !first, share_);
  }

  ESTOC_DEVICE void settle(Sums& sums) const { Product::template wait<in_flight>(sums); }
  ESTOC_DEVICE void finish(Sums& sums) const { Product::wait(sums); }

 private:
  uint32_t share_;
};

}  // namespace estoc
