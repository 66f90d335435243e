// One element of a convolution's result: its sum by the definition, and its place as an epilogue
// sees it.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/conv/params.hpp"
#include "estoc/kernel/gemm/epilogue.hpp"

namespace estoc::convolution {

/// `channel` counts through all groups. With `Weight` as `void`, the images are products already:
/// they have the result's channels, and the filter's strides lead to each tap's.
template <class Sum, class Image, class Weight>
ESTOC_DEVICE Sum window_sum(const Geometry& geometry, Point at, uint32_t channel) {
  const TensorView<const Image, 6> images = geometry.images.as<const Image>();
  const TensorView<const void, 6>& filter = geometry.filter;
  const auto [group, own] = geometry.written_channels.divide(channel);
  const auto for_taps = [&](int axis, const auto& action) {
    int tap = 0;
    int step = 1;
    int end = int(filter.extents[axis + 3]);
    if (geometry.transposed && geometry.dilation[axis].value == 1) {
      // Only every `stride`th tap reaches this position, and only from a place that exists.
      const int distance = at[axis + 1] - geometry.first[axis];
      const auto [place, rest] = geometry.stride[axis].divide(distance);
      step = int(geometry.stride[axis].value);
      tap = int(rest) + step * greater(int(place) + 1 - int(images.extents[axis + 3]), 0);
      end = lesser(end, distance + 1);
    }
    ESTOC_NO_UNROLL
    for (; tap < end; tap += step) {
      const int reach = geometry.first[axis] + tap * int(geometry.dilation[axis].value);
      int position = reach + at[axis + 1] * int(geometry.stride[axis].value);
      if (geometry.transposed) {
        const auto [place, rest] = geometry.stride[axis].divide(greater(at[axis + 1] - reach, 0));
        position = at[axis + 1] >= reach && rest == 0 ? int(place) : -1;
      }
      if (position >= 0 && position < images.extents[axis + 3]) action(tap, position);
    }
  };
  Sum sum = 0;
  for_taps(0, [&](int tap_z, int z) {
    for_taps(1, [&](int tap_y, int y) {
      for_taps(2, [&](int tap_x, int x) {
        const int64_t taps = filter.offset(Coord<6, int>{0, 0, 0, tap_z, tap_y, tap_x});
        if constexpr (is_same<Weight, void>) {
          sum += (&images(at[0], group, own, z, y, x))[taps];
        } else {
          ESTOC_NO_UNROLL
          for (int read = 0; read < filter.extents[2]; ++read) {
            sum +=
                Sum(convert<float>(images(at[0], group, read, z, y, x))) *
                Sum(convert<float>((&filter.as<const Weight>()(group, own, read, 0, 0, 0))[taps]));
          }
        }
      });
    });
  });
  return sum;
}

/// Adds the terms of a weight's gradient from a box of places in two dimensions, until the sum is
/// NaN.
template <class T>
ESTOC_DEVICE void add_weight_terms(float& sum, const Geometry& geometry, Coord<6, int> weight,
                                   Point corner, Point box) {
  const TensorView<const T, 6> x = geometry.images.as<const T>();
  const TensorView<const T, 6> dy = geometry.places.as<const T>();
  ESTOC_NO_UNROLL
  for (int index = 0; index < box[0] * box[2] * box[3] && !isnan(sum); ++index) {
    const Point at =
        corner + Point{index / box[3] / box[2], 0, index / box[3] % box[2], index % box[3]};
    Coord<6, int> read{at[0], weight[0], weight[2]};
    bool inside = at[0] < int(dy.extents[0]);
    ESTOC_UNROLL
    for (int axis = 1; axis < 3; ++axis) {
      read[axis + 3] = geometry.first[axis] + at[axis + 1] * int(geometry.stride[axis].value) +
                       weight[axis + 3] * int(geometry.dilation[axis].value);
      inside &= at[axis + 1] < int(dy.extents[axis + 3]) &&
                uint32_t(read[axis + 3]) < uint32_t(x.extents[axis + 3]);
    }
    if (inside)
      sum += convert<float>(x[read]) *
             convert<float>(dy(at[0], weight[0], weight[1], 0, at[2], at[3]));
  }
}

/// The rows of some bands are counted through, and each taker has `each` of them. This gives
/// `action` the band, the first row and the count of each piece that one takes.
ESTOC_DEVICE void share_rows(uint32_t taker, uint32_t each, uint32_t all, const Divisor& band_rows,
                             const auto& action) {
  const uint32_t end = lesser((taker + 1) * each, all);
  ESTOC_NO_UNROLL
  for (uint32_t next = taker * each; next < end;) {
    const auto [band, row] = band_rows.divide(next);
    const uint32_t rows = lesser(band_rows.value - row, end - next);
    action(band, row, rows);
    next += rows;
  }
}

/// A factor of zero makes NaN of an infinity or a NaN that a sum does not need. So each NaN among a
/// thread's sums becomes `again(index)`, which sums by the definition.
template <int Count>
ESTOC_DEVICE void mend_sums(float (&sums)[Count], const auto& again) {
  float totals[2] = {};
  ESTOC_UNROLL
  for (int index = 0; index < Count; index += 2)
    totals[index / 2 % 2] += sums[index] * sums[index + 1];
  if (!isa::any_lane(isnan(totals[0] + totals[1]))) return;
  ESTOC_NO_UNROLL
  for (int own = 0; own < Count; ++own) {
    float value = 0;
    ESTOC_UNROLL
    for (int index = 0; index < Count; ++index) value = index == own ? sums[index] : value;
    if (isnan(value)) value = again(own);
    ESTOC_UNROLL
    for (int index = 0; index < Count; ++index) sums[index] = index == own ? value : sums[index];
  }
  __syncwarp();
}

/// In place of `Scale`, as a convolution has no alpha.
struct Unchanged : LinearParams {
  ESTOC_DEVICE auto operator()(const OutputFragment<3>& fragment) const { return fragment.values; }
};

/// An epilogue's axes are the image, the first two of position as one, the last, and the channel.
/// `length` of the lanes lie inside the result.
ESTOC_DEVICE OutputFragment<3> fragment_of(const Geometry& geometry, Point at, int channel,
                                           int length, Vector<float, 2> sums) {
  return {
      sums, {at[0], at[1] * int(geometry.places.extents[4]) + at[2], at[3], channel}, length, 0};
}

/// The host has checked that channels are evenly spaced through all groups.
ESTOC_DEVICE int64_t offset_in(const TensorView<void, 6>& places, Point at, int channel) {
  return places.offset(Coord<6, int>{at[0], 0, channel, at[1], at[2], at[3]});
}

}  // namespace estoc::convolution
