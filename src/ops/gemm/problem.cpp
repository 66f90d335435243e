// Gives all of a GEMM's operands the same axes, and merges the batch axes among them.
#include "ops/gemm/problem.hpp"

#include <algorithm>
#include <cstdlib>

#include "ops/gemm/shapes.hpp"

namespace estoc::ops {
namespace {

using runtime::insert_axis;

/// The view with the axes of `shape`, which it broadcasts to.
ArrayView broadcast(const ArrayView& view, const ArrayView& shape) {
  ArrayView wide = view;
  wide.rank = shape.rank;
  wide.extents = shape.extents;
  for (int axis = 1; axis <= shape.rank; ++axis) {
    wide.strides[shape.rank - axis] = stride_from_end(view, axis);
  }
  return wide;
}

/// Gives a call's arrays the product's batch axes, and then two of their own.
class Alignment {
 public:
  Alignment(const GemmArrays& arrays, int first_buffer)
      : arrays_(arrays),
        product_(arrays),
        first_buffer_(first_buffer),
        shape_(matrices(product_.view)) {}

  [[nodiscard]] GemmProblem problem() const {
    GemmProblem made{.a = factor(0), .b = factor(1), .d = {shape_, no_buffer}, .c = {}};
    if (arrays_[second_buffer] != nullptr) made.second = factor(2);
    if (arrays_.reads_c) made.c = input(c_buffer, false);
    if (product_.groups != Groups::none) made.routing = routing();
    made.precision = arrays_.options->precision;
    made.max_split_bytes = arrays_.max_split_bytes;
    if (arrays_.epilogue == nullptr) {
      made.triangle = arrays_.options->triangle;
      for (const int side : {0, 1})
        made.encodings[side].structure = arrays_.factors[side]->structure;
      made.d = input(out_buffer, false);
      return made;
    }
    Fusion& fusion = made.fusion.emplace(Fusion{arrays_.epilogue, {}, {}});
    for (int index = 0; index < std::ssize(arrays_.options->args); ++index) {
      const int buffer = arrays_.argument_buffer(index);
      auto& argument = fusion.arguments.emplace_back();
      if (arrays_[buffer] != nullptr)
        argument = input(buffer, arrays_.options->args[index].per_group);
    }
    for (int index = 0; index < arrays_.results; ++index) fusion.results.push_back(outcome(index));
    stage_a_result(made, fusion);
    for (int side = 0; side < 3; ++side) encode(made, fusion, side);
    fusion.whole = arrays_.exact;
    for (const auto& [operand, role] : made.operands()) {
      if (fusion.whole && role == Role::m_by_n) operand->view.type = DataType::f32;
    }
    return made;
  }

 private:
  void encode(GemmProblem& problem, Fusion& fusion, int side) const {
    const std::optional<Factor> given = arrays_.factor(side);
    if (!given) return;
    Encoding& encoding = problem.encodings[side];
    if (given->packed) encoding.packing = given->packed->format;
    if (!given->scaling) return;
    if (!given->scaling->array) return fusion.scales.push_back({side, {}});
    const int buffer = first_buffer_ + a_scale_buffer + side;
    ArrayView scale = broadcast(*given->scaling->array, shape_of(*given));
    const ScaleBlock block(*given, side == 0, side == 0 && arrays_[gather_buffer] != nullptr);
    scale = by_lines(scale, side);
    if (block.in_loop) {
      // With one line, that stays true of the batches that are merged into the lines.
      encoding = {encoding.packing, Operand{scale, buffer},
                  extent_from_end(scale, 2) == 1 ? 1 : block.lines, block.k};
      return;
    }
    if (side != 0) scale = runtime::swap_axes(scale, scale.rank - 2, scale.rank - 1);
    scale.extents = shape_.extents;
    fusion.scales.push_back({side, Operand{scale, buffer}});
  }

  /// From the product's own axes. Groups of rows get an axis, which is never empty.
  [[nodiscard]] ArrayView matrices(ArrayView view) const {
    if (!product_.has_n) view = insert_axis(view, view.rank);
    if (!product_.has_m) view = insert_axis(view, view.rank - 1);
    if (product_.groups != Groups::rows) return view;
    return insert_axis(view, 0, std::max<int64_t>(product_.group_count, 1));
  }

