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

/// `Threads` call it. The patch starts at that row of taps.
template <HaloConfig config, int Threads>
ESTOC_DEVICE void load_halo_patch(const auto& params, Stage stage, Point corner, int channel,
                                  int row = 0) {
  const int top = corner[2] * params.down.stride + params.down.first + row * params.down.dilation;
  const int left = corner[3] + params.across.first;
  if constexpr (config.thin_words == 0) {
    isa::tma_load(stage.address, params.patches,
                  {channel, left, top, corner[0]}, stage.barrier,
                  isa::l2_policy(false));
  } else {
    const TensorView<const uint16_t, 6> images = params.geometry.images.template as<const uint16_t>();
    const uint16_t* first = &images(corner[0], 0, 0, 0, top, 0) + 2 * config.thin_words * left;
    const uint32_t height = corner[0] < images.extents[0] ? uint32_t(images.extents[4]) : 0;
#pragma unroll 2
    for (uint32_t line = threadIdx.x % Threads; line < params.patch_lines; line += Threads) {
      const auto [down, across] = params.pitch.divide(line);
      const bool inside = top + down < height && left + across < uint32_t(params.thin.row_units);
      const uint16_t* from =
          first + (down * uint32_t(images.strides[4]) + 2 * config.thin_words * across);
      ESTOC_UNROLL
      for (int word = 0; word < config.thin_words; ++word)
        isa::copy_async<4>(stage.address + 16 * line + 4 * word, from + 2 * word, inside ? 4 : 0);
    }
  }
}

/// Calls `produce(number)` in each of the last four warps, and `consume` in the rest. Thin lines
/// need zeros between them, in the first `patch_bytes` after the barriers.
template <HaloConfig config>
ESTOC_DEVICE void take_halo_roles(int patch_bytes, const auto& produce, const auto& consume) {
  if constexpr (config.thin_words > 0) {
    ESTOC_NO_UNROLL
    for (int at = 16 * threadIdx.x; at < patch_bytes; at += 16 * blockDim.x)
      isa::shared_at<Vector<uint32_t, 4>>(isa::dynamic_shared() + HaloConfig::barrier_bytes +
                                          at) = {};
    isa::fence_async_proxy();
  }
  constexpr uint32_t warps = 4 * config.consumers;
  const uint32_t warp = isa::warp();
  __syncthreads();
  if (warp >= warps) {
    if constexpr (config.consumers > 1) isa::shrink_registers<config.consumers == 2 ? 40 : 32>();
    produce(warp - warps);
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
