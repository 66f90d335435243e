// Plans the kernel that tabulates a call's groups.
#include "ops/gemm/groups.hpp"

#include "estoc/kernel/gemm/gather_rows.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/padding.hpp"
#include "ops/gemm/sources.hpp"

namespace estoc::ops {
namespace {

static_assert(GroupTableParams::max_results == Epilogue::max_results);

constexpr int64_t cleared_rows_each = 64;  ///< For each block, if no row is in a group.

constexpr int unit = 8;  ///< The elements in 16 bytes.

constexpr int64_t most_gathered_bytes = 1 << 28;

/// In µs, on an H100.
constexpr struct {
  double picking = 4.6e-4;  ///< For a million multiply-adds, which `cp.async` slows.
  double copying = 1.07;    ///< For a million elements.
  double launch = 3;
  int64_t busy_rows = 192;  ///< Smaller groups wait for DRAM, which hides the picking.
} gather_rates;

bool keeps_rows(const Outcome& result) { return result.fold == Fold::none || result.axis == 1; }

void set_cleared(PlanBuilder& builder, GroupTableParams& params, const Fusion& fusion) {
  for (const Outcome& result : fusion.results) {
    if (!keeps_rows(result)) continue;
    const ArrayView& view = result.out.view;
    GroupTableParams::Cleared& cleared = params.cleared[params.results++];
    cleared = {{view.data,
                {view.extents[2], result.fold == Fold::none ? view.extents[3] : 1},
                {view.strides[2], view.strides[3]}},
               bytes_of(view.type)};
    builder.bind(cleared.view.data, result.out);
  }
}

}  // namespace

std::optional<Operand> add_group_table(PlanBuilder& builder, const GemmProblem& piece,
                                       const GemmTraits& traits, const GemmConfig& config,
                                       const GemmGrid& grid) {
  if (!piece.routing || !piece.fusion) return {};
  const Routing& routing = *piece.routing;
  const Fusion& fusion = *piece.fusion;
  GroupTableParams params{};
  params.spacing = traits.spacing;
  params.groups = int(routing.groups);
  params.rows = int(routing.total);
  int64_t spans = routing.groups;
  int64_t blocks = 1;
  if (grid.ragged >= 0) {
    params.tile_rows = cluster_side(config, grid.ragged);
    params.cluster_rows = grid.ragged == 0 ? config.cluster.m : config.cluster.n;
    params.band_tiles = int(grid.band);
    if (routing.scatter)
      set_indices(builder, params.scatter, *routing.scatter, scattered_rows(fusion));
    set_cleared(builder, params, fusion);
    spans = most_group_tiles(routing, config);
    blocks = std::min<int64_t>(ceil_div(routing.total, cleared_rows_each),
                               builder.plan.device->info().sm_count);
  }
  const Operand table = builder.reserve_bytes(sizeof(GroupTable) + spans * sizeof(GroupSpan));
  set_indices(builder, params.ends, routing.ends, 0);
  builder.bind(params.table, table);
  builder.emit(group_table_source(),
               {.blocks = unsigned(blocks), .threads = GroupTableParams::threads},
               builder.parameter(params));
  return table;
}

bool copies_gathered_rows(const GemmTraits& traits) {
  const GemmSize& size = traits.size;
  if (traits.is_narrow() || traits.is_scientific() || !traits.inputs[0].direct ||
      size.k % unit != 0 || size.m < gather_rates.busy_rows * size.groups ||
      (traits.fused && !traits.fused->stages))
    return false;
  const double columns = double(size.n) * (traits.paired ? 2 : 1);
  const double millions = double(size.m) * double(size.k) / 1e6;
  return 2 * size.m * round_up<int64_t>(size.k, line_multiple(size.k)) <= most_gathered_bytes &&
         millions * (gather_rates.picking * columns - gather_rates.copying) > gather_rates.launch;
}

GemmProblem add_gathering(PlanBuilder& builder, GemmProblem piece, const GemmConfig& config) {
  if (!piece.routing || !piece.routing->gather || config.gathers) return piece;
  const Routing& routing = *piece.routing;
  ArrayView shape = distinct_matrices(piece.a).view;
  shape.extents[2] = routing.total;
  const Operand copy = builder.reserve(shape, line_multiple(piece.k()));
  GatherRowsParams params{
      .from = {nullptr, piece.a.view.strides[2] / unit, int(piece.k() / unit), {}},
      .to = nullptr,
      .to_stride = copy.view.strides[2] / unit,
      .rows = int(routing.total)};
  builder.bind(params.from.data, piece.a);
  builder.bind(params.to, copy);
  set_indices(builder, params.from.indices, *routing.gather, routing.gathered_rows);
  builder.emit(
      gather_rows_source(),
      {.blocks = unsigned(ceil_div(params.rows, params.block_rows)), .threads = params.threads},
      builder.parameter(params));
  piece.a = with_batches_of(copy, piece.a);
  return piece;
}

int64_t most_group_tiles(const Routing& routing, const GemmConfig& config) {
  return most_tiles(routing.total, std::max<int64_t>(routing.groups, 1),
                    cluster_side(config, ragged_axis(config)));
}

int64_t scattered_rows(const Fusion& fusion) {
  const std::vector<Outcome>& results = fusion.results;
  const auto found = std::ranges::find_if(results, keeps_rows);
  return found == results.end() ? 0 : found->out.view.extents[2];
}

void set_indices(PlanBuilder& builder, IndexView& field, const Operand& indices, int64_t rows) {
  const ArrayView& view = indices.view;
  field = {view.data, view.strides[0], view.type == DataType::i64, int(rows)};
  builder.bind(field.data, indices);
}

}  // namespace estoc::ops
