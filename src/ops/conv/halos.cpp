// Chooses a halo kernel's design, and builds its launches.
#include <cmath>
#include <limits>
#include <ranges>

#include "ops/conv/direct.hpp"
#include "ops/conv/methods.hpp"
#include "ops/conv/operations.hpp"
#include "ops/gemm/cost.hpp"

namespace estoc::ops {
namespace {

using convolution::HaloConfig;
using convolution::HaloWeightsParams;
using convolution::ThinLines;
using runtime::text;
using Params = convolution::HaloParams<AnyEpilogue>;

constexpr int side = HaloConfig::side;
constexpr int most_reach = 32;
constexpr int most_stages = 8;
constexpr int swizzle_period = 1024;

/// Cycles are a multiprocessor's.
constexpr struct {
  double clock = 0.8;  ///< The share of the boost clock that a load of products leaves.
  double line = 4;     ///< Cycles, for TMA to load or store one.
  double thin_line = 1.5;
  double l2_bytes = 40;  ///< In a cycle.
  double storing = 6;    ///< Cycles, for each column of a slab.
  double storing_singly = 30;
  double step = 70;          ///< Cycles that one consumer adds to each step.
  double slab = 300;         ///< And to each slab.
  double short_panels = 10;  ///< Cycles, for a weight gradient's product with lines of 32.
  double overlap = 6;
  double start = 1.7;  ///< In µs.
  double spreading = 1.5;
} rates;

struct HaloDesign {
  HaloConfig config;
  int64_t slices;
  int64_t chunks;
  int64_t row_runs = 1;
  int64_t ranks = 0;
  int shared_bytes = 0;
  double microseconds = 0;
};

/// None, unless threads can copy all channels from one place to the next as words of one unit.
ThinLines thin_lines(const Convolution& convolution) {
  const ArrayView& images = convolution.images().view;
  const Sweep& across = convolution.sweeps[2];
  const int64_t elements = across.stride * convolution.read();
  const bool dense = (images.extents[2] == 1 || images.strides[2] == 1) &&
                     images.strides[5] == convolution.read() && images.strides[4] >= 0 &&
                     images.strides[4] >> 24 == 0;
  if (convolution.groups() > 1 || convolution.pass == ConvPass::grad_input || !dense ||
      elements > 8 || across.dilation > 1 || across.size % across.stride != 0 ||
      (elements | images.strides[0] | images.strides[4] | misalignment(images) / 2) % 2 != 0)
    return {};
  const int64_t lead = (across.first % across.stride + across.stride) % across.stride;
  return {int(elements), int(lead * convolution.read()), int(across.size / across.stride)};
}

/// An input gradient as a forward convolution, each of whose places has the positions of `count`
/// places of `dy`.
Sweep in_cells(const Sweep& sweep, int count) {
  const auto place_of = [&](int64_t position) {
    return int64_t(std::floor(double(position - sweep.first) / double(sweep.stride)));
  };
  const int64_t first = place_of(sweep.stride - 1 - (sweep.taps - 1) * sweep.dilation);
  return {.size = sweep.places,
          .places = ceil_div(sweep.size, count * sweep.stride),
          .taps = place_of(count * sweep.stride - 1) - first + 1,
          .stride = count,
          .first = first};
}

class Halos {
 public:
  /// An input gradient is taken in cells, which are so many places of `dy` high.
  Halos(ConvBuilder& builder, const Convolution& convolution, int cell_height = 0)
      : builder_(builder),
        convolution_(convolution),
        cells_(cell_height > 0),
        grouped_(convolution.groups() > 1),
        written_(cells_ ? int64_t{8} * cell_height * convolution.sweeps[1].stride
                        : convolution.groups() * convolution.written()),
        thin_(thin_lines(convolution)),
        down_(cells_ ? in_cells(convolution.sweeps[1], cell_height) : convolution.sweeps[1]),
        across_(cells_ ? in_cells(convolution.sweeps[2], 1) : convolution.sweeps[2]),
        pitch_(side + int((across_.taps - 1) * across_.dilation)),
        slabs_(convolution.places().extents[0] * ceil_div<int64_t>(down_.places, side) *
               ceil_div<int64_t>(across_.places, side)) {
    std::vector lines{64, 32};
    if (is_thin()) {
      const int units = round_up(
          ceil_div(thin_.lead + int(across_.taps * convolution.read()), thin_.elements), 2);
      across_.first = (across_.first - thin_.lead / convolution.read()) / across_.stride;
      across_.taps = 1;
      pitch_ = side + units - 1;
      lines = {8 * units};
    }
    for (const int line : lines) {
      if (grouped_ && line % convolution_.read() != 0) continue;
      if (convolution_.sums_weights()) {
        try_weights(line);
      } else {
        try_results(line);
      }
    }
    std::ranges::stable_sort(designs_, {}, &HaloDesign::microseconds);
  }

