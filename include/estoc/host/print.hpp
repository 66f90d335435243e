// Shows a view or a `Tensor` as text.
#pragma once

#include "estoc/host/elements.hpp"

namespace estoc {

struct PrintOptions {
  int digits = 6;
  int64_t edge = 8;  ///< A longer axis than twice this shows so many indices at each end.
};

/// One line for each row, in columns of equal width. Each matrix of a batch has its index above it.
template <HostArray Array>
std::string to_text(const Array& array, const PrintOptions& options = {}) {
  constexpr int rank = Array::rank;
  const auto view = view_to_read(array);
  if (view.size() == 0) return "(empty, " + shape_text(view.extents) + ")\n";

  const int64_t edge = greater<int64_t>(options.edge, 1);
  Coord<rank> shown = view.extents;
  for (int64_t& extent : shown.values) extent = extent - edge > edge ? 2 * edge : extent;
  const auto place_of = [&](Coord<rank> at) {
    for (int axis = 0; axis < rank; ++axis) {
      if (at[axis] >= edge) at[axis] += view.extents[axis] - shown[axis];
    }
    return at;
  };
  const auto cell = [&](const Coord<rank>& at) {
    constexpr bool whole = std::is_integral_v<ValueIn<Array>>;
    return number_text(wide_at(view, place_of(at)), whole ? 17 : options.digits);
  };
  std::size_t width = 0;
  for_each_coord(shown, [&](const auto& at) { width = greater(width, cell(at).size()); });

  std::string text;
  for_each_coord(shown, [&](const auto& at) {
    int moved = rank - 1;  // The axis whose index has just gone up.
    while (moved > 0 && at[moved] == 0) --moved;
    if (at[moved] == edge && shown[moved] < view.extents[moved]) {
      text += moved == rank - 1 ? "... " : "...\n";
    }
    if (moved < rank - 2) {
      text += "(";
      for (int axis = 0; axis < rank - 2; ++axis) text += std::to_string(place_of(at)[axis]) + ", ";
      text += ":, :)\n";
    }
    const std::string number = cell(at);
    text.append(width - number.size(), ' ') += number;
    text += at[rank - 1] + 1 < shown[rank - 1] ? ' ' : '\n';
  });
  return text;
}

/// To standard output.
template <HostArray Array>
void print(const Array& array, const PrintOptions& options = {}) {
  std::fputs(to_text(array, options).c_str(), stdout);
}

}  // namespace estoc
