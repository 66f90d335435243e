// The halo kernel for a weight gradient. Places are K, and each consumer keeps the sums of one row
// of taps, whose windows are panels of one operand that start a tap apart. With thin lines it
// keeps those of half of the units, each through all rows of taps.
#pragma once

#include "estoc/kernel/conv/halo_loop.hpp"

namespace estoc::convolution {

template <HaloConfig config, class Params>
class HaloGradient {
  static constexpr int side = HaloConfig::side;
  static constexpr int line_bytes = config.line_bytes();
  static constexpr bool thin = config.thin_words > 0;
  static constexpr int loaders = thin ? 128 : 1;
  static constexpr int gradient_bytes = HaloConfig::gradient_bytes;
  static constexpr int stage_bytes = gradient_bytes + config.patch_bytes;
  static constexpr int sums_pitch = config.sums_pitch();
  using T = TypeOf<config.type>;
  using Sums = float[config.columns / 2];

 public:
  ESTOC_DEVICE explicit HaloGradient(const Params& params) : params_(params) {
    const auto [rank, slice] = params.slices.divide(blockIdx.x);
    const auto [pairs, run] = params.row_runs.divide(slice);
    const auto [panel, chunk] = params.chunks.divide(pairs);
    rank_ = rank;
    first_row_ = int(run * config.consumers);
    first_written_ = int(64 * panel);
    first_read_ = int(panel * params.read_step + chunk * config.line);
  }

  ESTOC_DEVICE void run() {
    const int rows =
        thin ? config.consumers
             : lesser(int(params_.geometry.filter.extents[4]) - first_row_, int{config.consumers});
    if (threadIdx.x == 0) {
      ring_.init(4 * rows);
      isa::fence_barrier_init();
      if constexpr (!thin) isa::prefetch_map(params_.patches);
      isa::prefetch_map(params_.places);
    }
    clear_patches<config>(config.patch_stages * stage_bytes);
    take_roles<config.consumers>(
        [&](uint32_t producer) {
          if (thin || (producer == 0 && isa::elect())) load();
        },
        [&](int consumer, int member) {
          if (consumer >= rows) return;
          Sums sums = {};
          multiply(sums, consumer);
          isa::wait_for_previous_kernel();
          isa::sync_threads(1, 128 * rows);
          store(sums, consumer, member);
        });
  }

 private:
  ESTOC_DEVICE void for_each_slab(const auto& action) const {
    uint32_t slab = rank_;
    // With a path around this loop, ptxas would serialise the products.
    ESTOC_NO_UNROLL
    do {
      action(slab_corner(params_, slab));
    } while ((slab += params_.ranks) < params_.all_slabs);
  }

  ESTOC_DEVICE void load() {
    isa::wait_for_previous_kernel();
    for_each_slab([&](Point corner) {
      const Stage stage =
          ring_.acquire(gradient_bytes + (thin ? 0 : params_.patch_lines * line_bytes));
      if (threadIdx.x % loaders == 0) {
        isa::tma_load(stage.address, params_.places,
                      {first_written_, corner[3], corner[2], corner[0]}, stage.barrier,
                      isa::l2_policy(false));
      }
      load_halo_patch<config, loaders>(params_, {stage.address + gradient_bytes, stage.barrier},
                                       patch_corner(params_, corner, first_read_, first_row_));
      if constexpr (thin) isa::barrier_arrive_after_copies(stage.barrier);
    });
    isa::allow_next_kernel();
    ring_.close();
  }

  ESTOC_DEVICE void multiply(Sums& sums, int consumer) {
    const Geometry& geometry = params_.geometry;
    constexpr int products = config.columns / config.width;
    const uint32_t row_bytes = geometry.stride[1].value * params_.pitch.value * line_bytes;
    const uint32_t down = geometry.dilation[1].value * params_.pitch.value * line_bytes;
    bool holds = false;
    for_each_slab([&](Point corner) {
      const uint32_t stage = ring_.take();
      uint64_t a = isa::wgmma_descriptor(stage, 16, side * 128, 128);
      const uint32_t patch = stage + gradient_bytes;
      uint64_t b =
          thin ? isa::wgmma_descriptor(patch + 16 * products * consumer, row_bytes, down, 16)
               : isa::wgmma_descriptor(patch + consumer * down,
                                       geometry.dilation[2].value * line_bytes, row_bytes,
                                       line_bytes);
      // The second half of a slab's rows may lie past the edge.
      const int halves = corner[2] + side / 2 < geometry.places.extents[4] ? 2 : 1;
      ESTOC_NO_UNROLL
      for (int half = 0; half < halves; ++half, holds = true) {
        isa::wgmma_fence();
        ESTOC_UNROLL
        for (int step = 0; step < 2; ++step, a += 2 * side * 128 / 16, b += 2 * row_bytes / 16) {
          ESTOC_UNROLL
          for (int own = 0; own < products; ++own) {
            isa::wgmma<config.width, config.type, config.type, true, true>(
                &sums[own * config.width / 2], a, b + own, holds || step > 0);
          }
        }
        isa::wgmma_commit();
        isa::wgmma_wait<1>();
        if (holds && half == 0) ring_.template release<1>();
      }
    });
    finish_products(sums);
  }