  /// Of the best design.
  [[nodiscard]] double microseconds() const {
    return designs_.empty() ? std::numeric_limits<double>::infinity() : designs_[0].microseconds;
  }

  void add() {
    if (designs_.empty())
      throw Error("No halo kernel has room for this filter and these channels.");
    const HaloDesign& design = designs_.front();
    const HaloConfig& config = design.config;
    builder_.offer(
        {direct_candidate(halo_operation, direct_kernel(config), design.microseconds,
                          text(", ", config.consumers, "x", config.slabs, " slabs, ",
                               config.columns, " columns, lines of ", config.line, " channels"))});
    add_design(design);
  }

 private:
  [[nodiscard]] bool is_thin() const { return thin_.elements > 0; }
  [[nodiscard]] int64_t steps(const HaloDesign& design) const {
    return design.chunks * down_.taps * across_.taps;
  }

  [[nodiscard]] int patch_rows(const HaloConfig& config) const {
    const int64_t taps = convolution_.sums_weights() && !is_thin() ? config.consumers : down_.taps;
    return int((side - 1) * down_.stride + (taps - 1) * down_.dilation + 1);
  }

  /// The cycles to load one patch.
  [[nodiscard]] double patch_cycles(const HaloConfig& config) const {
    return (is_thin() ? rates.thin_line : rates.line) * pitch_ * patch_rows(config);
  }

  [[nodiscard]] HaloDesign start(int line, int columns, int slabs, int consumers) const {
    HaloConfig config{convolution_.images().view.type,
                      convolution_.sums_weights() ? DataType::f32 : convolution_.places().type,
                      line,
                      columns,
                      columns,
                      slabs,
                      consumers,
                      0,
                      2,
                      0,
                      false,
                      thin_.elements / 2,
                      cells_};
    config.patch_bytes =
        round_up(config.line_bytes() * pitch_ * patch_rows(config), swizzle_period);
    return {config, ceil_div<int64_t>(written_, convolution_.sums_weights() ? 64 : columns),
            grouped_ ? 1 : ceil_div<int64_t>(convolution_.read(), line)};
  }

  void try_results(int line) {
    for (int columns = cells_ ? int(written_) : 32; columns <= 256 && columns < written_ + 32;
         columns += 32) {
      if (grouped_ && columns != line) continue;
      for (const auto& [consumers, slabs] : {std::pair{3, 1}, {2, 1}, {2, 2}, {1, 1}}) {
        if (slabs * columns > (consumers == 3 ? 192 : 320)) continue;
        HaloDesign design = start(line, columns, slabs, consumers);
        HaloConfig& config = design.config;
        if (grouped_) config.width = std::max(int(convolution_.read()), 16);
        config.mends = is_thin() || cells_ || (grouped_ && convolution_.read() < config.width);
        const int64_t steps = this->steps(design);
        if (design.slices * steps * config.step_bytes() >> 31 != 0) continue;
        const auto fitting = [&] { return (room - config.weights_at()) / config.step_bytes(); };
        if (fitting() < steps) {
          config.weight_stages = std::min(fitting(), 2 * most_stages);
          if (config.weight_stages < 3) continue;
        }
        const int held = config.weight_stages > 0 ? config.weight_stages : int(steps);
        const int stage = consumers * slabs * config.patch_bytes;
        config.patch_stages = std::min(
            2 + (room - config.weights_at() - held * config.step_bytes()) / stage, most_stages);
        design.shared_bytes = config.weights_at() + held * config.step_bytes();
        predict_results(design);
      }
    }
  }

