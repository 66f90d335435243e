// Builds the launches of a patch kernel's design.
#include "ops/conv/direct.hpp"
#include "ops/conv/methods.hpp"
#include "ops/conv/patch_design.hpp"

namespace estoc::ops {
namespace {

using convolution::PatchLayout;
using convolution::PatchWeightsParams;
using runtime::text;
using Params = convolution::PatchParams<AnyEpilogue>;

DirectKernel kernel_of(const PatchDesign& design) {
  return direct_kernel(design.config, 32 * round_up(design.warps * design.blocks_per_sm, 4));
}

Candidate public_candidate(const PatchDesign& design) {
  const auto sides = [](const auto& point, int rank) {
    std::string all;
    for (int axis = 0; axis < rank; ++axis) all += text(axis > 0 ? "x" : "", point[axis]);
    return all;
  };
  return direct_candidate(
      design.shape->name, kernel_of(design), design.microseconds,
      text(", tiles of ", sides(design.tile, 4), " cells of ", sides(design.jobs->cell, 3),
           ", slices of ", design.jobs->slice.held, " to ", design.jobs->slice.written,
           " channels, ", design.blocks_per_sm, "x", design.warps, " warps"));
}

PatchLayout layout_of(const PatchDesign& design) {
  const PatchJobs& jobs = *design.jobs;
  PatchLayout layout{};
  layout.cell[0] = layout.advance[0] = 1;
  for (int axis = 0; axis < 4; ++axis) {
    layout.pitches[axis] = Divisor(design.pitches[axis]);
    if (axis == 0) continue;
    layout.cell[axis] = jobs.cell[axis - 1];
    layout.advance[axis] = jobs.advance[axis - 1];
    layout.lead[axis] = -jobs.low[axis - 1] * (axis == 3 ? jobs.advance[2] : 1);
  }
  layout.channels = Divisor(jobs.slice.held);
  layout.cell_units = Divisor(jobs.cell_units);
  layout.slices = Divisor(design.slices);
  layout.read_step = jobs.slice.read_step;
  layout.written_step = jobs.slice.written;
  layout.jobs = design.job_count();
  layout.job_units = design.job_units;
  std::ranges::copy(jobs.columns, layout.columns);
  for (int job = 0; job < layout.jobs; ++job) {
    layout.lengths[job] = uint16_t(jobs.units[job].size());
    uint16_t* next = &layout.offsets[std::ptrdiff_t{job} * layout.job_units];
    for (const auto& [z, y, unit] : jobs.units[job]) {
      const int along = unit - jobs.low[2] * jobs.cell_units;
      *next++ =
          uint16_t((z - jobs.low[0]) * design.pitches[1] + (y - jobs.low[1]) * design.pitches[2] +
                   along / jobs.cell_units * design.pitches[3] + along % jobs.cell_units);
    }
  }
  return layout;
}

/// `images` must be fit to read.
convolution::PatchSource source_of(const PatchDesign& design, const ArrayView& images) {
  const PatchJobs& jobs = *design.jobs;
  const int width = int(images.extents[5]);
  const bool merged = jobs.slice.held % 8 != 0;
  const int run = merged ? 8 * jobs.cell_units : jobs.slice.held;
  return {.run_units = Divisor(run / 8),
          .cell_runs = merged ? 1 : jobs.advance[2],
          .lead_cells = -jobs.low[2],
          .run_stride = merged || width == 1 ? run : images.strides[5],
          .row_runs = merged ? ceil_div(width, jobs.advance[2]) : width,
          .elements = merged ? width * jobs.slice.held : int(images.extents[1] * images.extents[2]),
          .run_shrink = merged ? run : 0,
          .rows = design.extents[2],
          .thread_rows = design.thread_rows,
          .extents = {Divisor(design.extents[1]),
                      Divisor(ceil_div(design.extents[2], design.thread_rows)),
                      Divisor(design.extents[3])},
          .items = uint32_t(design.items)};
}

Operand add_weights(ConvBuilder& builder, const Convolution& convolution,
                    const PatchDesign& design) {
  PatchWeightsParams params{};
  const int64_t bytes = design.slices * design.weight_bytes();
  const Operand weights = builder.reserve_bytes(bytes);
  set_geometry(builder, params.geometry, convolution);
  params.layout = layout_of(design);
  params.job_columns = Divisor(8L * design.config.bands);
  params.job_units = Divisor(design.job_units);
  params.jobs = Divisor(design.job_count());
  params.elements = uint32_t(bytes / 2);
  builder.bind(params.weights, weights);
  builder.emit(patch_weights_source(),
               {.blocks = ceil_div<unsigned>(params.elements, PatchWeightsParams::threads),
                .threads = PatchWeightsParams::threads},
               builder.parameter(params));
  return weights;
}

void add_design(ConvBuilder& builder, Convolution convolution, const PatchDesign& design) {
  const PatchSlice& slice = design.jobs->slice;
  const bool sums_weights = convolution.sums_weights();
  // The design's time includes these copies.
  const double before = builder.microseconds;
  if (Operand& images = convolution.images(); patch_rows(images.view, slice) == PatchRows::unfit) {
    const bool merged = slice.held % 8 != 0;
    images = builder.copy(convolution.images_name(), images,
                          {.channels = merged && convolution.groups() == 1 ? slice.held : 1,
                           .multiples = {1, 1, 1, 1, 8, merged ? 1 : 8}});
  }
  if (Operand& dy = convolution.arrays.a; sums_weights && !has_vectors(dy.view, slice))
    dy = builder.copy("dy", dy, {});
  builder.microseconds = before;
  const std::optional<Operand> weights =
      sums_weights ? std::nullopt : std::optional(add_weights(builder, convolution, design));

  Params params{};
  params.layout = layout_of(design);
  params.source = source_of(design, convolution.images().view);
  params.tile = design.tile;
  params.shifts = design.shifts;
  params.guards = design.guards;
  for (int axis = 1; axis < 4; ++axis) {
    params.tile_cells[axis - 1] = Divisor(design.tile[axis]);
    params.tiles[axis - 1] =
        Divisor(ceil_div<int64_t>(convolution.places().extents[axis + 2],
                                  int64_t{design.tile[axis]} * design.jobs->cell[axis - 1]));
  }
  params.all_tiles = uint32_t(design.tiles);
  params.cells = design.cells;
  params.slab_groups = Divisor(design.slab_groups);
  params.bands = Divisor(int64_t{design.job_count()} * design.config.bands);
  params.tasks = design.tasks();
  params.stage_bytes = design.stage_bytes;
  params.patch_bytes = design.patch_bytes;
  if (weights) builder.bind(params.weights, *weights);
  emit_direct(builder, convolution, kernel_of(design), params, design.parts(),
              design.config.columns != convolution::Columns::singles,
              {.blocks = unsigned(design.slices * design.ranks),
               .threads = 32U * design.warps,
               .shared_bytes = unsigned(design.shared_bytes)});
}

}  // namespace

void add_patches(ConvBuilder& builder, const Convolution& convolution) {
  if (bytes_of(convolution.images().view.type) != 2)
    throw Error("The patch kernels take only types of 16 bits.");
  const auto add = [&](const Convolution& own) {
    const std::vector<PatchDesign> designs = patch_designs(builder, own);
    if (designs.empty() || designs[0].slices * designs[0].weight_bytes() >> 31 != 0)
      throw Error("No patch kernel of that shape has room for this filter and these channels.");
    std::vector<Candidate> offered;
    std::ranges::transform(designs, std::back_inserter(offered), public_candidate);
    builder.offer(std::move(offered));
    add_design(builder, own, designs[0]);
  };
  with_direct_result(builder, convolution, false, add);
}

}  // namespace estoc::ops
