// The halo kernel for a convolution, or for a phase of its input gradient. Each consumer has its
// own slabs and its own ring of patches, so that one's results leave while the others multiply.
#pragma once

#include "estoc/isa/matrices.hpp"
#include "estoc/kernel/conv/halo_loop.hpp"

namespace estoc::convolution {

template <HaloConfig config, class Params>
class HaloBlock {
  static constexpr int line_bytes = config.line_bytes();
  static constexpr bool thin = config.thin_words > 0;
  static constexpr int loaders = thin ? 32 : 1;
  static constexpr int step_bytes = config.step_bytes();
  static constexpr int panel = config.panel();
  static constexpr int staging_at = config.staging_at();
  static constexpr int staging_bytes = config.staging_bytes();
  static constexpr int weights_at = config.weights_at();
  static constexpr int slab_sums = config.columns / 2;
  static constexpr bool streams = config.weight_stages > 0;
  using T = TypeOf<config.type>;
  using Result = TypeOf<config.result>;
  using Patches = Ring<config.patch_stages, config.slabs * config.patch_bytes, 1, loaders>;
  using Weights = Ring<greater(config.weight_stages, 1), step_bytes>;
  using Sums = float[config.slabs * slab_sums];

 public:
  ESTOC_DEVICE explicit HaloBlock(const Params& params) : params_(params) {}

  ESTOC_DEVICE void run() {
    if (threadIdx.x == 0) {
      weights_.init(4 * config.consumers);
      for (int consumer = 0; consumer < config.consumers; ++consumer) patches_of(consumer).init(4);
      isa::fence_barrier_init();
      if constexpr (!thin) isa::prefetch_map(params_.patches);
      isa::prefetch_map(params_.places);
    }
    take_halo_roles<config>(staging_at - HaloConfig::barrier_bytes,
        [&](uint32_t producer) {
          isa::wait_for_previous_kernel();
          if (producer < config.consumers && (thin || isa::elect())) load_patches(producer);
          if (producer == config.consumers && isa::elect()) load_weights();
        },
        [&](uint32_t consumer, uint32_t member) {
          Patches patches = patches_of(consumer);
          Sums sums = {};
          isa::wait_for_previous_kernel();
          if constexpr (!streams) weights_.take();
          for_each_turn(consumer, [&](uint32_t slab) {
            multiply(sums, patches);
            if constexpr (config.mends) mend(sums, slab, member);
            ESTOC_UNROLL
            for (int own = 0; own < config.slabs; ++own)
              store(&sums[own * slab_sums], slab + own, consumer, member);
          });
          if (isa::lane() == 0) isa::tma_store_wait<0>();
        });
  }

 private:
  ESTOC_DEVICE Patches patches_of(uint32_t consumer) const {
    return {shared_ + HaloConfig::barrier_bytes +
                consumer * config.patch_stages * config.slabs * config.patch_bytes,
            shared_ + Weights::barrier_bytes + consumer * Patches::barrier_bytes};
  }

  /// Gives `action` the first of the consumer's slabs. Where weights stream, all take each turn.
  ESTOC_DEVICE void for_each_turn(uint32_t consumer, const auto& action) const {
    constexpr uint32_t slabs = config.consumers * config.slabs;
    const uint32_t own = consumer * config.slabs;
    ESTOC_NO_UNROLL
    for (uint32_t first = rank_ * slabs; first + (streams ? 0 : own) < params_.all_slabs;
         first += params_.ranks * slabs)
      action(first + own);
  }

  ESTOC_DEVICE uint32_t row_taps() const {
    return thin ? 1 : uint32_t(params_.geometry.filter.extents[5]);
  }

  ESTOC_DEVICE uint32_t taps() const {
    return uint32_t(params_.geometry.filter.extents[4]) * row_taps();
  }

  ESTOC_DEVICE void load_patches(uint32_t consumer) const {
    Patches patches = patches_of(consumer);
    for_each_turn(consumer, [&](uint32_t slab) {
      ESTOC_NO_UNROLL
      for (uint32_t chunk = 0; chunk < params_.chunks.value; ++chunk) {
        Stage stage = patches.acquire(thin ? 0 : config.slabs * params_.patch_lines * line_bytes);
        ESTOC_NO_UNROLL
        for (int own = 0; own < config.slabs; ++own, stage.address += config.patch_bytes) {
          load_halo_patch<config, loaders>(params_, stage, slab_corner(params_, slab + own),
                          slice_ * params_.read_step + chunk * config.line);
        }
        if constexpr (thin) isa::barrier_arrive_after_copies(stage.barrier);
      }
    });
    isa::allow_next_kernel();
    patches.close();
  }

  ESTOC_DEVICE void load_weights() {
    const uint32_t all = params_.chunks.value * taps() * step_bytes;
    const char* first = static_cast<const char*>(params_.weights) + slice_ * all;
    const auto load = [&](uint32_t at, uint32_t bytes) {
      const Stage stage = weights_.acquire(bytes);
      isa::bulk_load(stage.address, first + at, bytes, stage.barrier, isa::l2_policy(false));
    };
    if constexpr (streams) {
      for_each_turn(0, [&](uint32_t /*slab*/) {
        ESTOC_NO_UNROLL
        for (uint32_t at = 0; at < all; at += step_bytes) load(at, step_bytes);
      });
    } else {
      load(0, all);
    }
  }

