// Chooses the width of a banded kernel's bands, and builds its launches.
#include <ranges>

#include "ops/conv/direct.hpp"
#include "ops/conv/methods.hpp"
#include "ops/conv/operations.hpp"
#include "ops/gemm/cost.hpp"

namespace estoc::ops {
namespace {

using convolution::BandedConfig;
using runtime::text;

constexpr int overhang = BandedConfig::window - 2;
constexpr int most_stages = 12;

/// In cycles, for a step of both teams.
constexpr struct {
  double step = 350;
  double age = 130;
  double line = 3;  ///< For TMA to load one.
  double overlap = 4;
  double start = 2.3;  ///< In µs.
} rates;

struct BandedDesign {
  int cells;
  int images = BandedConfig::cells / cells;
  int64_t bands = 0;
  int64_t all_rows = 0;
  int64_t team_rows = 0;
  int64_t ranks = 0;
  double microseconds = 0;

  [[nodiscard]] int lines() const { return 2 * images * (2 * cells + overhang); }
};

void add_launch(ConvBuilder& builder, const Convolution& convolution) {
  const bool sums_weights = convolution.sums_weights();
  const ArrayView& places = convolution.places();
  const int depth = int(convolution.sweeps[1].taps / 2 + 1);
  const int64_t rows = ceil_div<int64_t>(places.extents[4], 2);
  const int64_t slices = ceil_div<int64_t>(convolution.groups(), BandedConfig::channels);
  const auto design_of = [&](int cells) {
    BandedDesign design{cells};
    design.bands = ceil_div<int64_t>(places.extents[5], 2L * cells);
    design.all_rows = ceil_div<int64_t>(places.extents[0], design.images) * design.bands * rows;
    design.team_rows = ceil_div(
        design.all_rows, std::max<int64_t>(builder.sm_count() / slices, 1) * BandedConfig::teams);
    design.ranks = ceil_div(design.all_rows, design.team_rows * BandedConfig::teams);
    const double steps =
        double(design.team_rows) + (depth - 1) * count_pieces(design.team_rows, rows);
    const double each = soft_max(rates.overlap, {rates.step + rates.age * depth,
                                                 rates.line * BandedConfig::teams *
                                                     (design.lines() + 4 * cells * design.images)});
    const double waves = double(ceil_div<int64_t>(slices * design.ranks, builder.sm_count()));
    // Neighbouring bands run far apart in time, so each reads its overhang from memory.
    const double rereading = double(overhang * (design.bands - 1)) / double(places.extents[5]);
    design.microseconds =
        rates.start +
        soft_max(rates.overlap, {1e6 * waves * steps * each / builder.device().clock_hertz,
                                 moving_once(builder, convolution) * (1 + rereading / 2)}) +
        WeightParts::microseconds(builder, convolution, double(design.ranks));
    return design;
  };
  const BandedDesign design = std::ranges::min(
      std::views::iota(2, BandedConfig::cells + 1) | std::views::transform(design_of), {},
      &BandedDesign::microseconds);
  BandedConfig config{convolution.images().view.type, sums_weights ? DataType::f32 : places.type,
                      depth,
                      round_up(2 * BandedConfig::channels * design.lines(), 1024) +
                          (sums_weights ? BandedConfig::cells_bytes : 0),
                      0};
  const int room =
      sm_shared_bytes(hopper) - reserved_shared_bytes - config.results_at() - config.result_bytes();
  config.stages = std::min(room / BandedConfig::teams / config.stage_bytes, most_stages);
  const DirectKernel kernel = direct_kernel(config);
  builder.offer(
      {direct_candidate(banded_operation, kernel, design.microseconds,
                        text(", bands of ", design.images, "x", design.cells, " cells"))});

  convolution::BandedParams<AnyEpilogue> params{};
  set_box_map(builder, params.images, convolution.images(),
              {BandedConfig::channels, 2 * design.cells + overhang, 2, design.images});
  set_box_map(builder, params.places, sums_weights ? convolution.arrays.a : convolution.arrays.d,
              {BandedConfig::channels, 2 * design.cells, 2, design.images});
  params.slices = Divisor(slices);
  params.bands = Divisor(design.bands);
  params.rows = Divisor(rows);
  params.cells = Divisor(design.cells);
  params.band_images = design.images;
  params.all_rows = uint32_t(design.all_rows);
  params.team_rows = uint32_t(design.team_rows);
  emit_direct(builder, convolution, kernel, params, design.ranks, true,
              {.blocks = unsigned(slices * design.ranks),
               .threads = BandedConfig::threads,
               .shared_bytes = unsigned(config.results_at() + config.result_bytes())});
}

}  // namespace

void add_banded(ConvBuilder& builder, const Convolution& convolution) {
  if (builder.tuning.architecture != hopper || bytes_of(convolution.images().view.type) != 2)
    throw Error("The banded kernels take only types of 16 bits, on Hopper.");
  const auto is_near = [](const Sweep& sweep) {
    return sweep.taps < BandedConfig::window && sweep.stride == 1 && sweep.dilation == 1;
  };
  if (convolution.axes != 2 || convolution.read() * convolution.written() != 1 ||
      !std::ranges::all_of(convolution.sweeps, is_near))
    throw Error(
        "The banded kernels take depthwise filters of up to 7x7, with no stride or dilation.");
  with_direct_result(builder, convolution, true, [&](const Convolution& own) {
    Convolution phase = phases_of(own).front();
    fit_for_boxes(builder, phase, own.images_name());
    check_stores_boxes(phase);
    add_launch(builder, phase);
  });
}

}  // namespace estoc::ops
