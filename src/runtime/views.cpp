// Sizes, text and slices of views, and the search for an element that two views share.
#include "runtime/views.hpp"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <span>
#include <vector>

#include "runtime/fields.hpp"

namespace estoc::runtime {
namespace {

/// Contributes `stride` times any whole number from 0 to `most`.
struct Term {
  int64_t stride;
  int64_t most;
};

/// Whether the terms can sum to something in [low, high]. They are sorted by falling stride, so
/// for nested strides each has at most a few values left to try.
bool reachable(std::span<const Term> terms, int64_t low, int64_t high, int& budget) {
  if (terms.empty()) return low <= 0 && high >= 0;
  int64_t rest = 0;
  const auto [stride, most] = terms.front();
  int64_t unit = stride;
  for (const Term& term : terms.subspan(1)) {
    rest += term.stride * term.most;
    unit = std::gcd(unit, term.stride);
  }
  if (high - high % unit < low) return false;  // Every sum is a multiple of the unit.
  for (int64_t count = ceil_div(std::max<int64_t>(low - rest, 0), stride);
       count <= most && count * stride <= high; ++count) {
    if (--budget < 0) return true;
    if (reachable(terms.subspan(1), low - count * stride, high - count * stride, budget))
      return true;
  }
  return false;
}

bool reachable(std::vector<Term> terms, int64_t low, int64_t high) {
  std::ranges::sort(terms, std::greater{}, &Term::stride);
  std::vector<Term> merged;
  for (const Term& term : terms) {
    if (!merged.empty() && merged.back().stride == term.stride) {
      merged.back().most += term.most;
    } else if (term.stride > 0 && term.most > 0) {
      merged.push_back(term);
    }
  }
  int budget = 1 << 20;
  return reachable(merged, low, high, budget);
}

Term term_of(const ArrayView& view, int axis) {
  const int64_t most = view.extents[axis] - 1;
  return {most == 0 ? 0 : std::abs(view.strides[axis]) * bytes_of(view.type), most};
}

}  // namespace

std::string shape_text(const ArrayView& view) {
  if (view.rank == 0) return "a scalar";
  if (view.rank == 1) return text("a vector of ", view.extents[0]);
  return joined(std::span(view.extents).first(view.rank), "x");
}

std::string strides_text(const ArrayView& view) {
  return text("(", joined(std::span(view.strides).first(view.rank), ", "), ")");
}

bool is_empty(const ArrayView& view) {
  return std::ranges::count(std::span(view.extents).first(view.rank), 0) > 0;
}

bool same_shape(const ArrayView& a, const ArrayView& b) {
  return std::ranges::equal(std::span(a.extents).first(a.rank), std::span(b.extents).first(b.rank));
}

bool same_layout(const ArrayView& a, const ArrayView& b) {
  bool same = a.type == b.type && a.rank == b.rank;
  for (int axis = 0; same && axis < a.rank; ++axis) {
    same = a.extents[axis] == b.extents[axis] &&
           (a.extents[axis] <= 1 || a.strides[axis] == b.strides[axis]);
  }
  return same;
}

int64_t make_row_major(ArrayView& view, int64_t row_multiple) {
  int64_t stride = 1;
  for (int axis = view.rank - 1; axis >= 0; --axis) {
    view.strides[axis] = stride;
    stride *= round_up(view.extents[axis], axis == view.rank - 1 ? row_multiple : 1);
  }
  return stride * bytes_of(view.type);
}

ArrayView slice(ArrayView view, int axis, int64_t begin, int64_t end) {
  view.data = static_cast<char*>(view.data) + begin * view.strides[axis] * bytes_of(view.type);
  view.extents[axis] = end - begin;
  return view;
}

ArrayView insert_axis(ArrayView view, int axis, int64_t extent) {
  for (int later = view.rank++; later > axis; --later) {
    view.extents.at(later) = view.extents[later - 1];
    view.strides[later] = view.strides[later - 1];
  }
  view.extents.at(axis) = extent;
  view.strides[axis] = 0;
  return view;
}

ArrayView remove_axis(ArrayView view, int axis) {
  for (--view.rank; axis < view.rank; ++axis) {
    view.extents[axis] = view.extents[axis + 1];
    view.strides[axis] = view.strides[axis + 1];
  }
  return view;
}

ArrayView swap_axes(ArrayView view, int first, int second) {
  std::swap(view.extents[first], view.extents[second]);
  std::swap(view.strides[first], view.strides[second]);
  return view;
}

std::pair<int64_t, int64_t> bounds(const ArrayView& view) {
  auto low = reinterpret_cast<int64_t>(view.data);
  int64_t high = low + bytes_of(view.type) - 1;
  for (int axis = 0; axis < view.rank; ++axis) {
    const int64_t reach = (view.extents[axis] - 1) * view.strides[axis] * bytes_of(view.type);
    (reach < 0 ? low : high) += reach;
  }
  return {low, high};
}

bool may_overlap(const ArrayView& a, const ArrayView& b) {
  if (is_empty(a) || is_empty(b)) return false;
  const auto [a_low, a_high] = bounds(a);
  const auto [b_low, b_high] = bounds(b);
  if (a_high < b_low || b_high < a_low) return false;
  // Count up from the bottom of one and down from the top of the other, until they meet.
  std::vector<Term> terms;
  for (const ArrayView* view : {&a, &b}) {
    for (int axis = 0; axis < view->rank; ++axis) terms.push_back(term_of(*view, axis));
  }
  const int64_t distance = b_high - a_low;
  return reachable(terms, distance - (bytes_of(a.type) - 1) - (bytes_of(b.type) - 1), distance);
}

bool may_overlap_itself(const ArrayView& view) {
  if (is_empty(view)) return false;
  // Two indices first differ at some axis: forwards there, and either way along the later axes.
  for (int first = 0; first < view.rank; ++first) {
    const Term lead = term_of(view, first);
    if (lead.most == 0) continue;
    std::vector<Term> terms{{lead.stride, lead.most - 1}};
    int64_t target = -lead.stride;
    for (int axis = first + 1; axis < view.rank; ++axis) {
      const Term term = term_of(view, axis);
      terms.push_back({term.stride, 2 * term.most});
      target += term.stride * term.most;
    }
    if (reachable(terms, target, target)) return true;
  }
  return false;
}

}  // namespace estoc::runtime
