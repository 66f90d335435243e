// A typed, non-owning view of strided memory.
#pragma once

#include "estoc/core/coord.hpp"
#include "estoc/core/packed_pointer.hpp"

namespace estoc {

struct Strided;

/// `mapped_view.hpp` defines the views whose mapping has no strides.
template <class T, int Rank, class Mapping = Strided>
struct TensorView;

/// Strides count elements, and may be zero or negative. `T` may be `void` until `as` names it.
template <class T, int Rank>
struct TensorView<T, Rank, Strided> {
  using Element = T;
  static constexpr int rank = Rank;

  PointerTo<T> data;
  Coord<Rank> extents;
  Coord<Rank> strides;

  template <class Index = int64_t>
  ESTOC_HOST_DEVICE constexpr int64_t offset(const Coord<Rank, Index>& at) const {
    int64_t sum = 0;
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) sum += at[axis] * strides[axis];
    return sum;
  }

  template <class Index = int64_t>
  ESTOC_HOST_DEVICE constexpr decltype(auto) operator[](const Coord<Rank, Index>& at) const {
    return data[offset(at)];
  }

  template <class... Index>
  ESTOC_HOST_DEVICE constexpr decltype(auto) operator()(Index... at) const {
    static_assert(sizeof...(Index) == Rank, "A view takes one index for each of its axes.");
    return (*this)[{static_cast<int64_t>(at)...}];
  }

  template <class Index = int64_t>
  ESTOC_HOST_DEVICE constexpr bool contains(const Coord<Rank, Index>& at) const {
    return extents.contains(at);
  }

  ESTOC_HOST_DEVICE constexpr int64_t size() const { return extents.product(); }

  /// How many elements of memory lie from the view's lowest address to its highest.
  ESTOC_HOST_DEVICE constexpr int64_t capacity() const {
    int64_t span = 1;
    for (int axis = 0; axis < Rank; ++axis) {
      if (extents[axis] <= 0) return 0;
      span += (extents[axis] - 1) * greater(strides[axis], -strides[axis]);
    }
    return span;
  }

  /// The same extents, starting at `origin`. They may then reach outside this view.
  ESTOC_HOST_DEVICE constexpr TensorView moved(const Coord<Rank>& origin) const {
    return {data + offset(origin), extents, strides};
  }

  /// The part of a box that lies inside this view.
  ESTOC_HOST_DEVICE constexpr TensorView subview(const Coord<Rank>& origin,
                                                 const Coord<Rank>& box_extents) const {
    const auto part = CoordBox<Rank>{origin, box_extents}.clamped(extents);
    return {data + offset(part.origin), part.extents, strides};
  }

  /// The same elements with the last two axes exchanged.
  ESTOC_HOST_DEVICE constexpr TensorView transposed() const {
    static_assert(Rank >= 2, "Only a view with two or more axes can be transposed.");
    TensorView view = *this;
    for (int axis = 1; axis <= 2; ++axis) {
      view.extents[Rank - axis] = extents[Rank - 3 + axis];
      view.strides[Rank - axis] = strides[Rank - 3 + axis];
    }
    return view;
  }

  /// The same elements as constants, or with their type restored or erased.
  template <class U>
  ESTOC_HOST_DEVICE TensorView<U, Rank> as() const {
    static_assert(!is_packed<T>,
                  "A view of 4-bit elements may start mid-byte, so it keeps its type.");
    return {static_cast<U*>(data), extents, strides};
  }

  ESTOC_HOST_DEVICE constexpr TensorView<const T, Rank> as_const() const {
    return {data, extents, strides};
  }

  template <class U>
    requires is_same<U, const T>
  ESTOC_HOST_DEVICE constexpr operator TensorView<U, Rank>() const {  // NOLINT(*-explicit-*)
    return as_const();
  }
};

/// `pitch` is the distance between rows, in elements.
template <class T>
ESTOC_HOST_DEVICE constexpr TensorView<T, 2> row_major(T* data, int64_t rows, int64_t columns,
                                                       int64_t pitch) {
  return {data, {rows, columns}, {pitch, 1}};
}

template <class T>
ESTOC_HOST_DEVICE constexpr TensorView<T, 2> row_major(T* data, int64_t rows, int64_t columns) {
  return row_major(data, rows, columns, columns);
}

/// `pitch` is the distance between columns, in elements.
template <class T>
ESTOC_HOST_DEVICE constexpr TensorView<T, 2> column_major(T* data, int64_t rows, int64_t columns,
                                                          int64_t pitch) {
  return {data, {rows, columns}, {1, pitch}};
}

template <class T>
ESTOC_HOST_DEVICE constexpr TensorView<T, 2> column_major(T* data, int64_t rows, int64_t columns) {
  return column_major(data, rows, columns, rows);
}

}  // namespace estoc
