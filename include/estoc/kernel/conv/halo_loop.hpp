// What both halo kernels do alike: find their slabs, load patches, and share out the registers.
#pragma once

#include "estoc/isa/tma.hpp"
#include "estoc/isa/wgmma.hpp"
#include "estoc/kernel/conv/element.hpp"
#include "estoc/kernel/conv/halo_params.hpp"
#include "estoc/kernel/gemm/windows.hpp"
#include "estoc/tile/ring.hpp"

namespace estoc::convolution {

/// Its first place. Those past the last slab lie in no image.
ESTOC_DEVICE Point slab_corner(const auto& params, uint32_t slab) {
  return unflattened<2>(slab, params.slabs) * Point{1, 1, HaloConfig::side, HaloConfig::side};
}

/// The patch starts at that row of taps.
ESTOC_DEVICE void load_halo_patch(const auto& params, Stage stage, Point corner, int channel,
                                  int row = 0) {
  const Geometry& geometry = params.geometry;
  isa::tma_load(stage.address, params.patches,
                {channel, corner[3] + geometry.first[2],
                 corner[2] + geometry.first[1] + row * int(geometry.dilation[1].value), corner[0]},
                stage.barrier, isa::l2_policy(false));
}

/// Calls `produce(number)` in one thread of each of the last four warps, and `consume` in the rest.
template <HaloConfig config>
ESTOC_DEVICE void take_halo_roles(const auto& produce, const auto& consume) {
  constexpr uint32_t warps = 4 * config.consumers;
  const uint32_t warp = isa::warp();
  __syncthreads();
  if (warp >= warps) {
    if constexpr (config.consumers > 1) isa::shrink_registers<config.consumers == 2 ? 40 : 32>();
    if (isa::elect()) produce(warp - warps);
  } else {
    if constexpr (config.consumers > 1) isa::grow_registers<config.consumers == 2 ? 232 : 160>();
    consume(warp / 4, warp % 4);
  }
}

template <int Count>
ESTOC_DEVICE void finish_products(float (&sums)[Count]) {
  isa::wgmma_wait<0>();
  ESTOC_UNROLL
  for (float& sum : sums) isa::pin(sum);
}

}  // namespace estoc::convolution
