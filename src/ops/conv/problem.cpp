// Gives a convolution's arrays six axes, cuts an input gradient into phases, and merges axes.
#include "ops/conv/problem.hpp"

#include <numeric>
#include <ranges>

#include "ops/gemm/shapes.hpp"

namespace estoc::ops {
namespace {

using runtime::insert_axis;

/// Gives the call's arrays three spatial axes, and an axis of groups.
class Widening {
 public:
  Widening(const ConvArrays& arrays, const ConvShape& shape)
      : arrays_(arrays), shape_(shape), groups_(arrays.given->options.groups) {}

  [[nodiscard]] Operand operand(ArrayView view, int buffer, bool is_filter) const {
    if (view.rank == shape_.axes + 1) view = insert_axis(view, 0);
    while (view.rank < 5) view = insert_axis(view, 2);
    const int axis = is_filter ? 0 : 1;
    view = insert_axis(view, axis, groups_);
    view.extents[axis + 1] /= groups_;
    view.strides[axis] = view.strides[axis + 1] * view.extents[axis + 1];
    return {view, buffer};
  }

  /// `view` broadcasts to the result.
  [[nodiscard]] Operand over_result(const ArrayView& view, int buffer) const {
    ArrayView wide = view;
    wide.rank = shape_.view.rank;
    wide.extents = shape_.view.extents;
    for (int axis = 1; axis <= wide.rank; ++axis)
      wide.strides[wide.rank - axis] = stride_from_end(view, axis);
    return operand(wide, buffer, arrays_.given->pass == ConvPass::grad_weight);
  }

  /// The first axis of `view` runs along the result's `axis`.
  [[nodiscard]] Operand along(ArrayView view, int buffer, int axis) const {
    const bool varies = count_elements(view) != 1;
    view.rank = varies ? shape_.view.rank - axis : 0;
    std::fill(view.extents.begin() + 1, view.extents.end(), 1);
    return over_result(view, buffer);
  }

  [[nodiscard]] Outcome outcome(int index) const {
    const Epilogue::State::Result& result = arrays_.epilogue->results[index];
    const int buffer = GemmArrays::result_buffer(index);
    const ArrayView& out = *arrays_[buffer];
    if (result.fold == Fold::none) return {over_result(out, buffer)};
    const int axis = shape_.folded_axis(result);
    ArrayView indices = shape_.view;
    indices.type = DataType::u8;
    for (int each = 0; each < indices.rank; ++each) {
      const bool dropped = axis == all_axes || (each == shape_.channel_axis) == (axis == 1);
      if (!dropped || !finds_index(result.fold)) indices.extents[each] = 1;
    }
    runtime::make_row_major(indices);
    return {.out = axis == 1 ? over_result(insert_axis(out, shape_.channel_axis), buffer)
                             : along(out, buffer, shape_.channel_axis),
            .fold = result.fold,
            .axis = axis,
            .indices = over_result(indices, no_buffer)};
  }

  [[nodiscard]] Fusion fusion() const {
    Fusion made{arrays_.epilogue, {}, {}};
    for (int index = 0; index < std::ssize(arrays_.options->args); ++index) {
      const int buffer = arrays_.argument_buffer(index);
      auto& argument = made.arguments.emplace_back();
      if (arrays_[buffer] != nullptr) argument = over_result(*arrays_[buffer], buffer);
    }
    for (int index = 0; index < arrays_.results; ++index) made.results.push_back(outcome(index));
    for (const int side : {0, 1}) {
      if (!arrays_.factors[side]->scaling) continue;
      auto& scale = made.scales.emplace_back(OuterScale{side, {}}).array;
      const int buffer = a_scale_buffer + side;
      if (arrays_[buffer] != nullptr)
        scale = along(*arrays_[buffer], buffer, side * shape_.channel_axis);
    }
    made.whole = arrays_.exact;
    return made;
  }

