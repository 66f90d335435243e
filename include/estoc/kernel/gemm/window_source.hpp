// Hopper's Source for a convolution. TMA's im2col mode unfolds the images as it loads them.
#pragma once

#include "estoc/kernel/gemm/tma_source.hpp"
#include "estoc/kernel/gemm/windows.hpp"

namespace estoc {

/// Each panel of the windows' tile is some channels of one tap. Where taps run along K, the
/// filter's map has them as its outer batch axis, so that it is read where it lies, in any order of
/// taps.
template <GemmConfig config>
class WindowSource : public SourceDefaults {
  static constexpr int axes = config.windows.axes;
  static constexpr bool along_k = config.windows.along_k;
  static constexpr int axis = window_axis(config);
  static constexpr GemmResources needs{config};
  static constexpr SharedTile tile = axis == 2 ? needs.a : needs.b;
  static constexpr int panels = tile.panels();
  static constexpr int panel_length = tile.panel_length();
  static constexpr int panel_bytes = tile.panel_bytes();
  static constexpr uint32_t a_bytes = needs.a_bytes;
  using Other = TmaInput<config, 5 - axis>;

 public:
  ESTOC_DEVICE WindowSource(const WindowSourceParams& params, const Work& work)
      : params_(params),
        other_(axis == 2 ? params.b_maps : params.a_maps, axis == 2 ? params.b : params.a, work),
        first_channel_(work.origin[1] * params.windows.channels),
        row_(work.origin[axis] + work.origin[0] * params.windows.batch_places) {
    if constexpr (along_k) {
      const int rows = (axis == 2 ? params.a : params.b).rows - row_;
      panels_ = lesser(ceil_div(greater(rows, 0), panel_length), panels);
    } else {
      corner_ = window_corner<axes>(params.windows, row_ + share_.first_line);
    }
  }

  ESTOC_DEVICE static void warm(const WindowSourceParams& params) {
    isa::prefetch_map(map_of(params));
    Other::warm(axis == 2 ? params.b_maps : params.a_maps, axis == 2 ? params.b : params.a);
  }

  ESTOC_DEVICE uint32_t bytes() const { return other_.bytes() + panels_ * panel_bytes; }

  ESTOC_DEVICE void load(int step, Stage stage) const {
    const WindowParams& windows = params_.windows;
    const Stage own{stage.address + (axis == 2 ? 0 : a_bytes), stage.barrier};
    const Stage other{stage.address + (axis == 2 ? a_bytes : 0), stage.barrier};
    if constexpr (along_k) {
      other_.load(step, other);
      const auto corner = window_corner<axes>(windows, step * config.tile.k + share_.first_line);
      ESTOC_NO_UNROLL
      for (int panel = 0; panel < panels_; ++panel)
        load_panel(own, panel, corner, {windows, uint32_t(row_ + panel * panel_length)});
    } else {
      WindowTap<axes> tap(windows, step * config.tile.k);
      filter(tap).load(0, other);
      ESTOC_UNROLL
      for (int panel = 0; panel < panels; ++panel, tap.channel += panel_length)
        load_panel(own, panel, corner_, tap);
    }
  }

  ESTOC_DEVICE void prefetch(int first_step, int end_step) const {
    if constexpr (along_k) return other_.prefetch(first_step, end_step);
    other_.deal(first_step, end_step, [&](int step) {
      filter({params_.windows, uint32_t(step * config.tile.k)}).prefetch(0);
    });
  }

 private:
  ESTOC_DEVICE static const TensorMap& map_of(const WindowSourceParams& params) {
    return (axis == 2 ? params.a_maps : params.b_maps).whole;
  }

  ESTOC_DEVICE Other filter(const WindowTap<axes>& tap) const {
    int number = params_.first_tap;
    ESTOC_UNROLL
    for (int each = 4 - axes; each < 4; ++each) number += tap.at[each] * params_.tap_steps[each];
    return other_.moved(number, tap.channel);
  }

  ESTOC_DEVICE void load_panel(Stage stage, int panel, Coord<4, int> corner,
                               const WindowTap<axes>& tap) const {
    isa::tma_load_windows<axes, (MulticastShare<config, axis>::fixed.peers.value > 1)>(
        stage.address + panel * panel_bytes + share_.first_line * full_line_bytes, map_of(params_),
        first_channel_ + tap.channel, corner, tap.at * params_.windows.dilation, stage.barrier,
        share_.blocks, isa::l2_policy(false));
  }

  const WindowSourceParams& params_;
  Other other_;
  MulticastShare<config, axis> share_{{}};
  int first_channel_;
  int row_;
  int panels_ = panels;
  Coord<4, int> corner_{};
};

}  // namespace estoc
