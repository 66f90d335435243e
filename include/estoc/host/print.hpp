// Shows a view or a `Tensor` as text.
#pragma once

#include "estoc/host/elements.hpp"

namespace estoc {

struct PrintOptions {
  int digits = 6;
  int64_t edge = 8;  ///< A longer axis than twice this shows so many indices at each end.
  std::FILE* file = stdout;
};

/// One line for each row, in columns of equal width. Each matrix of a batch has its index above it.
template <HostArray Array>
void print(const Array& array, const PrintOptions& options = {}) {
  constexpr int rank = Array::rank;
  const auto view = view_to_read(array);
  std::FILE* const file = options.file;
  if (view.size() == 0) std::fprintf(file, "(empty, %s)\n", shape_text(view.extents).c_str());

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
    constexpr bool whole = holds_whole_numbers<ValueIn<Array>>;
    return number_text(wide_at(view, place_of(at)), whole ? 17 : options.digits);
  };
  int width = 0;
  for_each_coord(shown, [&](const auto& at) {
    width = greater(width, static_cast<int>(std::strlen(cell(at).c_str())));
  });

  for_each_coord(shown, [&](const auto& at) {
    int moved = rank - 1;  // The axis whose index has just gone up.
    while (moved > 0 && at[moved] == 0) --moved;
    if (at[moved] == edge && shown[moved] < view.extents[moved]) {
      std::fputs(moved == rank - 1 ? "... " : "...\n", file);
    }
    if (moved < rank - 2) {
      std::fprintf(file, "(%s, :, :)\n", joined_text(place_of(at).values, rank - 2, ", ").c_str());
    }
    const char end = at[rank - 1] + 1 < shown[rank - 1] ? ' ' : '\n';
    std::fprintf(file, "%*s%c", width, cell(at).c_str(), end);
  });
}

}  // namespace estoc
