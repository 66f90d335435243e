// What a Step finds in a stage of narrow operands, under either loop: packed weights, and the
// scales by which each run of K is promoted into the sums.
#pragma once

#include "estoc/kernel/gemm/packed_input.hpp"
#include "estoc/kernel/gemm/scale_input.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/tile/packed.hpp"

namespace estoc {

template <GemmConfig config>
class NarrowStage {
  static constexpr GemmResources needs{config};
  static constexpr GemmConfig shown = result_config(config);
  using Share = GemmSums<shown>;

 public:
  /// Whether a thread's many columns each have a scale of their own.
  static constexpr bool scales_each_column = config.b.scale_lines == 1;

  ESTOC_DEVICE explicit NarrowStage(uint32_t address)
      : address_(address), side_(side_of<config>(address)), own_(Share::origin(threadIdx.x)) {}

  ESTOC_DEVICE PackedPanel panel(int slab) const {
    constexpr int panels = config.tile.m / Packing::panel_lines;
    const uint32_t line = row(slab);
    const uint32_t panel = line / Packing::panel_lines;
    return {address_ + panel * (needs.a_bytes / panels), side_ + panel * (needs.a_scales / panels),
            line % Packing::panel_lines / 16 * 32 + isa::lane()};
  }

  /// The factors for this thread's elements of a patch, in the run that holds `k`.
  ESTOC_DEVICE Vector<float, 4> weights(int k, int slab, int patch) const {
    const int run = k / config.promotion;
    const auto scale = [&](uint32_t first, uint32_t index) {
      return isa::shared_at<float>(side_ + first + 4 * index);
    };
    Vector<float, 2> rows{1, 1};
    Vector<float, 2> columns{1, 1};
    if constexpr (config.a.scale_lines > 0) {
      const uint32_t upper = run * config.tile.m + row(slab);
      rows = {scale(needs.a_scales, upper), scale(needs.a_scales, upper + 8)};
    }
    const uint32_t left = run * config.tile.n + patch / Share::slab_patches * shown.tile.n +
                          patch % Share::slab_patches * 8;
    if constexpr (scales_each_column) {
      columns = isa::shared_at<Vector<float, 2>>(side_ + needs.b_scales + 4 * (left + own_[1]));
    } else if constexpr (config.b.scale_lines > 0) {
      const uint32_t warp = needs.warp_columns < config.tile.n ? own_[1] : 0;
      columns =
          filled<Vector<float, 2>>(scale(needs.b_scales, (left + warp) / config.b.scale_lines));
    }
    return {rows[0] * columns[0], rows[0] * columns[1], rows[1] * columns[0], rows[1] * columns[1]};
  }

  /// Adds a patch of what the tensor cores have summed.
  template <class Sum>
  ESTOC_DEVICE static void promote(float* sums, const Sum* partial, Vector<float, 4> weights) {
    ESTOC_UNROLL
    for (int lane = 0; lane < 4; ++lane) sums[lane] += float(partial[lane]) * weights[lane];
  }

 private:
  /// This thread's upper row of a slab, among the stage's lines of A.
  ESTOC_DEVICE uint32_t row(int slab) const {
    return slab / Share::slabs * shown.tile.m + slab % Share::slabs * Share::slab_pitch + own_[0];
  }

  uint32_t address_;
  uint32_t side_;
  Place own_;
};

/// Where tensor cores sum a whole tile: in the sums themselves, or for integers beside them.
template <GemmConfig config>
class TileTotals {
  using Sums = GemmSums<config>;
  static constexpr bool integers = sums_integers(config) && config.promotion == 0;

 public:
  ESTOC_DEVICE auto* patch(Sums& sums, int index) {
    if constexpr (integers) {
      return &own_[4 * index];
    } else {
      return &sums[4 * index];
    }
  }

  /// The tensor cores must have finished.
  ESTOC_DEVICE void finish(Sums& sums) {
    ESTOC_UNROLL
    for (int index = 0; index < Sums::size; ++index) {
      if constexpr (integers) {
        isa::pin(own_[index]);
        sums[index] = config.whole ? bits_as<float>(own_[index]) : float(own_[index]);
        own_[index] = 0;
      } else {
        isa::pin(sums[index]);
      }
    }
  }

 private:
  int own_[integers ? Sums::size : 1] = {};
};

}  // namespace estoc
