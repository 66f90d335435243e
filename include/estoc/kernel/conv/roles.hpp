// How the convolution's kernels for Hopper divide a block's warps.
#pragma once

#include "estoc/isa/tma.hpp"
#include "estoc/kernel/conv/element.hpp"
#include "estoc/tile/ring.hpp"

namespace estoc::convolution {

/// After a barrier, calls `produce(number)` in each of the last four warps. The warpgroups before
/// them take their registers, and call `consume(warpgroup, warp in it)`.
template <int Consumers>
ESTOC_DEVICE void take_roles(const auto& produce, const auto& consume) {
  const uint32_t warp = isa::warp();
  __syncthreads();
  if (warp >= 4 * Consumers) {
    if constexpr (Consumers > 1) isa::shrink_registers<Consumers == 2 ? 40 : 32>();
    produce(warp - 4 * Consumers);
  } else {
    if constexpr (Consumers > 1) isa::grow_registers<Consumers == 2 ? 232 : 160>();
    consume(warp / 4, warp % 4);
  }
}

}  // namespace estoc::convolution
