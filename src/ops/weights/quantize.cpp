// Checks a call of `quantize`, and shares its blocks out among teams of threads.
#include "estoc/quantize.hpp"

#include <algorithm>
#include <bit>

#include "ops/expression.hpp"
#include "ops/factor.hpp"
#include "ops/weights/run.hpp"

namespace estoc {
namespace {

using ops::has_vectors;
using ops::refuse;
using runtime::text;

constexpr const char* call = "quantize";
constexpr int64_t usual_threads = 256;
constexpr int64_t threads_per_sm = 2048;
constexpr int64_t sector_bytes = 32;
constexpr int64_t most_partials_each = 32;

bool is_column_major(const ArrayView& view) {
  const int rows = view.rank - 2;
  if (rows < 0 || view.extents[rows] < 2 || view.strides[rows] == 0) return false;
  return view.extents[rows + 1] > 1 &&
         std::abs(view.strides[rows]) < std::abs(view.strides[rows + 1]);
}

ArrayView turned(const ArrayView& view) {
  return runtime::swap_axes(view, view.rank - 2, view.rank - 1);
}

/// Makes the last axis of both as long as their strides allow.
void merge_axes(ArrayView& x, ArrayView& q) {
  const auto continues = [](const ArrayView& view) {
    const int last = view.rank - 1;
    return view.strides[last - 1] == view.extents[last] * view.strides[last];
  };
  while (x.rank > 1 && continues(x) && continues(q)) {
    for (ArrayView* view : {&x, &q}) {
      view->extents[view->rank - 1] *= view->extents[view->rank - 2];
      *view = runtime::remove_axis(*view, view->rank - 2);
    }
  }
}

/// The same call, with rows along the axis that is closest in memory.
struct Problem {
  Problem(const ops::Run& run, const ScaleBlock& given) : x(run[0]), q(run[1]), scale(run[2]) {
    const auto as_matrices = [&] {
      for (ArrayView* view : {&x, &q, &scale}) {
        while (view->rank < 2) *view = runtime::insert_axis(*view, 0);
      }
    };
    as_matrices();
    block = given.value_or(std::array{whole_side, whole_side});
    if (is_column_major(x)) {
      for (ArrayView* view : {&x, &q, &scale}) *view = turned(*view);
      std::ranges::reverse(block);
    }
    if (!given) merge_axes(x, q);
    as_matrices();
    for (const int axis : {0, 1}) {
      const int64_t extent = x.extents[x.rank - 2 + axis];
      block[axis] = block[axis] == whole_side ? extent : std::min(block[axis], extent);
    }
    matrices = given ? 1 : ops::count_matrices(x);
    const int wide = 16 / bytes_of(x.type);
    lanes = has_vectors(x, wide) && has_vectors(q, wide) && block[1] % wide == 0 ? wide : 1;
  }

