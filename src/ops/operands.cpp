// Refuses operands that no operation could use.
#include "ops/operands.hpp"

#include <cmath>
#include <limits>
#include <optional>
#include <sstream>

#include "runtime/plan.hpp"

namespace estoc::ops {

using runtime::shape_text;
using runtime::strides_text;

std::string place_text(int place) {
  return place == ArrayView::on_host ? "on the host" : runtime::text("on GPU ", place);
}

void check_layout(const char* call, const Named& operand) {
  const ArrayView& view = *operand.view;
  if (view.rank < 0 || view.rank > ArrayView::max_rank) {
    refuse(call, operand.name, " has ", view.rank, " axes; an operand may have at most ",
           ArrayView::max_rank);
  }
  double elements = 1;
  double reach = 0;
  for (int axis = 0; axis < view.rank; ++axis) {
    if (view.extents[axis] < 0) {
      refuse(call, operand.name, " is ", shape_text(view), "; extents may not be negative");
    }
    elements *= std::max(double(view.extents[axis]), 1.0);
    reach += std::max(double(view.extents[axis]) - 1, 0.0) * std::abs(double(view.strides[axis]));
  }
  if (std::max(elements, reach) > 0x1p56) {
    refuse(call, operand.name, " is ", shape_text(view), " with strides ", strides_text(view),
           "; an operand may have, and span, at most 2^56 elements");
  }
}

void check_address(const char* call, const Named& operand) {
  const ArrayView& view = *operand.view;
  const auto address = reinterpret_cast<uintptr_t>(view.data);
  const auto excess = address & (bytes_of(view.type) - 1);
  if ((address != 0 && excess == 0) || runtime::is_empty(view)) return;
  if (address == 0) {
    refuse(call, operand.name, " is ", shape_text(view),
           " but its data is null; only an empty operand may have no memory");
  }
  refuse(call, operand.name, "'s address is ", excess, " past a multiple of ", bytes_of(view.type),
         "; ", name_of(view.type), " elements must be aligned to their size");
}

void check_output(const char* call, const Named& output) {
  const ArrayView& view = *output.view;
  if (!view.writable) refuse(call, output.name, " is read-only; it must be writable");
  if (runtime::may_overlap_itself(view)) {
    refuse(call, output.name, " is ", shape_text(view), " with strides ", strides_text(view),
           "; its elements may not overlap one another");
  }
}

void check_apart(const char* call, const Named& output, const Named& input) {
  if (runtime::may_overlap(*output.view, *input.view)) {
    refuse(call, output.name, " overlaps ", input.name, " in memory; ", output.name,
           " may share no element with ", input.name);
  }
}

void check_workspace(const char* call, const void* workspace, int64_t bytes) {
  constexpr int64_t alignment = runtime::Plan::workspace_alignment;
  const auto address = reinterpret_cast<uintptr_t>(workspace);
  if (bytes > 0 && (address == 0 || address % alignment != 0)) {
    refuse(call, "the workspace is ", address == 0 ? "null" : "misaligned", "; this problem needs ",
           bytes, " bytes, aligned to ", alignment);
  }
}

int common_place(const char* call, std::span<const Named> operands) {
  const char* first = nullptr;
  int common = ArrayView::on_host;
  for (const auto& [name, view] : operands) {
    if (view == nullptr) continue;
    const bool known = view->place != ArrayView::unknown_place;
    if (!known && runtime::is_empty(*view)) continue;
    const int place = known ? view->place : runtime::place_of(view->data);
    if (first == nullptr) {
      first = name;
      common = place;
    } else if (place != common) {
      refuse(call, first, " is ", place_text(common), " but ", name, " is ", place_text(place),
             "; all operands must be on the same device");
    }
  }
  return common;
}

void check_as_planned(const char* call, const Named& given, const Named& plans, int place) {
  const auto& [name, view] = given;
  if ((view != nullptr) != (plans.view != nullptr)) {
    refuse(call, "the plan was made ", view == nullptr ? "with" : "without", " an array as ",
           view == nullptr ? plans.name : name, "; it must be run the same way");
  }
  if (view == nullptr) return;
  const ArrayView& planned = *plans.view;
  if (view->place != ArrayView::unknown_place && view->place != place) {
    refuse(call, name, " is ", place_text(view->place), " but the plan was made for operands ",
           place_text(place));
  }
  const auto describe = [](const ArrayView& any) {
    return runtime::text(name_of(any.type), ", ", runtime::shape_text(any), ", with strides ",
                         runtime::strides_text(any), ", ", misalignment(any),
                         " bytes past a multiple of 16", any.conjugated ? ", conjugated" : "");
  };
  if (runtime::same_layout(*view, planned) && view->conjugated == planned.conjugated &&
      misalignment(*view) == misalignment(planned)) {
    return;
  }
  check_layout(call, given);
  refuse(call, name, " is ", describe(*view), "; the plan needs ", describe(planned));
}

float checked_scalar(const char* call, const char* name, double value) {
  if (std::isfinite(value) && std::abs(value) > std::numeric_limits<float>::max()) {
    std::ostringstream number;
    number << value;
    refuse(call, name, " is ", number.str(), "; it must be within the range of float32");
  }
  return static_cast<float>(value);
}

}  // namespace estoc::ops
