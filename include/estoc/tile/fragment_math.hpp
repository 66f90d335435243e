// Arithmetic on fragments, with reductions along an axis and broadcasts back along it.
#pragma once

#include "estoc/core/math.hpp"
#include "estoc/isa/control.hpp"
#include "estoc/tile/fragment.hpp"

namespace estoc {

/// For each value of `whole`, its number in `part`: the same map, or one reduced along some axes.
template <ThreadMap whole, ThreadMap part>
struct BroadcastTable {
  static_assert(part == whole || part == whole.reduced(0) || part == whole.reduced(1) ||
                    part == whole.reduced(0).reduced(1),
                "Fragments combine only if they have the same map, or if one's map is the other's "
                "reduced along an axis.");

  int numbers[whole.values.size()] = {};

  ESTOC_HOST_DEVICE constexpr BroadcastTable() {
    constexpr PlaceLayout values = whole.values;
    constexpr Place kept{part.shape[0] == whole.shape[0], part.shape[1] == whole.shape[1]};
    for (int index = 0; index < values.size(); ++index) {
      int rest = index;
      int scale = 1;
      for (const PlaceLayout::Mode& mode : values.modes) {
        if (mode.step == 0 || kept[mode.axis] != 0) {
          numbers[index] += rest % mode.extent * scale;
          scale *= mode.extent;
        }
        rest /= mode.extent;
      }
    }
  }
};

/// A row or a column, repeated to fill a tile. No value moves between threads.
template <ThreadMap whole, class T, ThreadMap part>
ESTOC_DEVICE Fragment<T, whole> broadcast(const Fragment<T, part>& from) {
  constexpr BroadcastTable<whole, part> table;
  Fragment<T, whole> to;
  ESTOC_UNROLL
  for (int index = 0; index < to.size; ++index) to[index] = from[table.numbers[index]];
  return to;
}

/// `function(value)` for each value.
template <class T, ThreadMap map, class Function>
ESTOC_DEVICE auto transform(const Fragment<T, map>& from, const Function& function) {
  Fragment<decltype(function(from[0])), map> to;
  ESTOC_UNROLL
  for (int index = 0; index < to.size; ++index) to[index] = function(from[index]);
  return to;
}

/// `function(a, b)` for each pair of values. The smaller tile is broadcast.
template <class A, ThreadMap a_map, class B, ThreadMap b_map, class Function>
ESTOC_DEVICE auto transform(const Fragment<A, a_map>& a, const Fragment<B, b_map>& b,
                            const Function& function) {
  constexpr ThreadMap map = a_map.shape.product() < b_map.shape.product() ? b_map : a_map;
  const auto left = broadcast<map>(a);
  const auto right = broadcast<map>(b);
  Fragment<decltype(function(a[0], b[0])), map> to;
  ESTOC_UNROLL
  for (int index = 0; index < to.size; ++index) to[index] = function(left[index], right[index]);
  return to;
}

#define ESTOC_FRAGMENT_OPERATOR(plain, assigning)                                              \
  template <class T, ThreadMap a_map, class U, ThreadMap b_map>                                \
  ESTOC_DEVICE auto operator plain(const Fragment<T, a_map>& a, const Fragment<U, b_map>& b) { \
    require_same<Fragment<T, a_map>, Fragment<U, a_map>>();                                    \
    return transform(a, b, [](T left, T right) -> T { return left plain right; });             \
  }                                                                                            \
  template <class T, ThreadMap map>                                                            \
  ESTOC_DEVICE auto operator plain(const Fragment<T, map>& a,                                  \
                                   typename Fragment<T, map>::Element b) {                     \
    return transform(a, [b](T left) -> T { return left plain b; });                            \
  }                                                                                            \
  template <class T, ThreadMap map>                                                            \
  ESTOC_DEVICE auto operator plain(typename Fragment<T, map>::Element a,                       \
                                   const Fragment<T, map>& b) {                                \
    return transform(b, [a](T right) -> T { return a plain right; });                          \
  }                                                                                            \
  template <class T, ThreadMap map, class Other>                                               \
  ESTOC_DEVICE Fragment<T, map>& operator assigning(Fragment<T, map>& a, const Other& b) {     \
    return a = a plain b;                                                                      \
  }
ESTOC_FRAGMENT_OPERATOR(+, +=)
ESTOC_FRAGMENT_OPERATOR(-, -=)
ESTOC_FRAGMENT_OPERATOR(*, *=)
ESTOC_FRAGMENT_OPERATOR(/, /=)
#undef ESTOC_FRAGMENT_OPERATOR

template <class T, ThreadMap map>
ESTOC_DEVICE auto operator-(const Fragment<T, map>& a) {
  return transform(a, [](T value) -> T { return -value; });
}

/// The bits of a thread's number that change its coordinate along `axis`, or -1 if that takes more
/// than bits.
ESTOC_HOST_DEVICE constexpr int thread_bits(const ThreadMap& map, int axis) {
  int bits = 0;
  int below = 1;
  for (const PlaceLayout::Mode& mode : map.threads.modes) {
    const int above = below * mode.extent;
    if (mode.axis == axis && mode.step != 0)
      bits |= (above & (above - 1)) == 0 ? above - below : -1;
    below = above;
  }
  return bits;
}

/// Folds `tile` along `Axis` as far as each thread holds it. A loop can gather such shares, and
/// call `reduce_lanes` once at its end.
template <int Axis, class T, ThreadMap map, class Combine>
ESTOC_DEVICE auto reduce_in_threads(const Fragment<T, map>& tile, const Combine& combine) {
  static_assert(Axis == 0 || Axis == 1, "A tile's axes are 0 and 1.");
  constexpr BroadcastTable<map, map.reduced(Axis)> table;
  constexpr Places<map.values> offsets;
  Fragment<T, map.reduced(Axis)> shares;
  ESTOC_UNROLL
  for (int index = 0; index < tile.size; ++index) {
    T& share = shares[table.numbers[index]];
    share = offsets[index][Axis] == 0 ? tile[index] : combine(share, tile[index]);
  }
  return shares;
}

/// Folds the shares that a warp's lanes have of a tile of `map`.
template <int Axis, ThreadMap map, class Shares, class Combine>
ESTOC_DEVICE Shares reduce_lanes(Shares totals, const Combine& combine) {
  static_assert(map.threads.size() % 32 == 0, "A reduction needs a map of whole warps.");
  constexpr int bits = thread_bits(map, Axis);
  static_assert(bits >= 0, "A reduction needs a power of two of threads along its axis.");
  ESTOC_UNROLL
  for (int bit = 1; bit < 32; bit *= 2) {
    if ((bits & bit) == 0) continue;
    ESTOC_UNROLL
    for (auto& total : totals.values) total = combine(total, isa::exchange(total, bit));
  }
  return totals;
}

/// Folds `tile` along `Axis` as far as each warp holds it.
template <int Axis, class T, ThreadMap map, class Combine>
ESTOC_DEVICE auto reduce_in_warps(const Fragment<T, map>& tile, const Combine& combine) {
  return reduce_lanes<Axis, map>(reduce_in_threads<Axis>(tile, combine), combine);
}

/// Folds `tile` along `Axis`, so that 1 gives a total for each row. Every thread that holds part of
/// a row gets that row's total. `combine` must be commutative; the order is fixed.
template <int Axis, class T, ThreadMap map, class Combine>
ESTOC_DEVICE auto reduce(const Fragment<T, map>& tile, const Combine& combine) {
  static_assert(thread_bits(map, Axis) < 32,
                "Several warps share this axis, so the reduction needs scratch: pass it "
                "ReductionScratch in shared memory.");
  return reduce_in_warps<Axis>(tile, combine);
}

/// Shared memory for a reduction across warps.
template <int Axis, class Tile>
struct ReductionScratch {
  static constexpr int lines = Tile::map.shape[1 - Axis];

