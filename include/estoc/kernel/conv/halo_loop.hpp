// What both halo kernels do alike: find their slabs, and load their patches.
#pragma once

#include "estoc/isa/wgmma.hpp"
#include "estoc/kernel/conv/halo_params.hpp"
#include "estoc/kernel/conv/roles.hpp"
#include "estoc/kernel/gemm/windows.hpp"

namespace estoc::convolution {

/// Its first place. Those past the last slab lie in no image.
ESTOC_DEVICE Point slab_corner(const auto& params, uint32_t slab) {
  return unflattened<2>(slab, params.slabs) * Point{1, 1, HaloConfig::side, HaloConfig::side};
}

/// That of a slab's patch, from a row of taps on, in TMA's order of axes.
ESTOC_DEVICE Coord<4, int> patch_corner(const auto& params, Point slab, int channel, int row = 0) {
  return {channel, slab[3] + params.across.first,
          slab[2] * params.down.stride + params.down.first + row * params.down.dilation, slab[0]};
}

/// `Threads` call it.
template <HaloConfig config, int Threads>
ESTOC_DEVICE void load_halo_patch(const auto& params, Stage stage, Coord<4, int> corner) {
  if constexpr (config.thin_words == 0) {
    isa::tma_load(stage.address, params.patches, corner, stage.barrier, isa::l2_policy(false));
  } else {
    const int left = corner[1];
    const int top = corner[2];
    const TensorView<const uint16_t, 6> images =
        params.geometry.images.template as<const uint16_t>();
    const uint16_t* first = &images(corner[3], 0, 0, 0, top, 0) + 2 * config.thin_words * left;
    const uint32_t height = corner[3] < images.extents[0] ? uint32_t(images.extents[4]) : 0;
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

/// Thin lines need zeros between them, in so many bytes after the barriers.
template <HaloConfig config>
ESTOC_DEVICE void clear_patches(int bytes) {
  if constexpr (config.thin_words > 0) {
    const uint32_t first = isa::dynamic_shared() + HaloConfig::barrier_bytes;
    ESTOC_NO_UNROLL
    for (int at = 16 * threadIdx.x; at < bytes; at += 16 * blockDim.x)
      isa::shared_at<Vector<uint32_t, 4>>(first + at) = {};
    isa::fence_async_proxy();
  }
}

template <int Count>
ESTOC_DEVICE void finish_products(float (&sums)[Count]) {
  isa::wgmma_wait<0>();
  ESTOC_UNROLL
  for (float& sum : sums) isa::pin(sum);
}

}  // namespace estoc::convolution
