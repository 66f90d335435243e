// What the library needs to know about any `ArrayView`: its size, its text and its memory.
#pragma once

#include <string>

#include "estoc/array_view.hpp"

namespace estoc::runtime {

/// Joins strings and whole numbers.
template <class... Parts>
std::string text(const Parts&... parts) {
  std::string joined;
  const auto append = [&]<class Part>(const Part& part) {
    if constexpr (std::is_integral_v<Part>) {
      joined += std::to_string(part);
    } else {
      joined += part;
    }
  };
  (append(parts), ...);
  return joined;
}

/// Such as "64x30".
std::string shape_text(const ArrayView& view);

/// Such as "(30, 1)".
std::string strides_text(const ArrayView& view);

bool is_empty(const ArrayView& view);

bool same_shape(const ArrayView& a, const ArrayView& b);

/// Whether the two have the same type, extents and strides, apart from strides that are never used.
bool same_layout(const ArrayView& a, const ArrayView& b);

/// Sets row-major strides, with each row padded to a multiple of `row_multiple` elements, and gives
/// the bytes that the view then needs.
int64_t make_row_major(ArrayView& view, int64_t row_multiple = 1);

/// The elements from `begin` up to `end` along one axis.
ArrayView slice(ArrayView view, int axis, int64_t begin, int64_t end);

/// The same elements with a new axis, which repeats them, before `axis`.
ArrayView insert_axis(ArrayView view, int axis, int64_t extent = 1);

/// The first elements along `axis`, without that axis.
ArrayView remove_axis(ArrayView view, int axis);

/// Exchanges two axes.
ArrayView swap_axes(ArrayView view, int first, int second);

/// The addresses of the lowest and the highest byte. The view must not be empty.
std::pair<int64_t, int64_t> bounds(const ArrayView& view);

/// Both are exact, but answer true for strides so tangled that the search gives up.
bool may_overlap(const ArrayView& a, const ArrayView& b);
bool may_overlap_itself(const ArrayView& view);

}  // namespace estoc::runtime