  /// A warp's sums pass through the stages, which are free by now, so that they leave in long runs.
  ESTOC_DEVICE void store(const Sums& sums, int consumer, int member) const {
    auto& staged = isa::shared_at<float[4 * config.consumers][16][sums_pitch]>(
        isa::dynamic_shared() + HaloConfig::barrier_bytes)[4 * consumer + member];
    ESTOC_UNROLL
    for (int index = 0; index < config.columns / 2; index += 2) {
      reinterpret_cast<Vector<float, 2>&>(
          staged[index / 2 % 2 * 8 + isa::lane() / 4][index / 4 * 8 + isa::lane() % 4 * 2]) = {
          sums[index], sums[index + 1]};
    }
    __syncwarp();
    const Geometry& geometry = params_.geometry;
    const TensorView<float, 6>& first = params_.partials.first;
    const auto written = [&](int row) {
      return geometry.written_channels.divide(first_written_ + 16 * member + row);
    };
    const uint32_t reads = geometry.read_channels.value;
    uint32_t skipped[16];
    int offsets[16];
    ESTOC_UNROLL
    for (int row = 0; row < 16; ++row) {
      const auto [group, own] = written(row);
      skipped[row] = group < uint32_t(geometry.filter.extents[0]) ? group * reads : 1U << 31;
      offsets[row] = int(first.offset(Coord<6, int>{int(group), int(own), -int(group * reads)}));
    }
    ESTOC_NO_UNROLL
    for (int column = int(isa::lane()); column < config.columns; column += 32) {
      const Coord<6, int> at = weight(consumer, column);
      if (at[5] >= geometry.filter.extents[5]) continue;
      bool spoilt = false;
      ESTOC_UNROLL
      for (const auto& row : staged) spoilt |= config.mends && isnan(row[column]);
      ESTOC_NO_UNROLL
      for (int row = 0; spoilt && row < 16; ++row) {
        const auto [group, own] = written(row);
        const Coord<6, int> found = at + Coord<6, int>{int(group), int(own), -int(group * reads)};
        if (group < geometry.filter.extents[0] && uint32_t(found[2]) < reads &&
            isnan(staged[row][column]))
          staged[row][column] = sum_plainly(found);
      }
      float* const line = &first[at] + rank_ * params_.partials.part_stride;
      ESTOC_UNROLL
      for (int row = 0; row < 16; ++row) {
        if (at[2] - skipped[row] < reads) line[offsets[row]] = staged[row][column];
      }
    }
  }

  /// A column's tap, which may not exist, and the channel that it reads, counted through all
  /// groups.
  ESTOC_DEVICE Coord<6, int> weight(int consumer, int column) const {
    if constexpr (thin) {
      const auto [tap, read] = params_.thin.weight(
          params_.geometry, (consumer * config.columns + column) / config.width, column % 8);
      return {0, 0, int(read), 0, column % config.width / 8, int(tap)};
    }
    return {
        0, 0, first_read_ + column % config.line, 0, first_row_ + consumer, column / config.line};
  }

  /// This block's part of a weight's gradient, without the places past the edges.
  ESTOC_DEVICE float sum_plainly(Coord<6, int> at) const {
    float sum = 0;
    for_each_slab([&](Point corner) {
      add_weight_terms<T>(sum, params_.geometry, at, corner, {1, 1, side, side});
    });
    return sum;
  }

  const Params& params_;
  Ring<config.patch_stages, stage_bytes, 1, loaders> ring_{
      isa::dynamic_shared() + HaloConfig::barrier_bytes, isa::dynamic_shared()};
  uint32_t rank_;
  int first_row_;
  int first_written_;
  int first_read_;
};

template <HaloConfig config, class Params>
ESTOC_DEVICE void sum_halo_weights(const Params& params) {
  HaloGradient<config, Params>(params).run();
}

}  // namespace estoc::convolution
