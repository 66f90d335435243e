// A Step says how one stage updates the sums. This one multiplies straight from shared memory.
#pragma once

#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/tile/wgmma.hpp"

namespace estoc {

template <GemmConfig config>
class WgmmaStep {
  static constexpr GemmResources needs{config};
  static constexpr uint32_t a_bytes = needs.a.bytes();
  using Product = Wgmma<needs.a, needs.b.transposed(), needs.tile_warps / 4>;

 public:
  using Sums = GemmSums<config>;

  /// How many started steps may still read their stages when `settle` returns.
  static constexpr int in_flight = 1;

  /// `share` says which of the tile's groups of rows this consumer sums. `width` is a fitted tile's N.
  ESTOC_DEVICE explicit WgmmaStep(uint32_t share, uint32_t width = config.tile.n)
      : share_(share), width_(width) {}

  /// Called before each tile. Here its first step overwrites the sums.
  ESTOC_DEVICE void begin(Sums& /*sums*/) const {}

  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, bool first) const {
    start<is_fitted(config) ? narrowest(config) : config.tile.n, config.tile.n>(sums, stage, first);
  }

  ESTOC_DEVICE void settle(Sums& sums) const { Product::template wait<in_flight>(sums); }
  ESTOC_DEVICE void finish(Sums& sums) const { Product::wait(sums); }

 private:
  /// A product's N is part of its instruction, so this branches to the one of that width.
  template <int Least, int Most>
  ESTOC_DEVICE void start(Sums& sums, uint32_t stage, bool first) const {
    constexpr int middle = (Least + Most) / 16 * 8;
    if constexpr (Least == Most) {
      Product::template start<Most>(sums, stage, stage + a_bytes, !first, share_);
    } else if (width_ > middle) {
      start<middle + 8, Most>(sums, stage, first);
    } else {
      start<Least, middle>(sums, stage, first);
    }
  }

  uint32_t share_;
  uint32_t width_;
};

}  // namespace estoc
