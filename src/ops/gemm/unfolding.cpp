// Describes windows to the cost model, to the Sources and to TMA.
#include "ops/gemm/unfolding.hpp"

#include <numeric>

namespace estoc::ops {
namespace {

/// How far the last window starts past the image's last position.
int64_t upper_corner(const Sweep& sweep) {
  return sweep.first + (sweep.places - 1) * sweep.stride - (sweep.size - 1);
}

void set_common(PlanBuilder& builder, WindowParams& params, const Unfolding& unfolding,
                const GemmConfig& config) {
  const ArrayView& images = unfolding.images.view;
  params.images = {images.data, {images.extents[0]}, {images.strides[0]}};
  params.group_stride = images.strides[1];
  params.channels = int(images.extents[2]);
  params.room = Divisor(channel_room(config, images.extents[2]));
  params.stride[0] = 1;
  int64_t places = 1;
  for (int axis = 0; axis < 3; ++axis) {
    const Sweep& sweep = unfolding.sweeps[axis];
    params.images.extents[axis + 1] = sweep.size;
    params.images.strides[axis + 1] = images.strides[axis + 3];
    params.places[axis] = Divisor(sweep.places);
    params.taps[axis] = Divisor(sweep.taps);
    params.first[axis + 1] = int(sweep.first);
    params.stride[axis + 1] = int(sweep.stride);
    params.dilation[axis + 1] = int(sweep.dilation);
    places *= sweep.places;
  }
  params.batch_places = int(places);
  builder.bind(params.images.data, unfolding.images);
}

TensorMapSpec windows_map(const Unfolding& unfolding, int lines) {
  const ArrayView& images = unfolding.images.view;
  const int bytes = bytes_of(images.type);
  const int axes = unfolding.form.axes;
  TensorMapSpec spec{.data = images.data,
                     .element_bytes = bytes,
                     .rank = axes + 2,
                     .extents = {uint64_t(images.extents[1] * images.extents[2])},
                     .stride_bytes = {},
                     .box = {uint32_t(full_line_bytes / bytes), uint32_t(lines)},
                     .swizzle_bytes = full_line_bytes,
                     .l2_fetch_bytes = 128};
  for (int index = 0; index <= axes; ++index) {
    const int axis = index == axes ? 0 : 5 - index;
    spec.extents[index + 1] = images.extents[axis];
    spec.stride_bytes[index + 1] = images.extents[axis] > 1 ? images.strides[axis] * bytes : 128;
    if (index == axes) break;
    const Sweep& sweep = unfolding.sweeps[2 - index];
    spec.windows.lower[index] = int(sweep.first);
    spec.windows.upper[index] = int(upper_corner(sweep));
    spec.windows.steps[index] = uint32_t(sweep.stride);
  }
  return spec;
}

}  // namespace

bool tma_can_sweep(int axes, const std::array<Sweep, 3>& sweeps) {
  const int64_t range = axes == 1 ? 1 << 16 : axes == 2 ? 1 << 8 : 1 << 5;
  return std::ranges::all_of(sweeps, [&](const Sweep& sweep) {
    const auto [low, high] = std::minmax({sweep.first, upper_corner(sweep)});
    return sweep.stride <= 8 && 2 * low >= -range && 2 * high < range &&
           (sweep.taps - 1) * sweep.dilation < range;
  });
}

void add_window_traits(GemmTraits& traits, const GemmProblem& problem, const Unfolding& unfolding) {
  const ArrayView& images = unfolding.images.view;
  WindowTraits& own = traits.windows.emplace(
      WindowTraits{unfolding.form, unfolding.loop, 1, images.extents[2], images.extents[1] > 1});
  double repeats = 1;
  for (const Sweep& sweep : unfolding.sweeps) {
    own.taps *= sweep.taps;
    repeats *= std::max(1.0, double(sweep.places * sweep.taps) / double(sweep.size));
  }
  const bool along_k = unfolding.form.along_k;
  const int64_t pitch = images.extents[5] > 1 ? images.strides[5] * bytes_of(images.type) : 0;
  traits.inputs[along_k ? 1 : 0] = {.format = {images.type, !along_k},
                                    .matrices = traits.size.batches,
                                    .straddling = 1 - double(std::gcd(pitch, 128)) / 128,
                                    .repeats = repeats};
  if (!along_k) traits.inputs[1].matrices = problem.d.view.extents[1];
  traits.parts = unfolding.parts;
  traits.scatters = unfolding.nested.has_value();
}

void set_windows(PlanBuilder& builder, CopyWindowsParams& params, const Unfolding& unfolding,
                 const GemmConfig& config) {
  set_common(builder, params.windows, unfolding, config);
}

void set_windows(PlanBuilder& builder, WindowSourceParams& params, const Unfolding& unfolding,
                 const GemmConfig& config) {
  set_common(builder, params.windows, unfolding, config);
  params.first_tap = unfolding.first_tap;
  params.tap_steps = unfolding.tap_steps;
  const bool is_a = window_axis(config) == 2;
  TensorMap& map = (is_a ? params.a_maps : params.b_maps).whole;
  builder.plan.device->encode(map, windows_map(unfolding, sharing_of(config, is_a).lines));
  builder.bind(map, unfolding.images);
}

}  // namespace estoc::ops