  void try_weights(int line) {
    HaloDesign design =
        is_thin() ? start(line, line / 2 * int(down_.taps), 1, 2)
                  : start(line, line * int(across_.taps), 1, int(std::min<int64_t>(down_.taps, 3)));
    HaloConfig& config = design.config;
    if (config.columns > 192 || (grouped_ && line != 64)) return;
    if (is_thin()) config.width = 8 * int(down_.taps);
    const int stage = HaloConfig::gradient_bytes + config.patch_bytes;
    config.patch_stages = std::min((room - HaloConfig::barrier_bytes) / stage, most_stages);
    if (config.patch_stages < 2) return;
    config.mends = down_.places % (side / 2) != 0 || across_.places % side != 0;
    if (!is_thin()) design.row_runs = ceil_div<int64_t>(down_.taps, config.consumers);
    design.slices *= design.chunks * design.row_runs;
    design.shared_bytes =
        HaloConfig::barrier_bytes +
        std::max(config.patch_stages * stage, 4 * 64 * config.consumers * config.sums_pitch());
    const double steps = 2 * double(ceil_div<int64_t>(down_.places, side / 2)) /
                         double(ceil_div<int64_t>(down_.places, side));
    const double each = soft_max(
        rates.overlap,
        {config.consumers * steps * config.columns / config.width *
             (product_cycles(config) + (line == 32 && !is_thin() ? rates.short_panels : 0)),
         rates.line * HaloConfig::places + patch_cycles(config)});
    const double turns = share(design, slabs_);
    note(design, turns * each + rates.storing * config.consumers * config.columns,
         WeightParts::microseconds(builder_, convolution_, double(design.ranks)));
  }

  /// A narrow product waits for shared memory.
  [[nodiscard]] static double product_cycles(const HaloConfig& config) {
    return std::max(config.width / 2, 18 + config.width / 4);
  }

  /// Sets the blocks of a slice, and gives the turns of the busiest multiprocessor.
  double share(HaloDesign& design, int64_t turns) const {
    const int sms = builder_.sm_count();
    design.ranks = std::clamp<int64_t>(sms / design.slices, 1, turns);
    const int64_t each = ceil_div(turns, design.ranks);
    design.ranks = ceil_div(turns, each);
    return double(each * ceil_div<int64_t>(design.slices * design.ranks, sms));
  }

  void predict_results(HaloDesign design) {
    const HaloConfig& config = design.config;
    const int slabs = config.consumers * config.slabs;
    const double steps = double(this->steps(design));
    const double weights = steps * config.step_bytes() / rates.l2_bytes;
    const bool streams = config.weight_stages > 0;
    const double storing =
        config.slabs *
        (rates.slab + (cells_ ? rates.storing_singly : rates.storing) * config.columns);
    const double multiplying = slabs * steps * config.line / 16 * product_cycles(config);
    const double loading =
        slabs *
        (double(design.chunks) * patch_cycles(config) +
         (cells_ || is_thin() ? 0
                              : rates.line * HaloConfig::places * config.columns / config.panel()));
    // Consumers that share a ring of weights finish together.
    const double each = soft_max(
        rates.overlap, {multiplying + (streams ? storing : 0), loading + (streams ? weights : 0),
                        multiplying / config.consumers + steps * rates.step + storing});
    const double turns = share(design, ceil_div<int64_t>(slabs_, slabs));
    note(
        design, turns * each + (streams ? 0 : weights + storing),
        rates.spreading + builder_.moving(2 * double(design.slices) * steps * config.step_bytes()));
  }

  void note(HaloDesign design, double cycles, double others) {
    design.microseconds =
        rates.start + others +
        soft_max(rates.overlap, {1e6 * cycles / (rates.clock * builder_.device().clock_hertz),
                                 moving_once(builder_, convolution_)});
    designs_.push_back(design);
  }

  [[nodiscard]] uint32_t read_step(const HaloConfig& config) const {
    return grouped_ ? config.line : 0;
  }

  Operand add_weights(const HaloDesign& design) {
    const HaloConfig& config = design.config;
    const int64_t bytes = design.slices * steps(design) * config.step_bytes();
    const Operand weights = builder_.reserve_bytes(bytes);
    HaloWeightsParams params{.geometry = {},
                             .width = Divisor(config.width),
                             .line_units = Divisor(config.line / 8),
                             .taps = {{}, Divisor(down_.taps), Divisor(across_.taps)},
                             .chunks = Divisor(design.chunks),
                             .thin = thin_,
                             .first = {int(down_.first), int(across_.first)},
                             .cells = cells_,
                             .columns = uint32_t(config.columns),
                             .read_step = read_step(config),
                             .units = uint32_t(bytes / 16),
                             .weights = {}};
    set_geometry(builder_, params.geometry, convolution_);
    builder_.bind(params.weights, weights);
    builder_.emit(halo_weights_source(),
                  {.blocks = ceil_div<unsigned>(params.units, HaloWeightsParams::threads),
                   .threads = HaloWeightsParams::threads},
                  builder_.parameter(params));
    return weights;
  }

