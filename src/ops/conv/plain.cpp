// Chooses the plain kernel's runs, and builds its parameters.
#include <ranges>

#include "ops/conv/direct.hpp"
#include "ops/conv/methods.hpp"
#include "ops/conv/operations.hpp"
#include "ops/gemm/cost.hpp"

namespace estoc::ops {
namespace {

using convolution::PlainConfig;
using Params = convolution::PlainParams<AnyEpilogue>;

constexpr int longest_strip = 40;
constexpr int threads_to_fill = 1024;  ///< Of a multiprocessor.

/// In a warp's instructions, of which a multiprocessor issues `each_cycle`; and in µs.
constexpr struct {
  double load = 5;
  double pass = 40;
  double result = 12;
  double each_cycle = 3;
  double latency = 0.35;  ///< Of one pass.
  double start = 2.5;
} rates;

PlainConfig plain_config(const Convolution& convolution) {
  const GemmProblem& arrays = convolution.arrays;
  const bool weights = convolution.sums_weights();
  PlainConfig config{convolution.images().view.type,
                     (weights ? arrays.a : arrays.b).view.type,
                     weights ? DataType::f32 : arrays.d.view.type,
                     arrays.fusion && arrays.fusion->whole,
                     1,
                     weights ? 1 : 0,
                     1,
                     1};
  const Sweep& sweep = convolution.sweeps[2];
  const bool has_no_terms = runtime::is_empty(convolution.filter());
  // A stride leaves phases with no taps, where finding the place would be most of a thread's work.
  if (has_no_terms && !weights) config.run = 8;
  if (convolution.pass == ConvPass::grad_input || has_no_terms) return config;
  for (const int64_t taps :
       {sweep.taps, std::min<int64_t>(sweep.taps, convolution::ragged_taps), int64_t{1}}) {
    for (const int run : {8, 4}) {
      if ((run - 1) * sweep.stride + (taps - 1) * sweep.dilation >= longest_strip) continue;
      config.run = run;
      config.taps = int(taps);
      config.stride = int(sweep.stride);
      config.dilation = taps > 1 ? int(sweep.dilation) : 1;
      return config;
    }
  }
  return config;
}

/// The time of `threads` that each take so many `passes` over a strip.
double predict(const ConvBuilder& builder, const Convolution& convolution,
               const PlainConfig& config, double threads, double passes) {
  const int taps = std::max(config.taps, 1);
  const int strip = (config.run - 1) * config.stride + (taps - 1) * config.dilation + 1;
  const double each =
      passes *
          (rates.pass + rates.load * (strip + (convolution.sums_weights() ? config.run : taps)) +
           config.run * taps) +
      rates.pass + rates.result * config.run;
  const runtime::DeviceInfo& device = builder.device();
  const double issuing =
      1e6 * threads / 32 * each / rates.each_cycle / device.sm_count / device.clock_hertz;
  return rates.start +
         soft_max(3, {issuing, moving_once(builder, convolution), passes * rates.latency});
}

void add_launch(ConvBuilder& builder, const Convolution& convolution, bool folds = false) {
  PlainConfig config = plain_config(convolution);
  config.folds = folds;
  const ArrayView& places = convolution.places();
  const int64_t channels = convolution.groups() * convolution.written();
  Params params{};
  int64_t runs = places.extents[0];
  int64_t passes = convolution.read();
  for (int axis = 0; axis < 3; ++axis) {
    params.runs[axis] = Divisor(ceil_div<int64_t>(std::max<int64_t>(places.extents[axis + 3], 1),
                                                  axis == 2 ? config.run : 1));
    int64_t taps = ceil_div<int64_t>(convolution.filter().extents[axis + 3],
                                     axis == 2 ? std::max(config.taps, 1) : 1);
    if (convolution.pass == ConvPass::grad_input)
      taps = std::min(ceil_div(taps, convolution.sweeps[axis].stride),
                      convolution.sweeps[axis].places);
    params.taps[axis] = Divisor(std::max<int64_t>(taps, 1));
    runs *= params.runs[axis].value;
    passes *= taps;
  }
  int64_t parts = 0;
  if (convolution.sums_weights()) {
    params.inner = Divisor(passes * channels);
    params.outer = Divisor(channels);
    const int64_t wanted =
        ceil_div<int64_t>(int64_t{builder.device().sm_count} * threads_to_fill, params.inner.value);
    params.all_runs = uint32_t(runs);
    params.part_runs = uint32_t(std::max<int64_t>(ceil_div(runs, wanted), 8));
    parts = std::max<int64_t>(ceil_div<int64_t>(runs, params.part_runs), 1);
    params.items = parts * params.inner.value;
    passes = params.part_runs;
  } else {
    const bool channels_last =
        std::abs(places.strides[2]) < std::abs(places.strides[5]) || places.extents[5] == 1;
    // A thread's number, once the inner channels are taken out, must stay under 2^31.
    const bool inner = channels_last || runs * channels >> 31 != 0;
    params.inner = Divisor(inner ? channels : 1);
    params.outer = Divisor(inner ? 1 : channels);
    params.items = runs * channels;
  }
  const DirectKernel kernel = direct_kernel(config);
  builder.offer({direct_candidate(
      plain_operation, kernel,
      predict(builder, convolution, config, double(params.items), double(passes)) +
          WeightParts::microseconds(builder, convolution, double(parts)))});
  emit_direct(builder, convolution, kernel, params, parts, false,
              {.blocks = unsigned(ceil_div<int64_t>(params.items, Params::threads)),
               .threads = Params::threads});
}

}  // namespace

void add_folded(ConvBuilder& builder, const Convolution& convolution) {
  constexpr double most_growth = 4;
  const ArrayView& dy = convolution.arrays.a.view;
  ArrayView shape = dy;
  shape.type = DataType::f32;
  shape.extents[2] = convolution.written() * convolution.taps();
  const double products =
      double(count_elements(dy)) / double(convolution.read()) * double(shape.extents[2]);
  if (products > 0x1p36 || (count_phases(convolution) <= most_phases &&
                            products > most_growth * double(count_elements(convolution.places()))))
    throw Error(
        "The taps overlap, so that their products would take far more memory than the result.");

  // The GEMM's columns are the filter's taps and channels, in whichever order they lie.
  Form form{{{0}, {1, 3, 4, 5}, {2}, {}}};
  Operand filter = convolution.arrays.b;
  if (!flattened(filter, form)) form[1] = {3, 4, 5, 1};
  if (!flattened(filter, form)) filter = builder.copy("w", filter, {{0, 2, 3, 4, 5, 1}});
  Convolution product{ConvPass::forward,
                      convolution.axes,
                      {},
                      {.a = convolution.arrays.a,
                       .b = certain(flattened(filter, form)),
                       .d = builder.reserve_like(shape, {}),
                       .c = {},
                       .precision = convolution.arrays.precision}};
  while (product.arrays.b.view.rank < 6)
    product.arrays.b.view = runtime::insert_axis(product.arrays.b.view, 3);
  add_pointwise(builder, product);

  with_direct_result(builder, convolution, false, [&](Convolution folding) {
    ArrayView& steps = folding.arrays.b.view;
    stack_axes(steps, form[1], 1);
    steps.extents[2] = 1;
    folding.arrays.a = product.arrays.d;
    folding.arrays.a.view.strides[2] = steps.strides[1];
    add_launch(builder, folding, true);
  });
}

void add_plain(ConvBuilder& builder, const Convolution& convolution) {
  const bool in_phases = count_phases(convolution) <= most_phases;
  with_direct_result(builder, convolution, in_phases, [&](const Convolution& own) {
    for (const Convolution& phase : in_phases ? phases_of(own) : std::vector{own})
      add_launch(builder, phase);
  });
}

}  // namespace estoc::ops