  [[nodiscard]] Operand factor(int side) const {
    const int buffer = factor_buffers[side];
    ArrayView view = *arrays_[buffer];
    if (const Factor& given = *arrays_.factors[side]; given.packed) {
      view = insert_axis(view, view.rank);
      view.extents = shape_of(given).extents;
      view.strides[view.rank - 2] = 0;
    }
    return {by_lines(view, side), first_buffer_ + buffer};
  }

  /// A view of a factor's shape, as lines by K.
  [[nodiscard]] ArrayView by_lines(ArrayView view, int side) const {
    if (view.rank == 1) {
      view = insert_axis(view, 0);
    } else if (side != 0) {
      view = runtime::swap_axes(view, view.rank - 2, view.rank - 1);
    }
    ArrayView shape = shape_;
    for (const int axis : {1, 2}) shape.extents[shape.rank - axis] = extent_from_end(view, axis);
    return broadcast(view, shape);
  }

  [[nodiscard]] Operand input(int buffer, bool per_group) const {
    ArrayView view = *arrays_[buffer];
    if (!per_group) return {matrices(broadcast(view, product_.view)), first_buffer_ + buffer};
    while (view.rank < 3) view = insert_axis(view, 1);
    return {broadcast(view, shape_), first_buffer_ + buffer};
  }

  [[nodiscard]] Outcome outcome(int index) const {
    const Epilogue::State::Result& result = arrays_.epilogue->results[index];
    const int buffer = GemmArrays::result_buffer(index);
    ArrayView view = *arrays_[buffer];
    ArrayView shape = product_.view;
    Outcome made{.out = {}, .fold = result.fold};
    if (result.fold != Fold::none) {
      const int axis = product_.folded_axis(result);
      ArrayView indices = product_.view;
      indices.type = DataType::u8;
      made.axis = all_axes;
      if (axis != all_axes) {
        view = insert_axis(view, axis);
        indices.strides = {};
        indices.strides[axis] = 1;
        made.axis = product_.has_n && axis == shape.rank - 1 ? 1 : 0;
      }
      made.indices = Operand{matrices(indices), no_buffer};
    }
    if (arrays_[scatter_buffer] != nullptr && (made.fold == Fold::none || made.axis == 1)) {
      shape.extents[0] = view.extents[0];
    }
    made.out = {matrices(broadcast(view, shape)), first_buffer_ + buffer};
    return made;
  }

  [[nodiscard]] Routing routing() const {
    const auto indices = [&](int buffer) -> std::optional<Operand> {
      if (arrays_[buffer] == nullptr) return {};
      return Operand{*arrays_[buffer], first_buffer_ + buffer};
    };
    return {.axis = product_.groups,
            .groups = product_.group_count,
            .total = product_.total,
            .ends = {*arrays_[ends_buffer], first_buffer_ + ends_buffer},
            .gather = indices(gather_buffer),
            .scatter = indices(scatter_buffer),
            .gathered_rows = arrays_[a_buffer]->extents[0]};
  }

  const GemmArrays& arrays_;
  CallShape product_;
  int first_buffer_;
  ArrayView shape_;
};

/// An axis of the whole problem, and how each operand moves along it.
struct Axis {
  int64_t extent;
  std::vector<int64_t> strides;

