// Lays out an operand's copy in the workspace, and builds the launches that make it.
#include "ops/gemm/spreading.hpp"

#include <limits>

#include "ops/gemm/layouts.hpp"
#include "ops/gemm/sources.hpp"

namespace estoc::ops {
namespace {

constexpr int64_t most_units = 1 << 30;
constexpr int unlimited = std::numeric_limits<int>::max();

/// Gives the scales, with one for each of `from`'s lines.
Operand add_line_scales(PlanBuilder& builder, SpreadParams params, const Operand& from) {
  constexpr int threads = 1024;
  const Operand scales = builder.reserve(runtime::slice(from.view, 3, 0, 1), 1);
  const auto& extents = from.view.extents;
  // As few lines as make a sector, unless they are too short to keep the threads busy.
  params.near = Divisor(extents[3] >= threads ? 8 : 32);
  params.far = Divisor(ceil_div<int64_t>(extents[2], params.near.value));
  builder.bind(params.from.data, from);
  builder.bind(params.scales, scales);
  builder.emit(line_scales_source(),
               {.blocks = unsigned(extents[0] * extents[1]) * params.far.value, .threads = threads},
               builder.parameter(params));
  return scales;
}

/// The scales as an input of the epilogue.
Operand over_result(Operand scales, const Operand& input, int side, const ArrayView& result) {
  scales = with_batches_of(scales, input);
  scales.view.strides[3] = 0;
  scales = transposed(scales, side != 0);
  scales.view.extents = result.extents;
  return scales;
}

}  // namespace

void add_spread_copy(PlanBuilder& builder, GemmProblem& problem, int side, const GemmTraits& traits,
                     const GemmConfig& config, const std::optional<Operand>& table, bool diagonal) {
  const bool is_a = (side == 0) != config.swap;
  Operand& input = side == 2 && problem.second ? *problem.second : is_a ? problem.a : problem.b;
  const InputTraits& own = traits.inputs[std::min(side, 1)];
  const bool turned = !(is_a ? config.a : config.b).k_major;
  const Operand from = transposed(distinct_matrices(input), turned);
  const bool by_groups = traits.groups == Groups::k && !slides_along_k(config);
  const int64_t groups = by_groups && problem.routing ? problem.routing->groups : 0;

  const int bytes = bytes_of(from.view.type);
  ArrayView shape = from.view;
  shape.conjugated = false;
  int64_t k = traits.spacing(int(from.view.extents[3]));
  if (by_groups) k = (k / spread_k + groups) * spread_k;
  if (config.parts > 1) k = round_up<int64_t>(k, step_k(config));
  shape.extents[3] = config.parts > 1 ? k / step_k(config) * config.tile.k : k;
  if (config.parts > 1) shape.type = config.a.type;
  const int64_t runs = ceil_div<int64_t>(k, SpreadParams::run(bytes, config.parts));
  const int64_t lines = shape.extents[2];
  // A mirrored triangle is read across the lines, whichever way the matrix is stored.
  const bool across = !runs_along_rows(from) || own.other >= Other::mirrored;
  // There, four neighbouring runs make a warp's writes whole sectors too.
  const int64_t near = across ? std::min<int64_t>(runs, 4) : runs;
  const int64_t units = shape.extents[0] * shape.extents[1] * lines * round_up(runs, near);
  if (shape.extents[3] > most_units || units > most_units) {
    refuse("gemm", "a copy of an operand would be ", runtime::shape_text(shape),
           "; the limit is 2^30 elements in a line, and 2^35 bytes in all");
  }
  const int alignment =
      shape.extents[3] * bytes_of(shape.type) >= 1024 ? full_line_bytes : SpreadParams::sector;
  const Operand to = builder.reserve(shape, alignment / bytes_of(shape.type));

  const bool trimmed = config.trim > Trim::result && is_a == trims_a(config);
  const int reach = cluster_side(config, is_a ? 0 : 1) + step_k(config) + SpreadParams::sector;
  SpreadParams params{.from = tensor(from).as<const void>(),
                      .to = tensor(to),
                      .across_lines = across,
                      .lower = own.lower != turned,
                      .reach = trimmed ? reach : unlimited,
                      .stored_reach = diagonal ? reach : unlimited,
                      .runs = int(runs),
                      .near = Divisor(near),
                      .lines = Divisor(lines),
                      .far = Divisor(ceil_div(runs, near)),
                      .inner_batch = Divisor(shape.extents[1]),
                      .spacing = traits.spacing,
                      .table = nullptr,
                      .groups = int(groups),
                      .scales = nullptr};
  if (config.parts == 2 && problem.fusion) {
    const Operand scales = add_line_scales(builder, params, from);
    const ArrayView result = transposed(problem.d, config.swap).view;
    problem.fusion->scales.push_back({side, over_result(scales, input, side, result)});
    problem.fusion->late_alpha = true;
    builder.bind(params.scales, scales);
  }
  builder.bind(params.from.data, from);
  builder.bind(params.to.data, to);
  if (table && by_groups) builder.bind(params.table, *table);
  builder.emit(spread_source(from.view.type, config.parts, own.other),
               {.blocks = unsigned(ceil_div<int64_t>(units, SpreadParams::threads)),
                .threads = SpreadParams::threads},
               builder.parameter(params));
  input = with_batches_of(transposed(to, turned), input);
}

}  // namespace estoc::ops
