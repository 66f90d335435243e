// Classifies operands by their strides and alignment.
#include "ops/gemm/layouts.hpp"

#include <bit>
#include <cstdlib>
#include <numeric>

#include "ops/gemm/groups.hpp"
#include "ops/gemm/narrow.hpp"
#include "ops/gemm/scientific.hpp"
#include "ops/gemm/unfolding.hpp"
#include "ops/operands.hpp"
#include "runtime/views.hpp"

namespace estoc::ops {
namespace {

int64_t matrices(const Operand& operand) {
  return operand.view.extents[0] * operand.view.extents[1];
}

constexpr int unit = SkewedSourceParams::max_classes;

/// Whether TMA can address classes of lines that lie `pitch` apart. They take a batch axis, so one
/// must be free.
bool has_classes(const ArrayView& view, int64_t pitch) {
  const int64_t batch_stride = view.extents[1] == 1 ? 0 : view.strides[1];
  return bytes_of(view.type) == 2 && view.extents[0] == 1 && pitch > 0 &&
         pitch < int64_t{1} << 36 && batch_stride >= 0 && batch_stride % unit == 0 &&
         batch_stride < int64_t{1} << 39;
}

/// Rows under two steps gain nothing.
int skew_classes(const ArrayView& view) {
  const int64_t pitch = view.strides[2];
  const auto classes = static_cast<int>(unit / std::gcd(pitch, unit));
  const bool fits = has_classes(view, pitch) && view.extents[2] >= classes &&
                    view.extents[3] >= 128 && view.strides[3] == 1;
  return fits ? classes : 0;
}

int dealing_shift(const ArrayView& view) {
  const int64_t pitch = view.strides[3];
  const bool fits = has_classes(view, pitch) && misalignment(view) == 0 && view.strides[2] == 1 &&
                    view.extents[2] == pitch && pitch >= 64;
  return fits ? int(pitch % unit) : 0;
}

/// The share of the rows that start inside a unit of `bytes`. The address plays no part, so that
/// the same layout always gets the same order of sums.
double starting_inside(const Operand& matrix, int bytes) {
  const ArrayView& view = matrix.view;
  const int64_t pitch = view.extents[2] == 1 ? 0 : view.strides[2] * bytes_of(view.type);
  return 1 - double(std::gcd(pitch, bytes)) / bytes;
}

/// `wanted` is the contiguous axis that the kernel needs, if it cannot take either. A `twin` is
/// loaded in the same way.
InputTraits input_traits(const Operand& operand, std::optional<bool> wanted,
                         const std::optional<Operand>& twin) {
  const auto suits = [&](bool k_major) {
    return wanted.value_or(k_major) == k_major && addressable(transposed(operand, !k_major)) &&
           (!twin || addressable(transposed(*twin, !k_major)));
  };
  const bool direct = suits(true) || suits(false);
  // TMA is slow on lines under 128 bytes, so a copy of few rows is made along K.
  const bool few_rows = operand.view.extents[2] < std::min<int64_t>(operand.view.extents[3], 64);
  const bool k_major = direct ? suits(true) : wanted.value_or(few_rows || runs_along_rows(operand));
  return {
      .format = {operand.view.type, k_major},
      .matrices = matrices(distinct_matrices(operand)),
      .direct = direct,
      .straddling = direct ? starting_inside(transposed(operand, !k_major), full_line_bytes) : 0,
      .skew_classes = direct ? 0 : skew_classes(operand.view),
      .dealing_shift = direct ? 0 : dealing_shift(operand.view)};
}

/// `cp.async` also copies single elements of 4 or 8 bytes, so contiguous lines of those need no
/// padded copy, wherever they start.
void read_singly(InputTraits& input, const Operand& operand, std::optional<bool> wanted,
                 const std::optional<Operand>& twin) {
  const int bytes = bytes_of(operand.view.type);
  const bool k_major = wanted.value_or(runs_along_rows(operand));
  const auto is_contiguous = [&](const Operand& one) {
    const ArrayView lines = transposed(one, !k_major).view;
    return lines.strides[3] == 1 || lines.extents[3] == 1;
  };
  if (input.direct || (bytes != 4 && bytes != 8) || !is_contiguous(operand) ||
      (twin && !is_contiguous(*twin)))
    return;
  input.direct = true;
  input.format = {.type = input.format.type, .k_major = k_major, .singly = true};
}

void add_fusion(GemmTraits& traits, const Fusion& fusion) {
  FusedTraits& fused = traits.fused.emplace(FusedTraits{fusion.epilogue->work, fusion.staged >= 0});
  fused.work += double(fusion.scales.size());
  for (const auto& argument : fusion.arguments) {
    if (!argument) continue;
    fused.work += 0.5;
    if (spread_of(*argument, false) >= Spread::elements)
      traits.c_bytes += bytes_of(argument->view.type);
  }
  for (int index = 0; index < std::ssize(fusion.results); ++index) {
    const Outcome& result = fusion.results[index];
    if (result.fold != Fold::none) {
      fused.folds.emplace_back(result.fold, result.axis);
      fused.work += finds_index(result.fold) ? 6 : 2;
    } else if (index != fusion.staged) {
      fused.direct_bytes += bytes_of(result.out.view.type);
    }
  }
}

void add_routing(GemmTraits& traits, const Routing& routing) {
  traits.groups = routing.axis;
  traits.scatters = routing.scatter.has_value();
  const int64_t groups = traits.size.batches;
  if (routing.axis == Groups::k) {
    // A group's last step is half empty, on average.
    traits.size.k = traits.size.k / groups + 32;
    for (InputTraits& input : traits.inputs) input.matrices = groups;
  } else {
    traits.size = {1, routing.total, traits.size.n, traits.size.k, groups};
    traits.inputs[1].matrices = std::min(traits.inputs[1].matrices, routing.total);
  }
  traits.gathers = routing.gather && !copies_gathered_rows(traits);
}

}  // namespace

TensorView<void, 4> tensor(const Operand& operand) {
  TensorView<void, 4> view{operand.view.data, {}, {}};
  for (int axis = 0; axis < 4; ++axis) {
    view.extents[axis] = operand.view.extents[axis];
    view.strides[axis] = operand.view.strides[axis];
  }
  return view;
}

Operand transposed(const Operand& operand, bool wanted) {
  return wanted ? Operand{runtime::swap_axes(operand.view, 2, 3), operand.buffer} : operand;
}

Operand distinct_matrices(Operand operand) {
  for (int axis = 0; axis < 2; ++axis) {
    if (operand.view.strides[axis] == 0) operand.view.extents[axis] = 1;
  }
  return operand;
}

Operand with_batches_of(Operand copy, const Operand& original) {
  for (int axis = 0; axis < 2; ++axis) {
    copy.view.extents[axis] = original.view.extents[axis];
    if (original.view.strides[axis] == 0) copy.view.strides[axis] = 0;
  }
  return copy;
}

bool addressable(const Operand& operand) {
  return tma_can_address(tensor(operand), operand.view.type);
}

bool runs_along_rows(const Operand& operand) {
  const ArrayView& view = operand.view;
  return view.extents[2] == 1 ||
         (view.extents[3] > 1 && std::abs(view.strides[3]) <= std::abs(view.strides[2]));
}

Store best_store(const Operand& d) {
  if (tma_can_store(tensor(d), d.view.type)) return Store::aligned;
  return d.view.strides[3] == 1 ? Store::rows : Store::elements;
}

bool has_whole_pairs(const Operand& matrix, bool swap) {
  const ArrayView view = transposed(matrix, swap).view;
  bool whole = std::bit_cast<uintptr_t>(view.data) % (2UL * bytes_of(view.type)) == 0 &&
               view.strides[3] == 1 && view.extents[3] % 2 == 0;
  for (int axis = 0; axis < 3; ++axis) whole = whole && view.strides[axis] % 2 == 0;
  return whole;
}

Spread spread_of(const Operand& input, bool swap) {
  const auto& strides = input.view.strides;
  if (strides[3] == 0) return strides[2] == 0 ? Spread::uniform : Spread::by_row;
  if (strides[2] == 0) return Spread::by_column;
  return has_whole_pairs(input, swap) ? Spread::pairs : Spread::elements;
}

GemmTraits gemm_traits(const GemmProblem& problem) {
  const Groups groups = problem.routing ? problem.routing->axis : Groups::none;
  std::array<std::optional<bool>, 2> wanted;
  if (groups == Groups::rows) wanted[0] = true;
  if (groups == Groups::k) wanted = {false, false};
  if ((bytes_of(problem.a.view.type) == 1 && bytes_of(problem.b.view.type) == 1) ||
      problem.takes_tf32())
    wanted = {true, true};
  GemmTraits traits{
      .size = {matrices(problem.d), problem.m(), problem.n(), problem.k()},
      .inputs = {input_traits(problem.a, wanted[0], {}),
                 input_traits(problem.b, wanted[1], problem.second)},
      .out_type = problem.d.view.type,
      .store = {best_store(problem.d), best_store(transposed(problem.d))},
      .split_sectors = starting_inside(transposed(problem.d, !runs_along_rows(problem.d)), 32),
      .c_bytes = problem.c ? bytes_of(problem.c->view.type) : 0,
      .paired = problem.second.has_value()};
  if (problem.unfolding) {
    add_window_traits(traits, problem, *problem.unfolding);
  } else if (!problem.takes_tf32()) {
    if (!problem.routing || !problem.routing->gather)
      read_singly(traits.inputs[0], problem.a, wanted[0], {});
    read_singly(traits.inputs[1], problem.b, wanted[1], problem.second);
  }
  if (problem.fusion) {
    add_fusion(traits, *problem.fusion);
    add_narrow_traits(traits, problem);
  }
  add_scientific_traits(traits, problem);
  if (problem.routing) add_routing(traits, *problem.routing);
  return traits;
}

}  // namespace estoc::ops
