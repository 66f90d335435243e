// Where tensor cores keep their operands in a warp's registers.
#pragma once

#include "estoc/tile/thread_map.hpp"

namespace estoc {

/// A is M by K, B is K by N, and their product is M by N.
struct ProductShape {
  int m;
  int n;
  int k;
};

/// 16 rows of two runs, where four lanes share a run and each has `word` neighbours.
ESTOC_HOST_DEVICE constexpr ThreadMap mma_a_map(int word) {
  return ThreadMap{}.repeated(1, word).spread(1, 4).spread(0, 8).repeated(0, 2).repeated(1, 2);
}

ESTOC_HOST_DEVICE constexpr ThreadMap mma_b_map(int word) {
  return ThreadMap{}.repeated(0, word).spread(0, 4).spread(1, 8).repeated(0, 2);
}

/// A patch of 16 by 8 sums. A thread has two neighbours in a row, and the two 8 rows below them.
ESTOC_HOST_DEVICE constexpr ThreadMap mma_sums_map() {
  return ThreadMap{}.repeated(1, 2).spread(1, 4).spread(0, 8).repeated(0, 2);
}

/// A warp's map as that of `down` by `across` warps, each on a block of a larger tile.
ESTOC_HOST_DEVICE constexpr ThreadMap over_warps(ThreadMap warp, Place shape, int down,
                                                 int across) {
  return warp.repeated(1, shape[1] / across / warp.shape[1])
      .repeated(0, shape[0] / down / warp.shape[0])
      .spread(0, down)
      .spread(1, across);
}

/// The same for wgmma, whose four warps lie below one another in each slab of 64 rows.
ESTOC_HOST_DEVICE constexpr ThreadMap over_warpgroups(ThreadMap warp, Place shape, int warpgroups) {
  return warp.repeated(1, shape[1] / warp.shape[1])
      .spread(0, 4)
      .repeated(0, shape[0] / warpgroups / 64)
      .spread(0, warpgroups);
}

}  // namespace estoc
