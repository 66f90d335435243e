// Chooses a sliding kernel's strips and warps, and builds its launches.
#include "ops/conv/direct.hpp"
#include "ops/conv/methods.hpp"
#include "ops/conv/operations.hpp"
#include "ops/gemm/cost.hpp"

namespace estoc::ops {
namespace {

using convolution::SlidingConfig;
using runtime::text;
using Params = convolution::SlidingParams<AnyEpilogue>;

constexpr int most_taps = 16;
constexpr int widest_load = 8;  ///< In bytes.
constexpr int working_registers = 40;

/// In a warp's instructions, of which each of four schedulers issues `issue` in a cycle.
constexpr struct {
  double load = 3;
  double store = 3;
  double step = 30;
  double piece = 100;
  double weight = 4;
  double issue = 0.8;
  double latency = 1100;  ///< In cycles.
  double moving = 1.15;   ///< Times what its bytes take, as they move in short runs.
  double overlap = 3;
  double start = 1.5;  ///< In µs.
} rates;

struct SlidingDesign {
  SlidingConfig config;
  int64_t slices = 0;
  int64_t strips = 0;
  int64_t all_rows = 0;
  int64_t warp_rows = 0;
  int64_t ranks = 0;
  int shared_bytes = 0;
  double microseconds = 0;
};

/// Whether so many neighbouring channels form aligned vectors.
bool has_runs(const ArrayView& view, int channels) {
  const std::optional<Operand> flat = flattened({view, 0}, {{{0}, {4}, {5}, {1, 2}}});
  return flat && has_vectors(flat->view, channels);
}

int registers_of(const SlidingConfig& config, bool sums_weights) {
  const int size = bytes_of(config.type);
  return config.channels * (config.weights() + config.depth() * config.run) +
         config.length() * config.read() * (4 + config.stride[0] * size) / 4 +
         (sums_weights ? config.run * config.channels * size / 4 : 0) + working_registers;
}

SlidingDesign design_of(const ConvBuilder& builder, const Convolution& convolution,
                        const SlidingConfig& config) {
  const bool sums_weights = convolution.sums_weights();
  const ArrayView& places = convolution.places();
  const int64_t rows = places.extents[4];
  SlidingDesign design{config};
  design.slices = ceil_div<int64_t>(convolution.groups() * config.group,
                                    int64_t{config.lanes} * config.channels);
  design.strips = ceil_div<int64_t>(places.extents[5], config.run);
  design.all_rows = ceil_div<int64_t>(places.extents[0] * design.strips, 32 / config.lanes) * rows;
  design.warp_rows = ceil_div(
      design.all_rows, std::max<int64_t>(builder.sm_count() / design.slices, 1) * config.warps);
  design.ranks = ceil_div(design.all_rows, design.warp_rows * config.warps);
  const int count = config.channels * config.weights();
  design.shared_bytes = 4 * (sums_weights ? 32 * config.warps : config.lanes) * (count + 1);

  const auto each = double(design.warp_rows);
  const double pieces = count_pieces(design.warp_rows, rows);
  const double steps = each + pieces * (config.depth() - 1);
  const double step =
      rates.step + config.stride[0] * config.length() * (rates.load + config.read()) +
      (sums_weights ? config.run * (rates.load + config.depth() * config.channels) : 0);
  const double row =
      config.run * (count + (sums_weights ? 0 : rates.store + config.channels / 2.0));
  const double issuing = (steps * step + each * row + pieces * rates.piece + count * rates.weight) *
                         config.warps / 4 / rates.issue;
  const double waiting = (steps + 2) * rates.latency;
  const double waves = double(ceil_div<int64_t>(design.slices * design.ranks, builder.sm_count()));
  const double each_cycle = 1e6 * waves / builder.device().clock_hertz;
  design.microseconds =
      rates.start +
      soft_max(rates.overlap, {each_cycle * issuing, each_cycle * waiting,
                               rates.moving * moving_once(builder, convolution)}) +
      WeightParts::microseconds(builder, convolution, double(design.ranks));
  return design;
}

std::vector<SlidingDesign> list_designs(const ConvBuilder& builder,
                                        const Convolution& convolution) {
  const bool sums_weights = convolution.sums_weights();
  const ArrayView& images = convolution.images().view;
  const Sweep& down = convolution.sweeps[1];
  const Sweep& across = convolution.sweeps[2];
  SlidingConfig config{images.type,
                       sums_weights ? DataType::f32 : convolution.places().type,
                       int(convolution.read()),
                       0,
                       0,
                       {int(down.taps), int(across.taps)},
                       {int(down.stride), int(across.stride)},
                       0,
                       0,
                       false,
                       position_stride(images, 5),
                       convolution.places().strides[5]};
  const int room = sm_shared_bytes(builder.tuning.architecture) - reserved_shared_bytes;
  std::vector<SlidingDesign> all;
  for (config.channels = 2; config.read() * bytes_of(config.type) <= widest_load;
       config.channels *= 2) {
    if (!has_runs(images, config.read()) || !has_runs(convolution.places(), config.channels)) break;
    for (config.run = 1; config.run <= 8 && config.length() <= 32; ++config.run) {
      const int registers = registers_of(config, sums_weights);
      config.warps = std::min(sm_registers / 128 / registers * 4, 24);
      config.ragged = across.places % config.run != 0;
      for (config.lanes = 32; config.lanes >= 16 && registers < 256; config.lanes /= 2) {
        const SlidingDesign design = design_of(builder, convolution, config);
        if (design.shared_bytes <= room) all.push_back(design);
      }
    }
  }
  return all;
}

void add_launch(ConvBuilder& builder, const Convolution& convolution) {
  const std::vector<SlidingDesign> designs = list_designs(builder, convolution);
  if (designs.empty())
    throw Error(
        "The sliding kernels need aligned pairs of channels, and registers for the filter.");
  const SlidingDesign design = std::ranges::min(designs, {}, &SlidingDesign::microseconds);
  const SlidingConfig& config = design.config;
  const DirectKernel kernel = direct_kernel(config);
  builder.offer({direct_candidate(sliding_operation, kernel, design.microseconds,
                                  text(", strips of ", config.run, " places, ", config.lanes, "x",
                                       config.channels, " channels, ", config.warps, " warps"))});
  Params params{};
  params.slices = Divisor(design.slices);
  params.strips = Divisor(design.strips);
  params.rows = Divisor(convolution.places().extents[4]);
  params.all_rows = uint32_t(design.all_rows);
  params.warp_rows = uint32_t(design.warp_rows);
  emit_direct(builder, convolution, kernel, params, design.ranks, true,
              {.blocks = unsigned(design.slices * design.ranks),
               .threads = 32U * config.warps,
               .shared_bytes = unsigned(design.shared_bytes)});
}

}  // namespace

void add_sliding(ConvBuilder& builder, const Convolution& convolution) {
  if (bytes_of(convolution.images().view.type) == 1)
    throw Error("The sliding kernels take no type of 8 bits.");
  if (convolution.read() != convolution.written() || 4 % convolution.read() != 0)
    throw Error("In the sliding kernels, a group reads and writes 1, 2 or 4 channels.");
  const auto is_near = [](const Sweep& sweep) {
    return sweep.taps <= most_taps && sweep.stride <= sweep.taps && sweep.dilation == 1;
  };
  if (convolution.axes > 2 || !std::ranges::all_of(convolution.sweeps, is_near) ||
      count_phases(convolution) > most_phases) {
    throw Error(
        "The sliding kernels take short filters in up to two dimensions, whose taps leave no "
        "position out.");
  }
  with_direct_result(builder, convolution, true, [&](const Convolution& own) {
    for (const Convolution& phase : phases_of(own)) add_launch(builder, phase);
  });
}

}  // namespace estoc::ops