  /// Takes in `outer`, if a step along that is the same as running off this axis's end.
  bool absorb(const Axis& outer) {
    if (extent == 1) strides = outer.strides;
    for (std::size_t operand = 0; operand < strides.size() && extent > 1; ++operand) {
      if (outer.strides[operand] != extent * strides[operand]) return false;
    }
    extent *= outer.extent;
    return true;
  }
};

/// Whether batches may merge into M (0) or N (1).
bool takes_batches(const GemmProblem& problem, int axis) {
  const auto drops = [&](const Outcome& result) {
    return result.fold != Fold::none && result.axis == axis;
  };
  return problem.is_loose(axis) &&
         (!problem.fusion || std::ranges::none_of(problem.fusion->results, drops));
}

void merge_batches(GemmProblem& problem) {
  const auto operands = problem.operands();
  const int row = problem.batch_axes();
  // `place(role)` gives an operand's own number for the axis, or -1 if it has none.
  const auto axis_at = [&](int64_t extent, const auto& place) {
    Axis axis{extent, {}};
    for (const auto& [operand, role] : operands) {
      axis.strides.push_back(place(role) < 0 ? 0 : operand->view.strides[place(role)]);
    }
    return axis;
  };
  Axis m = axis_at(problem.m(), [&](Role role) { return role == Role::n_by_k ? -1 : row; });
  Axis n = axis_at(problem.n(), [&](Role role) {
    return role == Role::m_by_k ? -1 : role == Role::n_by_k ? row : row + 1;
  });
  const auto shared_by = [&](const Axis& axis, Role role) {
    for (std::size_t index = 0; index < operands.size(); ++index) {
      if (operands[index].second == role && axis.strides[index] != 0) return false;
    }
    return true;
  };

  std::vector<Axis> loose;
  for (int axis = row - 1; axis >= 0; --axis) {
    loose.push_back(axis_at(problem.d.view.extents[axis], [&](Role /*role*/) { return axis; }));
  }
  std::ranges::sort(loose, {}, [](const Axis& axis) { return std::abs(axis.strides[0]); });
  std::vector<Axis> batches;
  for (const Axis& axis : loose) {
    if (axis.extent == 1 ||
        (shared_by(axis, Role::n_by_k) && takes_batches(problem, 0) && m.absorb(axis)) ||
        (shared_by(axis, Role::m_by_k) && takes_batches(problem, 1) && n.absorb(axis)) ||
        (!batches.empty() && batches.back().absorb(axis))) {
      continue;
    }
    batches.push_back(axis);
  }
  // The kernel takes the last two, so those should be the longest.
  if (batches.size() > 2) std::ranges::sort(batches, std::greater{}, &Axis::extent);
  std::ranges::reverse(batches);

  for (std::size_t index = 0; index < operands.size(); ++index) {
    const auto& [operand, role] = operands[index];
    ArrayView& view = operand->view;
    const std::pair k{view.extents[row + 1], view.strides[row + 1]};
    const auto append = [&](std::pair<int64_t, int64_t> axis) {
      std::tie(view.extents[view.rank], view.strides[view.rank]) = axis;
      ++view.rank;
    };
    const auto own = [&](const Axis& axis) { return std::pair{axis.extent, axis.strides[index]}; };
    view.rank = 0;
    for (const Axis& axis : batches) append(own(axis));
    append(own(role == Role::n_by_k ? n : m));
    append(role == Role::m_by_n ? own(n) : k);
  }
}

}  // namespace

void stage_a_result(GemmProblem& problem, Fusion& fusion) {
  const auto first = std::ranges::min_element(fusion.results, {}, [](const Outcome& result) {
    const DataType type = result.out.view.type;
    return std::pair{result.fold != Fold::none, bytes_of(type) != 2 && type != DataType::f32};
  });
  if (first->fold != Fold::none) return;
  fusion.staged = int(first - fusion.results.begin());
  problem.d = first->out;
}

bool GemmProblem::is_empty() const {
  return m() == 0 || n() == 0 ||
         std::ranges::count(std::span(d.view.extents).first(batch_axes()), 0) > 0;
}

std::vector<std::pair<Operand*, Role>> GemmProblem::operands() {
  std::vector<std::pair<Operand*, Role>> all{
      {&d, Role::m_by_n}, {&a, Role::m_by_k}, {&b, Role::n_by_k}};
  const auto add = [&](std::optional<Operand>& operand, Role role = Role::m_by_n) {
    if (operand) all.emplace_back(&*operand, role);
  };
  add(second, Role::n_by_k);
  add(c);
  if (!fusion) return all;
  for (Encoding& encoding : encodings) {
    add(encoding.scale, &encoding == encodings.data() ? Role::m_by_k : Role::n_by_k);
  }
  for (auto& argument : fusion->arguments) add(argument);
  for (OuterScale& scale : fusion->scales) add(scale.array);
  for (Outcome& result : fusion->results) {
    all.emplace_back(&result.out, Role::m_by_n);
    add(result.indices);
    add(result.carry);
  }
  return all;
}

GemmProblem gemm_problem(const GemmArrays& arrays, int first_buffer, int first_scalar) {
  GemmProblem problem = Alignment(arrays, first_buffer).problem();
  problem.first_scalar = first_scalar;
  if (!problem.routing && !problem.is_empty()) merge_batches(problem);
  for (const auto& [operand, role] : problem.operands()) {
    while (operand->view.rank < 4) operand->view = insert_axis(operand->view, 0);
  }
  return problem;
}

GemmProblem gemm_problem(const Factor& a, const Factor& b, const ArrayView* c,
                         const ArrayView& out) {
  const GemmOptions options{.c = c != nullptr ? std::optional(*c) : std::nullopt};
  return gemm_problem(GemmArrays(a, {&b, 1}, {&out, 1}, options));
}

}  // namespace estoc::ops
