// A view whose elements lie wherever a function of their coordinates says.
#pragma once

#include "estoc/core/mappings.hpp"
#include "estoc/core/tensor_view.hpp"

namespace estoc {

/// `mapping(at)`, or `mapping(at, whole)`, is the offset from `data` of the whole tensor's element
/// `at`. As offsets need not add, a view of a part keeps `data` and records where the part starts.
template <class T, int Rank, class Mapping>
struct TensorView {
  using Element = T;
  static constexpr int rank = Rank;

  PointerTo<T> data;
  Coord<Rank> extents;
  Coord<Rank> origin;
  Coord<Rank> whole;
  Mapping mapping;

  ESTOC_HOST_DEVICE constexpr int64_t offset(const Coord<Rank>& at) const {
    if constexpr (requires { mapping(at, whole); }) {
      return static_cast<int64_t>(mapping(origin + at, whole));
    } else {
      static_assert(
          requires { mapping(at); },
          "A mapping has strides(extents), or is a function from a Coord of the view's rank to an "
          "offset.");
      return static_cast<int64_t>(mapping(origin + at));
    }
  }

  ESTOC_HOST_DEVICE constexpr decltype(auto) operator[](const Coord<Rank>& at) const {
    return data[offset(at)];
  }

  template <class... Index>
  ESTOC_HOST_DEVICE constexpr decltype(auto) operator()(Index... at) const {
    static_assert(sizeof...(Index) == Rank, "A view takes one index for each of its axes.");
    return (*this)[{static_cast<int64_t>(at)...}];
  }

  ESTOC_HOST_DEVICE constexpr bool contains(const Coord<Rank>& at) const {
    return extents.contains(at);
  }

  ESTOC_HOST_DEVICE constexpr int64_t size() const { return extents.product(); }

  /// How many elements the whole tensor needs from `data` on. Unless the mapping has a
  /// `capacity(whole)`, this visits every coordinate.
  ESTOC_HOST_DEVICE constexpr int64_t capacity() const {
    Coord<Rank> at{};
    if (!whole.contains(at)) return 0;
    if constexpr (requires { mapping.capacity(whole); }) {
      return mapping.capacity(whole);
    } else {
      int64_t last = 0;
      do {
        last = greater(last, offset(at - origin));
      } while (at.advance(whole));
      return last + 1;
    }
  }

  ESTOC_HOST_DEVICE constexpr TensorView moved(const Coord<Rank>& start) const {
    return {data, extents, origin + start, whole, mapping};
  }

  ESTOC_HOST_DEVICE constexpr TensorView subview(const Coord<Rank>& start,
                                                 const Coord<Rank>& box_extents) const {
    const auto part = CoordBox<Rank>{start, box_extents}.clamped(extents);
    return {data, part.extents, origin + part.origin, whole, mapping};
  }

  ESTOC_HOST_DEVICE constexpr auto transposed() const;

  ESTOC_HOST_DEVICE constexpr TensorView<const T, Rank, Mapping> as_const() const {
    return {data, extents, origin, whole, mapping};
  }

  template <class U>
    requires is_same<U, const T>
  ESTOC_HOST_DEVICE constexpr operator TensorView<U, Rank, Mapping>()
      const {  // NOLINT(*-explicit-*)
    return as_const();
  }
};

/// A mapping that has `strides(extents)` gives a plain `TensorView<T, Rank>`.
template <class T, int Rank, class Mapping = RowMajor>
ESTOC_HOST_DEVICE constexpr auto make_view(T* data, const Coord<Rank>& extents,
                                           const Mapping& mapping = {}) {
  if constexpr (requires { mapping.strides(extents); }) {
    return TensorView<T, Rank>{data, extents, mapping.strides(extents)};
  } else {
    return TensorView<T, Rank, Mapping>{data, extents, {}, extents, mapping};
  }
}

/// This one finds the rank of a list in braces.
template <class T, int Rank, class Mapping = RowMajor>
ESTOC_HOST_DEVICE constexpr auto make_view(T* data, const int64_t (&extents)[Rank],
                                           const Mapping& mapping = {}) {
  Coord<Rank> all{};
  for (int axis = 0; axis < Rank; ++axis) all[axis] = extents[axis];
  return make_view(data, all, mapping);
}

/// A walk over some elements of a view of rank `From`. It starts at `origin`, and its own axis `k`
/// goes along the view's `axes[k]`, `steps[k]` at a time.
template <int From, int Rank>
struct Walk {
  Coord<From> origin;
  Coord<Rank> extents;
  Coord<Rank, int> axes;
  Coord<Rank> steps;

  /// Every element, along these axes.
  ESTOC_HOST_DEVICE static constexpr Walk along(const Coord<From>& source_extents,
                                                const Coord<Rank, int>& source_axes) {
    Walk walk{{}, {}, source_axes, Coord<Rank>::filled(1)};
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) walk.extents[axis] = source_extents[source_axes[axis]];
    return walk;
  }
};

/// The mapping of a walk over a view that has no strides.
template <class View, int Rank>
struct WalkedMapping {
  View source;
  Walk<View::rank, Rank> walk;

  ESTOC_HOST_DEVICE constexpr int64_t operator()(const Coord<Rank>& at) const {
    Coord<View::rank> place = walk.origin;
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) place[walk.axes[axis]] += at[axis] * walk.steps[axis];
    return source.offset(place);
  }

  ESTOC_HOST_DEVICE constexpr int64_t capacity(const Coord<Rank>& /*whole*/) const {
    return source.capacity();
  }
};

/// The elements that `walk` visits. A strided view stays strided.
template <class T, int From, class Mapping, int Rank>
ESTOC_HOST_DEVICE constexpr auto walked(const TensorView<T, From, Mapping>& view,
                                        const Walk<From, Rank>& walk) {
  if constexpr (is_same<Mapping, Strided>) {
    TensorView<T, Rank> result{view.moved(walk.origin).data, walk.extents, walk.steps};
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) result.strides[axis] *= view.strides[walk.axes[axis]];
    return result;
  } else {
    using Walked = WalkedMapping<TensorView<T, From, Mapping>, Rank>;
    return TensorView<T, Rank, Walked>{view.data, walk.extents, {}, walk.extents, {view, walk}};
  }
}

template <class T, int Rank, class Mapping>
ESTOC_HOST_DEVICE constexpr auto TensorView<T, Rank, Mapping>::transposed() const {
  static_assert(Rank >= 2, "Only a view with two or more axes can be transposed.");
  Coord<Rank, int> axes{};
  for (int axis = 0; axis < Rank; ++axis) axes[axis] = axis < Rank - 2 ? axis : 2 * Rank - 3 - axis;
  return walked(*this, Walk<Rank, Rank>::along(extents, axes));
}

}  // namespace estoc
