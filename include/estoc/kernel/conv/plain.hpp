// Convolution by fused multiply-adds, for any type and strides. It suits filters that read few
// channels.
#pragma once

#include "estoc/kernel/conv/element.hpp"
#include "estoc/kernel/gemm/windows.hpp"

namespace estoc::convolution {

/// What a run of places reads from one row of an image, at `config.taps` taps.
template <PlainConfig config, class Sum>
struct Strip {
  static constexpr int length =
      (config.run - 1) * config.stride + (config.taps - 1) * config.dilation + 1;

  Sum values[length];

  /// `at` has the run's first place, and `tap` the first of the taps.
  ESTOC_DEVICE Strip(const Geometry& geometry, Point at, int group, int channel,
                     Coord<3, int> tap) {
    using T = TypeOf<config.images>;
    const TensorView<const T, 6> images = geometry.images.as<const T>();
    Coord<6, int> start{at[0], group, channel};
    uint32_t end = uint32_t(images.extents[5]);
    ESTOC_UNROLL
    for (int axis = 0; axis < 3; ++axis) {
      start[axis + 3] = geometry.first[axis] + at[axis + 1] * int(geometry.stride[axis].value) +
                        tap[axis] * int(geometry.dilation[axis].value);
      if (axis < 2 && uint32_t(start[axis + 3]) >= uint32_t(images.extents[axis + 3])) end = 0;
    }
    const T* next = &images[start];
    ESTOC_UNROLL
    for (int index = 0; index < length; ++index, next += images.strides[5]) {
      values[index] = Sum(convert<float>(uint32_t(start[5] + index) < end ? *next : T{}));
    }
  }

  ESTOC_DEVICE Sum operator()(int place, int tap) const {
    return values[place * config.stride + tap * config.dilation];
  }
};

/// The quotient of this thread's number by `inner`, which is under 2^31, and the remainder.
ESTOC_DEVICE Divisor::Result own_item(const auto& params) {
  const uint64_t item = uint64_t{blockIdx.x} * params.threads + threadIdx.x;
  if (item >> 31 == 0) return params.inner.divide(uint32_t(item));
  return {uint32_t(item / params.inner.value), uint32_t(item % params.inner.value)};
}

template <PlainConfig config, class Epilogue>
ESTOC_DEVICE void convolve_plainly(const PlainParams<Epilogue>& params) {
  using Sum = Either<config.whole, int, float>;
  using Weight = TypeOf<config.filter>;
  using Result = TypeOf<config.result>;
  const Geometry& geometry = params.geometry;
  const auto [run, near] = own_item(params);
  Point at = unflattened<3>(run, params.runs);
  const auto [image, far] = params.outer.divide(at[0]);
  const uint32_t channel = near + far;
  at[0] = int(image);
  at[3] *= config.run;
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (int64_t{blockIdx.x} * params.threads + threadIdx.x >= params.items) return;

  Sum sums[config.run] = {};
  if constexpr (config.taps == 0) {
    sums[0] = window_sum<Sum, TypeOf<config.images>, Either<config.folds, void, Weight>>(
        geometry, at, channel);
  } else {
    const TensorView<const Weight, 6> filter = geometry.filter.as<const Weight>();
    const auto [group, own] = geometry.written_channels.divide(channel);
    const Coord<4, int> ends{int(filter.extents[2]), int(filter.extents[3]), int(filter.extents[4]),
                             int(params.taps[2].value)};
    Coord<4, int> pass{};
    ESTOC_NO_UNROLL
    do {
      const Coord<3, int> first{pass[1], pass[2], pass[3] * config.taps};
      const Strip<config, Sum> strip(geometry, at, group, pass[0], first);
      const Weight* weights = &filter(group, own, pass[0], first[0], first[1], first[2]);
      ESTOC_UNROLL
      for (int tap = 0; tap < config.taps; ++tap) {
        if (config.taps == ragged_taps && first[2] + tap >= filter.extents[5]) break;
        const auto weight = Sum(convert<float>(weights[tap * filter.strides[5]]));
        ESTOC_UNROLL
        for (int place = 0; place < config.run; ++place) sums[place] += strip(place, tap) * weight;
      }
    } while (pass.advance(ends));
  }
  Result* to = static_cast<Result*>(geometry.places.data) + offset_in(geometry.places, at, channel);
  ESTOC_UNROLL
  for (const Sum sum : sums) {
    const bool inside = at[3] < geometry.places.extents[5];
    const auto fragment = fragment_of(geometry, at, channel, int{inside}, {bits_as<float>(sum), 0});
    const Result value = convert<Result>(apply(params.epilogue, fragment)[0]);
    if (inside) *to = value;
    to += geometry.places.strides[5];
    ++at[3];
  }
}

/// A thread sums `config.taps` weights over its part of the runs.
template <PlainConfig config, class Params>
ESTOC_DEVICE void sum_weights_plainly(const Params& params) {
  using T = TypeOf<config.filter>;
  const Geometry& geometry = params.geometry;
  const TensorView<const T, 6> dy = geometry.places.template as<const T>();
  const auto [part, weight] = own_item(params);
  const auto [others, read] = geometry.read_channels.divide(weight);
  const auto [taps, channel] = params.outer.divide(others);
  const auto [group, own] = geometry.written_channels.divide(channel);
  const Point pass = unflattened<3>(taps, params.taps);
  const Coord<3, int> first{pass[1], pass[2], pass[3] * config.taps};
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (int64_t{blockIdx.x} * params.threads + threadIdx.x >= params.items) return;

  float sums[config.taps] = {};
  const uint32_t end = lesser((part + 1) * params.part_runs, params.all_runs);
#pragma unroll(config.run == 1 ? 4 : 1)
  for (uint32_t run = part * params.part_runs; run < end; ++run) {
    Point at = unflattened<3>(run, params.runs);
    at[3] *= config.run;
    const Strip<config, float> strip(geometry, at, group, read, first);
    const T* next = &dy(at[0], group, own, at[1], at[2], at[3]);
    const int places = int(dy.extents[5]) - at[3];
    ESTOC_UNROLL
    for (int place = 0; place < config.run; ++place, next += dy.strides[5]) {
      const float factor = convert<float>(isa::load_if(place < places, next));
      ESTOC_UNROLL
      for (int tap = 0; tap < config.taps; ++tap) {
        if (place < places) sums[tap] += strip(place, tap) * factor;
      }
    }
  }
  ESTOC_UNROLL
  for (int tap = 0; tap < config.taps; ++tap) {
    if (config.taps == ragged_taps && first[2] + tap >= geometry.filter.extents[5]) break;
    (&params.partials.first(group, own, read, first[0], first[1],
                            first[2] + tap))[part * params.partials.part_stride] = sums[tap];
  }
}

}  // namespace estoc::convolution