  ArrayView x;
  ArrayView q;
  ArrayView scale;
  std::array<int64_t, 2> block{};
  int64_t matrices = 1;  ///< That share a scale.
  int lanes = 1;
};

QuantizeParams share_out(const Problem& problem, int sm_count) {
  QuantizeParams params{};
  params.x = ops::stack_of(problem.x);
  params.q = ops::stack_of(problem.q);
  params.scale = ops::stack_of(problem.scale);
  const auto [rows, columns] = problem.block;
  params.block = {rows, columns};
  const int64_t scales =
      ops::count_matrices(problem.scale) * params.scale.extents[0] * params.scale.extents[1];

  const auto whole_power = [](int64_t count) { return int64_t(std::bit_ceil(uint64_t(count))); };
  const int64_t held = QuantizeParams::held(problem.lanes);
  const int64_t vectors = whole_power(columns / problem.lanes);
  int64_t team = ceil_div(vectors * whole_power(rows), held);
  if (team > QuantizeParams::most_threads) team = usual_threads;
  // Neighbouring threads then read neighbouring blocks.
  if (columns * bytes_of(problem.x.type) < sector_bytes && columns < params.x.extents[1]) team = 1;
  const int64_t width = std::min(vectors, team * held);
  params.team_bits = std::countr_zero(uint64_t(team));
  params.width_bits = std::countr_zero(uint64_t(width));
  params.patch = {team * held / width, width * problem.lanes};
  params.patch_counts = {ceil_div(rows, params.patch[0]), ceil_div(columns, params.patch[1])};
  for (int index = 0; index < held; ++index) {
    const Coord<2, int> place = params.slot_place(int(index * team), problem.lanes);
    const Coord<2> reach{std::min<int64_t>(place[0], rows - 1),
                         std::min<int64_t>(place[1], columns - 1)};
    params.steps[index] = {place, params.x.offset(reach), params.q.offset(reach)};
  }

  const int64_t patches = problem.matrices * params.patch_counts[0] * params.patch_counts[1];
  const int64_t to_fill = ceil_div(sm_count * threads_per_sm / team, scales);
  params.parts = std::max<int64_t>(std::min({to_fill, patches, most_partials_each * team}), 1);
  params.patches = patches;
  params.scales = scales;
  return params;
}

}  // namespace

Factor quantize_result(const ArrayView& x, DataType type, const ScaleBlock& block) {
  using enum DataType;
  ops::check_layout(call, {"x", &x});
  ops::check_type(call, "x", x.type, {f16, bf16, f32});
  ops::check_type(call, "the result", type, {e4m3, e5m2, i8});
  const bool by_columns = is_column_major(x);
  ArrayView q = by_columns ? turned(x) : x;
  q.data = nullptr;
  q.type = type;
  q.writable = true;
  runtime::make_row_major(q);
  if (by_columns) q = turned(q);

  ArrayView scale = q;
  scale.type = f32;
  if (!block) {
    scale.rank = 0;
    return scaled(q, scale);
  }
  const auto is_side = [](int64_t side) { return side > 0 || side == whole_side; };
  if (x.rank < 2 || !std::ranges::all_of(*block, is_side)) {
    refuse(call, "x is ", runtime::shape_text(x), " and block is (", (*block)[0], ", ", (*block)[1],
           "); x must be a matrix, and each side at least 1, or -1 for all");
  }
  std::array<int64_t, 2> sides = *block;
  for (const int axis : {0, 1}) {
    int64_t& count = scale.extents[x.rank - 2 + axis];
    const int64_t extent = count;
    count = sides[axis] == whole_side ? 1 : extent == 0 ? 0 : (extent - 1) / sides[axis] + 1;
    if (sides[axis] == whole_side) sides[axis] = std::max<int64_t>(extent, 1);
  }
  runtime::make_row_major(scale);
  const bool broadcasts = std::ranges::max(*block) <= 1;
  return scaled(q, scale, broadcasts ? ScaleBlock{} : sides);
}

Factor quantize(const ArrayView& x, const ArrayView& q, const ArrayView& scale,
                const ScaleBlock& block, const RunOptions& options) {
  const Factor wanted = quantize_result(x, q.type, block);
  const Scaling scaling = wanted.scaling.value_or(Scaling{});
  ops::check_result(call, {"q", &q}, wanted);
  ops::check_result(call, {"scale", &scale}, scaling.array.value_or(ArrayView{}));
  ops::Run run(call, {{"x", &x}}, {{"q", &q}, {"scale", &scale}}, options);
  const Factor result = scaled(q, scale, scaling.block);
  if (runtime::is_empty(scale)) return result;

  const Problem problem(run, block);
  QuantizeParams params = share_out(problem, run.info().sm_count);
  const runtime::KernelSource source =
      ops::weights_source(call, "QuantizeParams", QuantizeParams::most_threads,
                          text("quantize_blocks<TypeOf<", ops::type_source(x.type), ">, TypeOf<",
                               ops::type_source(q.type), ">, ", problem.lanes,
                               params.patches == 1 ? ", true>" : ", false>"),
                          ops::is_fp8(q.type));
  const int64_t team = int64_t{1} << params.team_bits;
  const auto teams = int64_t(params.scales * params.parts);
  const int64_t threads = std::max(team, usual_threads);
  const int64_t blocks = ceil_div(teams, threads / team);
  if (params.parts > 1) {
    params.partials = static_cast<uint32_t*>(run.workspace(teams * int64_t{sizeof(uint32_t)}));
    params.pass = QuantizePass::measure;
    run.launch(source, blocks, int(threads), params);
    params.pass = QuantizePass::divide;
  }
  run.launch(source, blocks, int(threads), params);
  run.finish();
  return result;
}

}  // namespace estoc
