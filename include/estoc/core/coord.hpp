// A point, an extent or a set of strides in a space of fixed rank.
#pragma once

#include "estoc/core/base.hpp"

#ifdef __CUDACC_RTC__
// Declared as libcu++ declares them, so that a kernel may include both.
namespace std {
template <class...>
struct tuple_size;
template <size_t, class...>
struct tuple_element;
}  // namespace std
#else
#include <utility>
#endif

namespace estoc {

/// Arithmetic works axis by axis.
template <int Rank, class Index = int64_t>
struct Coord {
  static constexpr int rank = Rank;

  Index values[Rank];

  ESTOC_HOST_DEVICE static constexpr Coord filled(Index value) {
    Coord all{};
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) all[axis] = value;
    return all;
  }

  ESTOC_HOST_DEVICE constexpr Index& operator[](int axis) { return values[axis]; }
  ESTOC_HOST_DEVICE constexpr Index operator[](int axis) const { return values[axis]; }

  /// For structured bindings.
  template <int Axis>
  ESTOC_HOST_DEVICE constexpr Index& get() {
    return values[Axis];
  }
  template <int Axis>
  ESTOC_HOST_DEVICE constexpr const Index& get() const {
    return values[Axis];
  }

  template <class Other>
  ESTOC_HOST_DEVICE constexpr Coord<Rank, Other> as() const {
    Coord<Rank, Other> other{};
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) other[axis] = static_cast<Other>(values[axis]);
    return other;
  }

  /// Indices widen by themselves. `as` narrows them.
  template <class Wider>
    requires(sizeof(Wider) > sizeof(Index) && Wider(-1) < 0)
  ESTOC_HOST_DEVICE constexpr operator Coord<Rank, Wider>() const {  // NOLINT(*-explicit-*)
    return as<Wider>();
  }

  ESTOC_HOST_DEVICE constexpr int64_t product() const {
    int64_t total = 1;
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) total *= values[axis];
    return total;
  }

  /// Whether `at` lies in the box from zero up to these extents.
  template <class Other = int64_t>
  ESTOC_HOST_DEVICE constexpr bool contains(const Coord<Rank, Other>& at) const {
    bool inside = true;
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) {
      const int64_t index = at[axis];
      inside = inside && index >= 0 && index < static_cast<int64_t>(values[axis]);
    }
    return inside;
  }

  /// Goes to the next coordinate inside `extents`, the last axis fastest. After the last one it
  /// returns to zero, and gives false.
  ESTOC_HOST_DEVICE constexpr bool advance(const Coord& extents) {
    ESTOC_UNROLL
    for (int axis = Rank - 1; axis >= 0; --axis) {
      if (++values[axis] < extents[axis]) return true;
      values[axis] = 0;
    }
    return false;
  }

  friend ESTOC_HOST_DEVICE constexpr bool operator==(const Coord& a, const Coord& b) {
    bool same = true;
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) same = same && a[axis] == b[axis];
    return same;
  }

  /// In dictionary order: the first axis that differs decides.
  friend ESTOC_HOST_DEVICE constexpr bool operator<(const Coord& a, const Coord& b) {
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank - 1; ++axis) {
      if (a[axis] != b[axis]) return a[axis] < b[axis];
    }
    return a[Rank - 1] < b[Rank - 1];
  }
  friend ESTOC_HOST_DEVICE constexpr bool operator>(Coord a, Coord b) { return b < a; }
  friend ESTOC_HOST_DEVICE constexpr bool operator<=(Coord a, Coord b) { return !(b < a); }
  friend ESTOC_HOST_DEVICE constexpr bool operator>=(Coord a, Coord b) { return !(a < b); }

#define ESTOC_AXIS_BY_AXIS(plain, assigning)                                    \
  ESTOC_HOST_DEVICE constexpr Coord& operator assigning(const Coord& other) {   \
    ESTOC_UNROLL                                                                \
    for (int axis = 0; axis < Rank; ++axis) values[axis] assigning other[axis]; \
    return *this;                                                               \
  }                                                                             \
  friend ESTOC_HOST_DEVICE constexpr Coord operator plain(Coord a, Coord b) {   \
    return a assigning b;                                                       \
  }
  ESTOC_AXIS_BY_AXIS(+, +=)
  ESTOC_AXIS_BY_AXIS(-, -=)
  ESTOC_AXIS_BY_AXIS(*, *=)
  ESTOC_AXIS_BY_AXIS(/, /=)
  ESTOC_AXIS_BY_AXIS(%, %=)
#undef ESTOC_AXIS_BY_AXIS

  friend ESTOC_HOST_DEVICE constexpr Coord operator-(Coord a) { return Coord{} - a; }
  friend ESTOC_HOST_DEVICE constexpr Coord operator*(Coord a, Index b) { return a * filled(b); }
  friend ESTOC_HOST_DEVICE constexpr Coord operator*(Index a, Coord b) { return b * a; }
  friend ESTOC_HOST_DEVICE constexpr Coord operator/(Coord a, Index b) { return a / filled(b); }

  /// How many tiles cover `extents`.
  friend ESTOC_HOST_DEVICE constexpr Coord ceil_div(Coord extents, Coord tile) {
    return (extents + tile - filled(1)) / tile;
  }
};

/// `Coord{3, 4}` has two 64-bit indices.
template <class... Index>
Coord(Index...) -> Coord<sizeof...(Index)>;

/// The coordinates from `origin` up to `origin + extents`.
template <int Rank>
struct CoordBox {
  Coord<Rank> origin;
  Coord<Rank> extents;

  /// The part that lies between zero and `bounds`. No sum in it can overflow.
  ESTOC_HOST_DEVICE constexpr CoordBox clamped(const Coord<Rank>& bounds) const {
    CoordBox part{};
    ESTOC_UNROLL
    for (int axis = 0; axis < Rank; ++axis) {
      const int64_t wanted = greater<int64_t>(extents[axis], 0) + lesser<int64_t>(origin[axis], 0);
      part.origin[axis] = lesser(greater<int64_t>(origin[axis], 0), bounds[axis]);
      part.extents[axis] = lesser(greater<int64_t>(wanted, 0), bounds[axis] - part.origin[axis]);
    }
    return part;
  }
};

}  // namespace estoc

template <int Rank, class Index>
struct std::tuple_size<estoc::Coord<Rank, Index>> {
  static constexpr size_t value = Rank;
};

template <size_t Axis, int Rank, class Index>
struct std::tuple_element<Axis, estoc::Coord<Rank, Index>> {
  using type = Index;
};

// The standard library derives these two, but NVRTC has none.
template <int Rank, class Index>
struct std::tuple_size<const estoc::Coord<Rank, Index>> : tuple_size<estoc::Coord<Rank, Index>> {};

template <size_t Axis, int Rank, class Index>
struct std::tuple_element<Axis, const estoc::Coord<Rank, Index>> {
  using type = const Index;
};
