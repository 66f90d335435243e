// Slices, permutations and broadcasts of a view with any mapping. None copies an element.
#pragma once

#ifndef __CUDACC_RTC__
#include "estoc/core/error.hpp"
#endif

#include "estoc/core/mapped_view.hpp"

namespace estoc {

/// If a rule is broken, a kernel traps, the host throws and a constant expression does not compile.
ESTOC_HOST_DEVICE constexpr void require_of_slice(bool holds, [[maybe_unused]] const char* subject,
                                                  [[maybe_unused]] int64_t value,
                                                  [[maybe_unused]] const char* rule,
                                                  [[maybe_unused]] int64_t limit) {
  if (holds) return;
#ifdef __CUDA_ARCH__
  __trap();
#else
  throw_error("%s%ld%s%ld", subject, value, rule, limit);
#endif
}

/// Axis `k` of the result is the view's axis `Axes[k]`.
template <int... Axes, class T, int Rank, class Mapping>
ESTOC_HOST_DEVICE constexpr auto permuted(const TensorView<T, Rank, Mapping>& view) {
  static_assert(sizeof...(Axes) == Rank &&
                    ((Axes >= 0 && Axes < Rank ? uint64_t{1} << Axes : 0) | ... | 0) + 1 ==
                        uint64_t{1} << Rank,
                "A permutation names each of the view's axes once.");
  return walked(view, Walk<Rank, Rank>::along(view.extents, {Axes...}));
}

/// Those of the indices `begin`, `begin + step` and so on that come before `end` and lie inside the
/// view. The step may be negative. A negative index lies outside: it does not count from the end.
template <int Axis, class T, int Rank, class Mapping>
ESTOC_HOST_DEVICE constexpr auto slice(const TensorView<T, Rank, Mapping>& view, int64_t begin,
                                       int64_t end, int64_t step = 1) {
  static_assert(Axis >= 0 && Axis < Rank, "The view has no such axis.");
  require_of_slice(step != 0, "slice: the step is ", step, "; it must be above or below ", 0);
  // Unsigned distances in the direction of the step cannot overflow.
  const auto distance = [step](uint64_t from, uint64_t to) {
    return step > 0 ? to - from : from - to;
  };
  const auto before = [step](int64_t a, int64_t b) { return step > 0 ? a < b : a > b; };
  const uint64_t stride = distance(0, step);
  const int64_t extent = view.extents[Axis];
  const int64_t entry = step > 0 ? 0 : extent - 1;
  const int64_t start = before(begin, entry) ? entry : begin;
  const int64_t stop = step > 0 ? lesser(end, extent) : greater<int64_t>(end, -1);
  const uint64_t skip = (stride - distance(begin, start) % stride) % stride;

  Coord<Rank, int> axes{};
  for (int axis = 0; axis < Rank; ++axis) axes[axis] = axis;
  auto walk = Walk<Rank, Rank>::along(view.extents, axes);
  walk.extents[Axis] = 0;
  if (before(start, stop) && skip < distance(start, stop)) {
    walk.origin[Axis] = static_cast<int64_t>(step > 0 ? start + skip : start - skip);
    walk.extents[Axis] = static_cast<int64_t>((distance(start, stop) - skip - 1) / stride + 1);
    walk.steps[Axis] = walk.extents[Axis] > 1 ? step : 1;
  }
  return walked(view, walk);
}

/// The elements whose index along `Axis` is `index`, without that axis.
template <int Axis, class T, int Rank, class Mapping>
ESTOC_HOST_DEVICE constexpr auto slice_at(const TensorView<T, Rank, Mapping>& view, int64_t index) {
  static_assert(Axis >= 0 && Axis < Rank, "The view has no such axis.");
  static_assert(Rank > 1, "A view keeps at least one axis. For one element, write view(index).");
  require_of_slice(index >= 0 && index < view.extents[Axis], "slice_at: the index is ", index,
                   "; it must be at least 0 and less than ", view.extents[Axis]);
  Coord<Rank - 1, int> axes{};
  for (int axis = 0; axis < Rank - 1; ++axis) axes[axis] = axis < Axis ? axis : axis + 1;
  auto walk = Walk<Rank, Rank - 1>::along(view.extents, axes);
  walk.origin[Axis] = index;
  return walked(view, walk);
}

/// As in NumPy: last axes are matched, and an axis that is missing or of extent 1 repeats.
template <int Rank, class T, int From, class Mapping>
ESTOC_HOST_DEVICE constexpr auto broadcast_to(const TensorView<T, From, Mapping>& view,
                                              const Coord<Rank>& extents) {
  static_assert(From <= Rank, "A broadcast cannot remove axes.");
  Walk<From, Rank> walk{{}, extents, {}, {}};
  ESTOC_UNROLL
  for (int axis = 0; axis < From; ++axis) {
    const int to = axis + Rank - From;
    const int64_t extent = view.extents[axis];
    require_of_slice(extent == 1 || extent == extents[to], "broadcast: an axis has extent ", extent,
                     "; it must have 1 or ", extents[to]);
    walk.axes[to] = axis;
    walk.steps[to] = extent == 1 ? 0 : 1;
  }
  return walked(view, walk);
}

/// The bytes of a view of 4-bit elements: each is two neighbours along the last axis.
template <class T, int Rank>
ESTOC_HOST_DEVICE auto as_pairs(const TensorView<T, Rank>& view) {
  static_assert(is_packed<T>, "as_pairs takes a view of 4-bit elements.");
  using Pair = Vector<ElementOf<T>, 2>;
  using Element = Either<is_same<T, const T>, const Pair, Pair>;
  constexpr int last = Rank - 1;
  require_of_slice(view.strides[last] == 1, "as_pairs: the last stride is ", view.strides[last],
                   "; it must be ", 1);
  const auto halved = [](const char* subject, int64_t count) {
    require_of_slice(count % 2 == 0, subject, count, "; it must be a multiple of ", 2);
    return count / 2;
  };
  halved("as_pairs: the view starts at element ", view.data.index);
  TensorView<Element, Rank> pairs{reinterpret_cast<Element*>(view.data.byte()), view.extents,
                                  view.strides};
  pairs.extents[last] = halved("as_pairs: the last extent is ", view.extents[last]);
  for (int axis = 0; axis < last; ++axis) {
    if (view.extents[axis] > 1)
      pairs.strides[axis] = halved("as_pairs: a stride is ", view.strides[axis]);
  }
  return pairs;
}

}  // namespace estoc
