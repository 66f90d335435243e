// A convolution's operand that is never stored: a matrix with a line for each place of the filter
// in the images, and along it each tap's channels. This is how both loops find their way in it.
#pragma once

#include "estoc/kernel/gemm/gathered_input.hpp"

namespace estoc {

/// Splits a number among the last `Axes` spatial axes, of which the last varies fastest. What is
/// left comes first.
template <int Axes>
ESTOC_DEVICE Coord<4, int> unflattened(uint32_t number, const Divisor (&extents)[3]) {
  Coord<4, int> at{};
  ESTOC_UNROLL
  for (int axis = 3; axis > 3 - Axes; --axis) {
    const auto [rest, own] = extents[axis - 1].divide(number);
    at[axis] = int(own);
    number = rest;
  }
  at[0] = int(number);
  return at;
}

/// The image of a place, and the position of its first tap, which may lie in the padding.
template <int Axes>
ESTOC_DEVICE Coord<4, int> window_corner(const WindowParams& params, uint32_t place) {
  return params.first + params.stride * unflattened<Axes>(place, params.places);
}

template <int Axes>
struct WindowTap {
  int channel;       ///< In its group.
  Coord<4, int> at;  ///< Past the last tap, the first is not zero.

  /// `position` counts along a line.
  ESTOC_DEVICE WindowTap(const WindowParams& params, uint32_t position) {
    const auto [tap, rest] = params.room.divide(position);
    channel = int(rest);
    at = unflattened<Axes>(tap, params.taps);
  }
};

/// Copies its tiles with `cp.async`. It keeps nothing for each access, as the sums need the
/// registers.
template <GemmConfig config>
class CopiedWindows {
  using T = Carrier<config>;
  static constexpr int axes = config.windows.axes;
  static constexpr GemmResources needs{config};
  static constexpr SharedTile tile = window_axis(config) == 2 ? needs.a : needs.b;
  static constexpr int unit = 16 / sizeof(T);
  static constexpr ThreadMap map = striped_map(tile.shape(), needs.threads, unit, tile.order);
  static constexpr int accesses = Fragment<T, map>::size / unit;

 public:
  static constexpr int tile_bytes = tile.bytes();

  ESTOC_DEVICE CopiedWindows(const WindowParams& params, const Work& work)
      : params_(&params),
        group_(work.origin[1]),
        at_(Fragment<T, map>::origin(threadIdx.x) +
            Place{work.origin[window_axis(config)] + work.origin[0] * params.batch_places,
                  work.first_step * config.tile.k}) {}

  template <int Part, int Parts>
  ESTOC_DEVICE void load(uint32_t address) const {
    constexpr Places<map.values, unit> offsets;
    const WindowParams& params = *params_;
    const RegularTileIterator<T, map, tile> to(address);
    ESTOC_UNROLL
    for (int access = ceil_div(Part * accesses, Parts);
         access < ceil_div((Part + 1) * accesses, Parts); ++access) {
      const Place own = at_ + offsets[access];
      const WindowTap<axes> tap(params, own[config.windows.along_k ? 0 : 1]);
      const Coord<4, int> at = window_corner<axes>(params, own[config.windows.along_k ? 1 : 0]) +
                               tap.at * params.dilation;
      bool inside = group_ >= 0 && tap.at[0] == 0;
      int64_t offset = group_ * params.group_stride + tap.channel;
      ESTOC_UNROLL
      for (int axis = 0; axis < 4; ++axis) {
        if (axis > 0 && axis < 4 - axes) continue;
        inside &= uint32_t(at[axis]) < uint32_t(params.images.extents[axis]);
        offset += at[axis] * params.images.strides[axis];
      }
      const int count = greater(lesser(params.channels - tap.channel, unit), 0);
      isa::copy_async<16>(to.template address<unit>(access),
                          static_cast<const T*>(params.images.data) + (inside ? offset : 0),
                          inside ? count * sizeof(T) : 0);
    }
  }

  ESTOC_DEVICE void advance() { at_[1] += config.tile.k; }
  ESTOC_DEVICE void close() { group_ = -1; }

 private:
  const WindowParams* params_;
  int group_;
  Place at_;
};

}  // namespace estoc
