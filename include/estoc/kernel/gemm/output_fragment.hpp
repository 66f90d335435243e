// A thread's few sums together with their place in the result: what an epilogue is called on.
#pragma once

#include "estoc/core/numbers.hpp"
#include "estoc/core/tensor_view.hpp"
#include "estoc/isa/memory.hpp"

namespace estoc {

/// Axes are two of batch, then row and column, always as the caller sees them. A kernel that
/// swaps its operands differs only in `Axis`, along which the lanes follow one another.
///
/// A thread's fragments along that axis share a `line`, so its address is worked out only once.
///
/// Before a tile is multiplied, an epilogue that accepts one is also called on a few `Rehearsal`s.
/// Their lanes are never `inside`, and their loads only prefetch what the real ones will need.
template <int Axis, bool Rehearsal = false>
struct OutputFragment {
  static constexpr int axis = Axis;
  static constexpr int lanes = 2;
  static constexpr int rehearsed = 64;  ///< The elements that one rehearsal stands for.
  using Values = Vector<float, lanes>;

  Values values;
  Coord<4, int> line;
  int length;  ///< How many elements from `line` on lie inside the result. It may be negative.
  int shift;   ///< How far lane 0 lies from `line`.

  /// The place of a lane.
  ESTOC_DEVICE Coord<4, int> at(int lane = 0) const {
    Coord<4, int> place = line;
    place[axis] += shift + lane;
    return place;
  }

  ESTOC_DEVICE bool inside(int lane = 0) const { return !Rehearsal && shift + lane < length; }

  /// This fragment's elements of a contiguous vector that has one for each column, or for each row.
  template <class T>
  ESTOC_DEVICE Values by_column(const T* vector) const {
    return along<3>(vector);
  }

  template <class T>
  ESTOC_DEVICE Values by_row(const T* vector) const {
    return along<2>(vector);
  }

  /// This fragment's elements of a view of the result's shape. It repeats along each batch axis
  /// that it lacks, or whose extent is 1.
  template <class T, int Rank>
  ESTOC_DEVICE Values load(const TensorView<T, Rank>& view) const {
    static_assert(Rank >= 2 && Rank <= 4, "The view must be a matrix, with up to two batch axes.");
    Coord<4> strides{};
    ESTOC_UNROLL
    for (int own = 0; own < Rank; ++own) {
      strides[4 - Rank + own] = own < Rank - 2 && view.extents[own] == 1 ? 0 : view.strides[own];
    }
    return load<false, T>({view.data, {}, strides});
  }

  /// This fragment's elements of a view of the result's shape; zero outside. `Whole` promises that
  /// they form one aligned vector, all inside or all outside.
  template <bool Whole, class T>
  ESTOC_DEVICE Values load(const TensorView<const T, 4>& view) const {
    const T* first = &view[line];
    if constexpr (Rehearsal) {
      ESTOC_UNROLL
      for (int distance = 0; distance < rehearsed; distance += 128 / sizeof(T)) {
        if (distance < length) isa::prefetch_l2(first + distance * view.strides[axis]);
      }
      return {};
    } else if constexpr (Whole) {
      return convert<float>(
          isa::load_if(inside(), reinterpret_cast<const Vector<T, lanes>*>(first + shift)));
    } else {
      const int64_t stride = view.strides[axis];
      return {convert<float>(isa::load_if(inside(0), first + shift * stride)),
              convert<float>(isa::load_if(inside(1), first + (shift + 1) * stride))};
    }
  }

  /// Rounds `result` into this fragment's elements. `whole` is as for `load`.
  template <class T>
  ESTOC_DEVICE void store(const TensorView<T, 4>& view, const Values& result,
                          bool whole = false) const {
    const Vector<T, lanes> rounded = convert<T>(result);
    T* first = &view[at()];
    if (whole) {
      if (inside()) *reinterpret_cast<Vector<T, lanes>*>(first) = rounded;
    } else {
      if (inside(0)) first[0] = rounded[0];
      if (inside(1)) first[view.strides[axis]] = rounded[1];
    }
  }

 private:
  template <int VectorAxis, class T>
  ESTOC_DEVICE Values along(const T* vector) const {
    Coord<4> strides{};
    strides[VectorAxis] = 1;
    if constexpr (Rehearsal) return {};  // Every tile reads it, so it is in L2 already.
    return load<false, T>({vector, {}, strides});
  }
};

}  // namespace estoc