  void add_design(const HaloDesign& design) {
    const HaloConfig& config = design.config;
    const std::optional<Operand> weights =
        convolution_.sums_weights() ? std::nullopt : std::optional(add_weights(design));
    Params params{};
    if (!is_thin())
      set_box_map(builder_, params.patches, convolution_.images(),
                  {config.line, pitch_, patch_rows(config), 1});
    for (const auto& [own, sweep] : {std::pair{&params.down, down_}, {&params.across, across_}})
      *own = {int(sweep.taps), int(sweep.first), int(sweep.stride), int(sweep.dilation)};
    params.slabs[1] = Divisor(ceil_div<int64_t>(down_.places, side));
    params.slabs[2] = Divisor(ceil_div<int64_t>(across_.places, side));
    params.slices = Divisor(design.slices);
    params.chunks = Divisor(design.chunks);
    params.row_runs = Divisor(design.row_runs);
    params.all_slabs = uint32_t(slabs_);
    params.ranks = uint32_t(design.ranks);
    params.read_step = read_step(config);
    params.pitch = Divisor(pitch_);
    params.thin = thin_;
    params.patch_lines = pitch_ * patch_rows(config);
    if (!weights) {
      set_box_map(builder_, params.places, convolution_.arrays.a, {64, side, side, 1});
    } else {
      builder_.bind(params.weights, *weights);
      if (!cells_)
        set_box_map(builder_, params.places, convolution_.arrays.d, {config.panel(), side, 2, 1});
    }
    emit_direct(builder_, convolution_, direct_kernel(config), params, design.ranks, !cells_,
                {.blocks = unsigned(design.slices * design.ranks),
                 .threads = unsigned(config.threads()),
                 .shared_bytes = unsigned(design.shared_bytes)});
  }

  static constexpr int room = sm_shared_bytes(hopper) - reserved_shared_bytes;

  ConvBuilder& builder_;
  const Convolution& convolution_;
  bool cells_;
  bool grouped_;
  int64_t written_;  ///< The columns of all slices.
  ThinLines thin_;
  Sweep down_;  ///< As the kernel sees them.
  Sweep across_;
  int pitch_;
  int64_t slabs_;
  std::vector<HaloDesign> designs_;
};

}  // namespace

void add_halos(ConvBuilder& builder, const Convolution& convolution) {
  if (builder.tuning.architecture != hopper || bytes_of(convolution.images().view.type) != 2)
    throw Error("The halo kernels take only types of 16 bits, on Hopper.");
  const bool thin = thin_lines(convolution).elements > 0;
  const auto is_near = [&](const Sweep& sweep) {
    return sweep.stride <= (thin || convolution.pass == ConvPass::grad_input ? 8 : 1) &&
           (sweep.taps - 1) * sweep.dilation <= most_reach && sweep.dilation <= most_reach;
  };
  if (convolution.axes != 2 || !std::ranges::all_of(convolution.sweeps, is_near) ||
      count_phases(convolution) > most_phases)
    throw Error(
        "The halo kernels take short filters in two dimensions, with a stride of 1 but for a "
        "stem.");
  if (convolution.groups() > 1 && convolution.read() != convolution.written())
    throw Error("In the halo kernels, a group reads as many channels as it writes.");
  const bool in_cells = convolution.pass == ConvPass::grad_input && convolution.groups() == 1 &&
                        convolution.sweeps[2].stride * convolution.written() <= 8;
  with_direct_result(builder, convolution, !in_cells, [&](Convolution own) {
    fit_for_boxes(builder, own, thin ? nullptr : own.images_name());
    if (in_cells) {
      std::array heights{Halos(builder, own, 1), Halos(builder, own, 2), Halos(builder, own, 4)};
      return std::ranges::min_element(heights, {}, &Halos::microseconds)->add();
    }
    for (const Convolution& phase : phases_of(own)) {
      if (phase.taps() == 0) {
        add_plain(builder, phase);
        continue;
      }
      check_stores_boxes(phase);
      Halos(builder, phase).add();
    }
  });
}

}  // namespace estoc::ops