  ESTOC_DEVICE void multiply(Sums& sums, Patches& patches) {
    const Geometry& geometry = params_.geometry;
    const uint32_t across = geometry.dilation[2].value * line_bytes;
    const uint32_t down = geometry.dilation[1].value * params_.pitch.value * line_bytes;
    const uint32_t row_bytes = row_taps() * across;
    uint32_t weights = shared_ + weights_at - step_bytes;
    bool adds = false;
    ESTOC_NO_UNROLL
    for (uint32_t chunk = 0; chunk < params_.chunks.value; ++chunk) {
      uint32_t row = patches.take();
      uint32_t shift = 0;
      ESTOC_NO_UNROLL
      for (uint32_t tap = 0; tap < taps(); ++tap, adds = true) {
        weights = streams ? weights_.take() : weights + step_bytes;
        start_step(sums, row + shift, weights, adds);
        if (adds && (streams || tap == 0)) {
          isa::wgmma_wait<1>();
          if constexpr (streams) weights_.template release<1>();
          if (tap == 0) patches.template release<1>();
        }
        shift += across;
        if (shift == row_bytes) row += down;
        if (shift == row_bytes) shift = 0;
      }
    }
    finish_products(sums);
    patches.release();
    if constexpr (streams) weights_.release();
  }

  ESTOC_DEVICE void start_step(Sums& sums, uint32_t windows, uint32_t weights, bool adds) const {
    const uint32_t rows = thin ? params_.geometry.stride[1].value : 1;
    const uint64_t a = isa::wgmma_descriptor(windows, 16, rows * params_.pitch.value * line_bytes, line_bytes);
    const uint64_t b = isa::wgmma_descriptor(weights, 16 * config.width, 128, 16);
    isa::wgmma_fence();
    ESTOC_UNROLL
    for (int k = 0; k < config.line; k += 16) {
      const int first = config.width < config.columns ? k / config.width * config.width : 0;
      ESTOC_UNROLL
      for (int slab = 0; slab < config.slabs; ++slab) {
        isa::wgmma<config.width, config.type, config.type, false, false>(
            &sums[slab * slab_sums + first / 2], a + (slab * config.patch_bytes + 2 * k) / 16,
            b + k * config.width / 8, adds || k > first);
      }
    }
    isa::wgmma_commit();
  }

  /// The place of one of this thread's two rows.
  ESTOC_DEVICE static Point place(Point corner, uint32_t member, int row) {
    return corner + Point{0, 0, 2 * int(member) + row, int(isa::lane() / 4)};
  }

  /// How many channels of the result lie there, from that one on.
  ESTOC_DEVICE int channels_from(Point at, int channel) const {
    const auto& extents = params_.geometry.places.extents;
    const bool inside = at[0] < extents[0] && at[2] < extents[4] && at[3] < extents[5];
    return inside ? int(extents[1] * extents[2]) - channel : 0;
  }

  ESTOC_DEVICE int channel(int band) const {
    return int(slice_ * config.columns + 8 * band + isa::lane() % 4 * 2);
  }

  ESTOC_DEVICE void mend(Sums& sums, uint32_t slab, uint32_t member) const {
    mend_sums(sums, [&](int index) {
      const Point at = place(slab_corner(params_, slab + index / slab_sums), member, index / 2 % 2);
      const int own = channel(index % slab_sums / 4) + index % 2;
      return channels_from(at, own) > 0 ? window_sum<float, T, T>(params_.geometry, at, own) : 0;
    });
  }

  ESTOC_DEVICE void store(const float* sums, uint32_t slab, uint32_t consumer, uint32_t member) {
    constexpr int panel_bytes = 16 * 2 * panel;
    constexpr int buffers = staging_bytes / panel_bytes;
    const Point corner = slab_corner(params_, slab);
    const uint32_t lane = isa::lane();
    ESTOC_UNROLL
    for (int first = 0; first < config.columns; first += panel) {
      const uint32_t buffer = shared_ + staging_at + (4 * consumer + member) * staging_bytes +
                              stores_++ % buffers * panel_bytes;
      if (lane == 0) isa::tma_store_wait<buffers - 1>();
      __syncwarp();
      ESTOC_UNROLL
      for (int column = 0; column < panel; column += 16) {
        Vector<uint32_t, 4> words;
        ESTOC_UNROLL
        for (int word = 0; word < 4; ++word) {
          const float* pair = &sums[(first + column) / 2 + 2 * word];
          const Point at = place(corner, member, word % 2);
          const int own = channel((first + column) / 8 + word / 2);
          words[word] = bits_as<uint32_t>(convert<Result>(
              apply(params_.epilogue, fragment_of(params_.geometry, at, own, channels_from(at, own),
                                                  {pair[0], pair[1]}))));
        }
        const uint32_t offset = lane % 16 * 2 * panel + 2 * column + lane / 16 * 16;
        isa::store_matrices<false>(buffer + (offset ^ offset / 128 % (panel / 8) * 16), words);
      }
      isa::fence_async_proxy();
      __syncwarp();
      if (lane == 0) {
        isa::tma_store(params_.places,
                       {int(slice_ * config.columns) + first, corner[3],
                        corner[2] + 2 * int(member), corner[0]},
                       buffer);
      }
    }
  }

  const Params& params_;
  const uint32_t shared_ = isa::dynamic_shared();
  const uint32_t slice_ = params_.slices.divide(blockIdx.x).remainder;
  const uint32_t rank_ = params_.slices.divide(blockIdx.x).quotient;
  Weights weights_{shared_ + weights_at, shared_};
  uint32_t stores_ = 0;
};

template <HaloConfig config, class Params>
ESTOC_DEVICE void convolve_halos(const Params& params) {
  HaloBlock<config, Params>(params).run();
}

}  // namespace estoc::convolution
