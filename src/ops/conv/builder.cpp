// Plans the copies before a convolution, and the passes after it.
#include "ops/conv/builder.hpp"

#include <bit>
#include <ranges>

#include "ops/conv/operations.hpp"
#include "ops/conv/sources.hpp"
#include "ops/gemm/choice.hpp"
#include "ops/gemm/planner.hpp"

namespace estoc::ops {
namespace {

using convolution::RearrangeParams;

constexpr double dram_efficiency = 0.88;
constexpr double copy_efficiency = 0.6;
constexpr double copy_start = 2.5;  ///< In µs.

struct CopyAxis {
  int64_t from_extent = 1;
  int64_t from_stride = 0;
  int64_t extent = 1;
  int64_t stride = 0;
};

/// Six, of which the last is the nearest in `to`, and the one before it the nearest other in
/// `from`.
std::vector<CopyAxis> copy_axes(const ArrayView& from, const ArrayView& to) {
  std::vector<CopyAxis> loose;
  for (int axis = 0; axis < to.rank; ++axis) {
    if (to.extents[axis] > 1 && to.strides[axis] != 0)
      loose.push_back({from.extents[axis], from.strides[axis], to.extents[axis], to.strides[axis]});
  }
  std::ranges::sort(loose, {}, [](const CopyAxis& axis) { return std::abs(axis.stride); });
  std::vector<CopyAxis> axes;
  for (const CopyAxis& axis : loose) {
    CopyAxis* inner = axes.empty() ? nullptr : &axes.back();
    if (inner != nullptr && inner->from_extent == inner->extent &&
        axis.stride == inner->stride * inner->extent &&
        axis.from_stride == inner->from_stride * inner->extent) {
      inner->from_extent *= axis.from_extent;
      inner->extent *= axis.extent;
    } else {
      axes.push_back(axis);
    }
  }
  if (axes.size() > 2) {
    std::ranges::sort(axes.begin() + 1, axes.end(), {},
                      [](const CopyAxis& axis) { return std::abs(axis.from_stride); });
  }
  axes.resize(6);
  std::ranges::reverse(axes);
  return axes;
}

/// The form in which the epilogue's reductions are those of a GEMM. Without `flat`, each image is a
/// matrix.
Form finishing_form(const Convolution& convolution, bool flat) {
  if (convolution.sums_weights())
    return flat ? Form{{{}, {}, {0, 1, 3, 4, 5}, {2}}} : Form{{{}, {0, 1}, {3, 4, 5}, {2}}};
  return flat ? Form{{{}, {}, {0, 3, 4, 5}, {1, 2}}} : Form{{{}, {0}, {3, 4, 5}, {1, 2}}};
}

}  // namespace

int untraced_scalars(const Epilogue::State& epilogue, std::size_t arguments) {
  return fixed_scalars + int(arguments + epilogue.constants.size() + factor_buffers.size());
}

ConvBuilder::ConvBuilder(runtime::Device& device, const GemmTuning& given,
                         const Convolution& convolution)
    : PlanBuilder(device), tuning(given) {
  tuning.architecture = planned_architecture(given, device.info(), "conv");
  adopt(convolution.arrays);
}

double ConvBuilder::moving(double bytes) const {
  return 1e6 * bytes / (dram_efficiency * device().dram_bytes_per_second);
}

void ConvBuilder::offer(std::vector<Candidate> some) {
  std::ranges::stable_sort(some, {}, &Candidate::predicted_microseconds);
  const double least = some.at(0).predicted_microseconds;
  microseconds += least;
  // A GEMM that is folded, or one of several phases, is named before a plain launch beside it.
  const auto rank = [](const Candidate& one) {
    return std::pair{one.operation != plain_operation, one.predicted_microseconds};
  };
  if (candidates.empty() || rank(some[0]) > rank(candidates[0])) candidates = std::move(some);
}

Operand ConvBuilder::reserve_like(ArrayView view, const Arrangement& arrangement) {
  int64_t elements = 1;
  view.extents[2] = round_up(view.extents[2], arrangement.channels);
  for (const int axis : arrangement.order | std::views::reverse) {
    view.strides[axis] = round_up(elements, arrangement.multiples[axis]);
    elements = view.strides[axis] * view.extents[axis];
  }
  view.data = reserve_bytes(elements * bytes_of(view.type)).view.data;
  return {view, workspace_buffer};
}

void ConvBuilder::rearrange(const Operand& from, const Operand& to) {
  if (runtime::is_empty(to.view)) return;
  const std::vector<CopyAxis> axes = copy_axes(from.view, to.view);
  constexpr int tile_bits = std::countr_zero(unsigned{RearrangeParams::tile});
  const auto bits = [&](int axis) { return int(std::bit_width(uint64_t(axes[axis].extent - 1))); };
  RearrangeParams params{};
  params.down_bits = std::min(bits(4), tile_bits - std::min(bits(5), tile_bits / 2));
  params.across_bits = tile_bits - params.down_bits;
  params.reads_down = std::abs(axes[4].from_stride) < std::abs(axes[5].from_stride);
  int64_t blocks = 1;
  double elements = 1;
  for (int axis = 0; axis < 6; ++axis) {
    const int64_t side = int64_t{1} << (axis == 5   ? params.across_bits
                                        : axis == 4 ? params.down_bits
                                                    : 0);
    params.from.extents[axis] = axes[axis].from_extent;
    params.from.strides[axis] = axes[axis].from_stride;
    params.to.extents[axis] = axes[axis].extent;
    params.to.strides[axis] = axes[axis].stride;
    params.counts[axis] = Divisor(ceil_div(axes[axis].extent, side));
    blocks *= params.counts[axis].value;
    elements *= double(axes[axis].extent);
  }
  if (blocks >> 31 != 0)
    refuse("conv", "a copy of an operand would take 2^31 blocks; give it dense strides");
  bind(params.from.data, from);
  bind(params.to.data, to);
  const int bytes = bytes_of(to.view.type);
  emit(rearrange_source(bytes), {.blocks = unsigned(blocks), .threads = RearrangeParams::threads},
       parameter(params));
  microseconds += copy_start + moving(2 * elements * std::max(bytes, 2)) / copy_efficiency;
}

void ConvBuilder::note_copy(const char* name) {
  if (std::ranges::count(copies, name) == 0) copies.emplace_back(name);
}

Operand ConvBuilder::copy(const char* name, const Operand& from, const Arrangement& arrangement,
                          bool widened) {
  Operand to = reserve_like(from.view, arrangement);
  rearrange(from, to);
  note_copy(name);
  if (!widened) to.view.extents = from.view.extents;
  return to;
}

void ConvBuilder::through_workspace(const Convolution& convolution, int64_t channels,
                                    const ConvMethod& method) {
  Convolution first = convolution;
  GemmProblem& arrays = first.arrays;
  if (convolution.traced) arrays.d.view.type = DataType::f32;
  Arrangement arrangement{.channels = channels};
  if (convolution.sums_weights()) arrangement.order = filter_order;
  arrays.d = reserve_like(arrays.d.view, arrangement);
  arrays.d.view.extents = convolution.arrays.d.view.extents;
  if (auto& fusion = arrays.fusion) {
    if (convolution.traced)
      arrays.first_scalar = untraced_scalars(*fusion->epilogue, fusion->arguments.size());
    fusion = {identity_epilogue(), {}, {{arrays.d}}, 0, false, fusion->whole, fusion->scales};
    if (fusion->scales.empty() && bytes_of(arrays.a.view.type) > 1) fusion.reset();
  }
  first.traced = false;
  method(first);
  copies.emplace_back("the result");
  if (!convolution.traced) return rearrange(arrays.d, convolution.arrays.d);
  Convolution rest = convolution;
  rest.arrays.c = arrays.d;
  finish(rest);
}

void ConvBuilder::finish(Convolution convolution) {
  GemmProblem& arrays = convolution.arrays;
  Fusion& fusion = arrays.fusion.emplace(certain(arrays.fusion));
  fusion.scales.clear();
  const Form form =
      finishing_form(convolution, convolution.folds(0) ||
                                      as_matrices(convolution, finishing_form(convolution, true)));
  Arrangement arrangement;
  if (convolution.sums_weights()) arrangement.order = filter_order;
  for (auto& argument : fusion.arguments) {
    if (argument && !flattened(*argument, form))
      argument = copy("an argument", *argument, arrangement);
  }
  std::vector<std::pair<Operand, Operand>> later;
  for (Outcome& result : fusion.results) {
    if (flattened(result.out, form)) continue;
    Operand dense = result.out;
    const std::vector<int> dropped = result.fold == Fold::none ? std::vector<int>{} : form[3];
    for (const int axis : dropped) dense.view.extents[axis] = 1;
    dense = reserve_like(dense.view, arrangement);
    for (const int axis : dropped) dense.view.strides[axis] = 0;
    dense.view.extents = result.out.view.extents;
    later.emplace_back(dense, std::exchange(result.out, dense));
  }
  stage_a_result(arrays, fusion);
  GemmProblem problem = certain(as_matrices(convolution, form));
  problem.a.view.extents[3] = problem.b.view.extents[3] = 0;
  problem.precision = Precision::full;
  const std::string description = plan.description;
  add_problem(*this, problem, [&](const GemmProblem& piece, const GemmTraits& traits) {
    const GemmCandidate chosen =
        choose_gemm(piece, traits, device(), {.architecture = tuning.architecture}).candidate;
    microseconds += chosen.microseconds;
    return chosen;
  });
  if (!description.empty()) plan.description = description;
  for (const auto& [from, to] : later) rearrange(from, to);
}

}  // namespace estoc::ops
