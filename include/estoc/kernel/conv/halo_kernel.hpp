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
      if constexpr (!config.cells) isa::prefetch_map(params_.places);
    }
    clear_patches<config>(staging_at - HaloConfig::barrier_bytes);
    take_roles<config.consumers>(
        [&](uint32_t producer) {
          if (!thin && producer < config.consumers && isa::elect()) prefetch(producer);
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
            for (int own = 0; own < config.slabs; ++own) {
              const Point corner = slab_corner(params_, slab + own);
              if constexpr (config.cells) {
                store_singly(&sums[own * slab_sums], corner, member);
              } else {
                store(&sums[own * slab_sums], corner, consumer, member);
              }
            }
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

  ESTOC_DEVICE uint32_t taps() const { return params_.down.taps * params_.across.taps; }

  /// A consumer's first patches come into L2 while the weights are laid out.
  ESTOC_DEVICE void prefetch(uint32_t consumer) const {
    ESTOC_NO_UNROLL
    for (int own = 0; own < config.slabs; ++own) {
      const Point corner =
          slab_corner(params_, (rank_ * config.consumers + consumer) * config.slabs + own);
      isa::tma_prefetch(params_.patches, patch_corner(params_, corner, slice_ * params_.read_step),
                        isa::l2_policy(false));
    }
  }

  ESTOC_DEVICE void load_patches(uint32_t consumer) const {
    Patches patches = patches_of(consumer);
    for_each_turn(consumer, [&](uint32_t slab) {
      ESTOC_NO_UNROLL
      for (uint32_t chunk = 0; chunk < params_.chunks.value; ++chunk) {
        Stage stage = patches.acquire(thin ? 0 : config.slabs * params_.patch_lines * line_bytes);
        ESTOC_NO_UNROLL
        for (int own = 0; own < config.slabs; ++own, stage.address += config.patch_bytes) {
          load_halo_patch<config, loaders>(
              params_, stage,
              patch_corner(params_, slab_corner(params_, slab + own),
                           slice_ * params_.read_step + chunk * config.line));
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
    const uint32_t across = params_.across.dilation * line_bytes;
    const uint32_t down = params_.down.dilation * params_.pitch.value * line_bytes;
    const uint32_t row_bytes = params_.across.taps * across;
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
    const uint64_t a = isa::wgmma_descriptor(
        windows, 16, params_.down.stride * params_.pitch.value * line_bytes, line_bytes);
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

  struct Element {
    Point at;
    int channel;
    int length;  ///< The channels of the result from that one on.
  };

  /// That of one of this thread's sums in a slab.
  ESTOC_DEVICE Element element(Point corner, uint32_t member, int index) const {
    const Geometry& geometry = params_.geometry;
    const auto& extents = geometry.places.extents;
    Point at = corner + Point{0, 0, 2 * int(member) + index / 2 % 2, int(isa::lane() / 4)};
    int channel = int(isa::lane() % 4 * 2) + index % 2;
    bool inside = at[0] < int(extents[0]);
    if constexpr (config.cells) {
      const auto [position, own] = geometry.written_channels.divide(channel);
      at[2] = at[2] * (config.columns / 8) + index / 4;
      at[3] = at[3] * int(geometry.stride[2].value) + int(position);
      channel = int(own);
      inside &= position < geometry.stride[2].value;
    } else {
      channel += int(slice_ * config.columns) + index / 4 * 8;
    }
    inside &= at[2] < int(extents[4]) && at[3] < int(extents[5]);
    return {at, channel, inside ? int(extents[1] * extents[2]) - channel : 0};
  }

  ESTOC_DEVICE Vector<Result, 2> finish(const Element& own, Vector<float, 2> sums) const {
    return convert<Result>(apply(
        params_.epilogue, fragment_of(params_.geometry, own.at, own.channel, own.length, sums)));
  }

  ESTOC_DEVICE void mend(Sums& sums, uint32_t slab, uint32_t member) const {
    mend_sums(sums, [&](int index) {
      const Element own =
          element(slab_corner(params_, slab + index / slab_sums), member, index % slab_sums);
      return own.length > 0 ? window_sum<float, T, T>(params_.geometry, own.at, own.channel) : 0;
    });
  }

  ESTOC_DEVICE void store_singly(const float* sums, Point corner, uint32_t member) const {
    const TensorView<void, 6>& places = params_.geometry.places;
    ESTOC_UNROLL
    for (int lane = 0; lane < 2; ++lane) {
      const Element first = element(corner, member, lane);
      int64_t offset = offset_in(places, first.at, first.channel);
      ESTOC_UNROLL
      for (int row = 0; row < slab_sums / 2; ++row, offset += places.strides[4]) {
        const int index = row % (slab_sums / 4) * 4 + row / (slab_sums / 4) * 2 + lane;
        Element own = element(corner, member, index);
        own.length = lesser(own.length, 1);
        const Result value = finish(own, {sums[index], 0})[0];
        if (own.length > 0) static_cast<Result*>(places.data)[offset] = value;
      }
    }
  }

  ESTOC_DEVICE void store(const float* sums, Point corner, uint32_t consumer, uint32_t member) {
    constexpr int panel_bytes = 16 * 2 * panel;
    constexpr int buffers = staging_bytes / panel_bytes;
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
          const int index = (first + column) / 2 + 2 * word;
          words[word] = bits_as<uint32_t>(
              finish(element(corner, member, index), {sums[index], sums[index + 1]}));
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
