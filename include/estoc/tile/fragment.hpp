// A tile held in registers: each thread's share of it, and the map that says which share that is.
#pragma once

#include "estoc/core/numbers.hpp"
#include "estoc/tile/thread_map.hpp"

namespace estoc {

template <class T>
struct ConstRemoved {
  using type = T;
};
template <class T>
struct ConstRemoved<const T> : ConstRemoved<T> {};
template <class T>
using WithoutConst = typename ConstRemoved<T>::type;

/// `Fragment<T, map> zeros{}` is cleared. A block may hold several such tiles, one for each group
/// of `map.threads.size()` consecutive threads.
template <class T, ThreadMap Map>
struct Fragment {
  static_assert(Map.covers(),
                "The thread map must cover its tile exactly. For a striped_map, the threads must "
                "be able to share the tile's vectors equally.");

  using Element = T;
  static constexpr ThreadMap map = Map;
  static constexpr int size = Map.values.size();

  T values[size];

  /// Registers cannot be indexed at run time, so `index` must be constant once loops are unrolled.
  ESTOC_HOST_DEVICE constexpr T& operator[](int index) { return values[index]; }
  ESTOC_HOST_DEVICE constexpr const T& operator[](int index) const { return values[index]; }

  /// `N` values from `first` on. A `Vector` packs values of 4 bits, and a fragment does not.
  template <int N>
  ESTOC_HOST_DEVICE Vector<T, N> vector(int first) const {
    Vector<T, N> some;
    if constexpr (bits_in<T> < 8) {
      some = {};
      ESTOC_UNROLL
      for (int lane = 0; lane < N; ++lane) some[lane] = values[first + lane];
    } else {
      memcpy(static_cast<void*>(&some), &values[first], sizeof(some));
    }
    return some;
  }

  template <int N>
  ESTOC_HOST_DEVICE void set(int first, const Vector<T, N>& some) {
    const Vector<T, N> own = some;  // Straight from memory, `memcpy` would load single bytes.
    if constexpr (bits_in<T> < 8) {
      ESTOC_UNROLL
      for (int lane = 0; lane < N; ++lane) values[first + lane] = own[lane];
    } else {
      memcpy(static_cast<void*>(&values[first]), &own, sizeof(own));
    }
  }

  /// The place of a thread's first value.
  ESTOC_HOST_DEVICE static constexpr Place origin(uint32_t thread) {
    constexpr PlaceLayout threads = Map.threads;
    return threads(thread);
  }

#ifdef __CUDACC__
  /// Calls `action(value, place)` on each of this thread's values, which it may change.
  template <class Action>
  ESTOC_DEVICE void for_each(const Action& action) {
    constexpr Places<Map.values> offsets;
    const Place first = origin(threadIdx.x);
    ESTOC_UNROLL
    for (int index = 0; index < size; ++index) action(values[index], first + offsets[index]);
  }

  template <class Action>
  ESTOC_DEVICE void for_each(const Action& action) const {
    Fragment(*this).for_each([&](const T& value, Place at) { action(value, at); });
  }
#endif

  /// The same registers as the transposed tile. Nothing moves.
  ESTOC_HOST_DEVICE auto transposed() const {
    Fragment<T, Map.transposed()> other;
    memcpy(static_cast<void*>(other.values), values, sizeof(values));
    return other;
  }
};

/// Fails the build, in plain words, unless two fragments are of one type.
template <class Wanted, class Found>
ESTOC_HOST_DEVICE constexpr void require_same() {
  static_assert(is_same<typename Wanted::Element, typename Found::Element>,
                "The fragment has another type of element. Use convert<T>(fragment).");
  static_assert(Wanted::map == Found::map,
                "The fragment has another thread map. To change maps, go through shared memory.");
}

/// Rounds each value as `convert` does for a `Vector`.
template <class To, Rounding R = Rounding::nearest_even, Overflow O = Overflow::usual, class From,
          ThreadMap map>
ESTOC_HOST_DEVICE Fragment<To, map> convert(const Fragment<From, map>& from) {
  constexpr int lanes = Fragment<From, map>::size % 2 == 0 ? 2 : 1;
  Fragment<To, map> to;
  ESTOC_UNROLL
  for (int first = 0; first < from.size; first += lanes) {
    to.set(first, convert<To, R, O>(from.template vector<lanes>(first)));
  }
  return to;
}

}  // namespace estoc