  typename Tile::Element totals[Tile::map.threads.size() / 32][lines];
};

/// The same across warps. The map must be the whole block's, all of whose threads call it.
template <int Axis, class T, ThreadMap map, class Combine>
ESTOC_DEVICE auto reduce(const Fragment<T, map>& tile, const Combine& combine,
                         ReductionScratch<Axis, Fragment<T, map>>& scratch) {
  constexpr int bits = thread_bits(map, Axis);
  const uint32_t warp = threadIdx.x / 32;
  auto totals = reduce_in_warps<Axis>(tile, combine);
  constexpr int copies = ~bits & ~thread_bits(map, 1 - Axis) & 31;
  totals.for_each([&](T total, Place at) {
    if ((threadIdx.x & (bits % 32 | copies)) == 0) scratch.totals[warp][at[1 - Axis]] = total;
  });
  __syncthreads();
  totals.for_each([&](T& total, Place at) {
    const uint32_t first = warp & ~uint32_t{bits / 32};
    total = scratch.totals[first][at[1 - Axis]];
    ESTOC_UNROLL
    for (int other = 1; other <= bits / 32; ++other) {
      if ((other & ~(bits / 32)) == 0) {
        total = combine(total, scratch.totals[first + other][at[1 - Axis]]);
      }
    }
  });
  __syncthreads();
  return totals;
}

struct Add {
  template <class T>
  ESTOC_HOST_DEVICE T operator()(T a, T b) const {
    return a + b;
  }
};

/// NaN wins, as in NumPy.
struct Maximum {
  template <class T>
  ESTOC_HOST_DEVICE T operator()(T a, T b) const {
    return maximum(a, b);
  }
};

struct Minimum {
  template <class T>
  ESTOC_HOST_DEVICE T operator()(T a, T b) const {
    return minimum(a, b);
  }
};

}  // namespace estoc