 private:
  const ConvArrays& arrays_;
  const ConvShape& shape_;
  int64_t groups_;
};

/// Keeps every `step`th of `count` elements, from `first` on.
void thin_out(ArrayView& view, int axis, int64_t first, int64_t step, int64_t count) {
  view = runtime::slice(view, axis, first, first + 1);
  view.extents[axis] = count;
  view.strides[axis] *= step;
}

/// The positions along one axis that leave `remainder`.
Convolution phase_of(Convolution phase, int axis, int64_t remainder) {
  const auto [size, places, taps, stride, dilation, first] = phase.sweeps[axis];
  const int64_t tap_step = stride / std::gcd(stride, dilation);
  int64_t last = taps - 1;
  while (last >= 0 && (remainder - first - last * dilation) % stride != 0)
    last = taps - last < tap_step ? last - 1 : -1;
  Sweep& sweep = phase.sweeps[axis] = {.size = places,
                                       .places = ceil_div(size - remainder, stride),
                                       .taps = last < 0 ? 0 : last / tap_step + 1,
                                       .first = (remainder - first - last * dilation) / stride};
  if (sweep.taps > 1) sweep.dilation = dilation * tap_step / stride;
  thin_out(phase.arrays.b.view, axis + 3, std::max<int64_t>(last, 0), -tap_step, sweep.taps);
  for (const auto& [operand, role] : phase.arrays.operands()) {
    if (role == Role::m_by_n) thin_out(operand->view, axis + 3, remainder, stride, sweep.places);
  }
  return phase;
}

}  // namespace

bool Convolution::folds(std::optional<int> axis) const {
  return arrays.fusion && std::ranges::any_of(arrays.fusion->results, [&](const Outcome& result) {
           return result.fold != Fold::none && axis.value_or(result.axis) == result.axis;
         });
}

Convolution convolution_of(const ConvArrays& arrays) {
  const ConvShape shape(*arrays.given);
  const ConvPass pass = arrays.given->pass;
  const Widening widening(arrays, shape);
  GemmProblem problem{
      .a = widening.operand(*arrays[a_buffer], a_buffer, pass == ConvPass::grad_input),
      .b = widening.operand(*arrays[b_buffer], b_buffer, pass == ConvPass::forward),
      .d = widening.over_result(shape.view, no_buffer),
      .c = {},
      .precision = arrays.options->precision};
  if (pass != ConvPass::forward) std::swap(problem.a, problem.b);
  if (pass == ConvPass::grad_input) problem.b.view = runtime::swap_axes(problem.b.view, 1, 2);
  if (arrays[c_buffer] != nullptr)
    problem.c = widening.along(*arrays[c_buffer], c_buffer, shape.channel_axis);
  if (arrays.epilogue == nullptr) {
    problem.d = widening.over_result(*arrays[out_buffer], out_buffer);
  } else {
    stage_a_result(problem, problem.fusion.emplace(widening.fusion()));
    for (const auto& [operand, role] : problem.operands()) {
      if (arrays.exact && role == Role::m_by_n) operand->view.type = DataType::f32;
    }
  }
  return {pass, shape.axes, shape.sweeps, problem, arrays.options->epilogue.state() != nullptr};
}

double count_phases(const Convolution& convolution) {
  double count = 1;
  for (const Sweep& sweep : convolution.sweeps)
    count *=
        convolution.pass == ConvPass::grad_input ? double(std::min(sweep.stride, sweep.size)) : 1;
  return count;
}

std::vector<Convolution> phases_of(const Convolution& convolution) {
  std::vector<Convolution> all{convolution};
  if (convolution.pass != ConvPass::grad_input) return all;
  all[0].pass = ConvPass::forward;
  for (int axis = 0; axis < 3; ++axis) {
    const Sweep& sweep = convolution.sweeps[axis];
    for (const Convolution& coarse : std::exchange(all, {})) {
      for (int64_t remainder = 0; remainder < std::min(sweep.stride, sweep.size); ++remainder)
        all.push_back(phase_of(coarse, axis, remainder));
    }
  }
  return all;
}

std::optional<Operand> flattened(const Operand& operand, const Form& form) {
  const ArrayView& view = operand.view;
  Operand flat = operand;
  flat.view.rank = 4;
  for (int index = 0; index < 4; ++index) {
    int64_t& extent = flat.view.extents[index] = 1;
    int64_t& stride = flat.view.strides[index] = 0;
    for (const int axis : form[index]) {
      if (view.extents[axis] == 1) continue;
      if (extent > 1 && stride != view.strides[axis] * view.extents[axis] &&
          !runtime::is_empty(view))
        return {};
      extent *= view.extents[axis];
      stride = view.strides[axis];
    }
  }
  return flat;
}

void stack_axes(ArrayView& view, const Form::value_type& axes, int64_t stride) {
  for (const int axis : axes | std::views::reverse)
    view.strides[axis] = std::exchange(stride, stride * view.extents[axis]);
}

ArrayView unflattened(ArrayView view, const Form& form, const ArrayView& flat) {
  for (int index = 0; index < 4; ++index) stack_axes(view, form[index], flat.strides[index]);
  view.data = flat.data;
  view.type = flat.type;
  return view;
}

std::optional<GemmProblem> as_matrices(const Convolution& convolution, const Form& form,
                                       bool but_result) {
  GemmProblem problem = convolution.arrays;
  const Operand* staged = problem.fusion && problem.fusion->staged >= 0
                              ? &problem.fusion->results[problem.fusion->staged].out
                              : nullptr;
  for (const auto& [operand, role] : problem.operands()) {
    if (role != Role::m_by_n) continue;
    if (but_result && (operand == &problem.d || operand == staged)) operand->view.strides = {};
    const std::optional<Operand> flat = flattened(*operand, form);
    if (!flat) return {};
    *operand = *flat;
  }
  const auto& extents = problem.d.view.extents;
  for (const auto& [factor, axis] : {std::pair{&problem.a.view, 2}, {&problem.b.view, 3}}) {
    factor->rank = 4;
    factor->extents = {extents[0], extents[1], extents[axis], 1};
    factor->strides = {};
  }
  return problem;
}

}  // namespace estoc::ops
