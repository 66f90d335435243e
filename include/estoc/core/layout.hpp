// A map from an index to an offset, as a value: a nested shape:stride and an optional XOR swizzle.
#pragma once

#include "estoc/core/refuse.hpp"

namespace estoc {

/// XORs the `bits` bits at position `base + shift` into those at position `base`.
struct Swizzle {
  int bits = 0;
  int base = 0;
  int shift = 0;

  template <class Offset>
  ESTOC_HOST_DEVICE constexpr Offset operator()(Offset offset) const {
    return offset ^ (offset >> shift & ((Offset{1} << bits) - 1) << base);
  }

  bool operator==(const Swizzle&) const = default;
};

/// The leaves of the nesting lie in `modes`, from the fastest to the slowest. A loop over them that
/// a kernel may run is unrolled to the capacity, so that it folds and needs no local memory.
struct Layout {
  static constexpr int capacity = 32;

  struct Mode {
    int64_t extent = 0;
    int64_t stride = 0;
    /// How many inner parentheses hold both this leaf and the one before it. A leaf of depth 0
    /// starts a top-level mode, so the depths of `(4,(2,3))` are 0, 0 and 1.
    int depth = 0;
    int used = 0;  ///< 0 or 1. A bool would leave padding, which slows device compilation.

    Mode() = default;
    /// nvcc spells a template's argument for the host's compiler with all four fields.
    ESTOC_HOST_DEVICE constexpr Mode(int64_t length, int64_t step, int nesting = 0, int in_use = 1)
        : extent(length), stride(step), depth(nesting), used(in_use) {}

    bool operator==(const Mode&) const = default;
  };

  Mode modes[capacity] = {};
  Swizzle swizzle = {};

  /// The same nesting, extents, strides and swizzle.
  bool operator==(const Layout&) const = default;

  template <class... Extents>
  ESTOC_HOST_DEVICE static constexpr Layout column_major(Extents... extents) {
    Layout layout{.modes = {Mode(extents, 1)...}};
    ESTOC_UNROLL
    for (int leaf = 1; leaf < int{sizeof...(extents)}; ++leaf) {
      layout.modes[leaf].stride = span(layout.modes[leaf - 1]);
    }
    return layout;
  }

  template <class... Extents>
  ESTOC_HOST_DEVICE static constexpr Layout row_major(Extents... extents) {
    Layout layout{.modes = {Mode(extents, 1)...}};
    ESTOC_UNROLL
    for (int leaf = int{sizeof...(extents)} - 1; leaf > 0; --leaf) {
      layout.modes[leaf - 1].stride = span(layout.modes[leaf]);
    }
    return layout;
  }

  ESTOC_HOST_DEVICE constexpr bool has_leaf(int leaf) const {
    return leaf < capacity && modes[leaf].used;
  }

  ESTOC_HOST_DEVICE constexpr int leaves() const {
    int count = 0;
    ESTOC_UNROLL
    for (const Mode& leaf : modes) count += leaf.used;
    return count;
  }

  /// The number of top-level modes.
  ESTOC_HOST_DEVICE constexpr int rank() const {
    int count = 0;
    ESTOC_UNROLL
    for (const Mode& leaf : modes) count += leaf.used && leaf.depth == 0;
    return count;
  }

  /// The number of indices.
  ESTOC_HOST_DEVICE constexpr int64_t size() const {
    int64_t count = 1;
    ESTOC_UNROLL
    for (const Mode& leaf : modes) {
      if (!leaf.used) break;
      count = checked_product(count, leaf.extent);
    }
    return count;
  }

  /// One more than the greatest offset, rounded up to the block within which a swizzle moves it.
  ESTOC_HOST_DEVICE constexpr int64_t cosize() const {
    int64_t last = 0;
    ESTOC_UNROLL
    for (const Mode& leaf : modes) {
      if (!leaf.used) break;
      if (leaf.stride > 0) last = checked_sum(last, checked_product(leaf.extent - 1, leaf.stride));
    }
    if (swizzle.bits != 0) last |= (int64_t{1} << (swizzle.base + swizzle.bits)) - 1;
    return checked_sum(last, 1);
  }

  /// A top-level mode, with the swizzle: this layout where every other coordinate is 0.
  ESTOC_HOST_DEVICE_CALL constexpr Layout mode(int index) const {
    Layout part{.swizzle = swizzle};
    int count = 0;
    for (int leaf = 0, top = -1; has_leaf(leaf); ++leaf) {
      const auto [extent, stride, depth, used] = modes[leaf];
      top += depth == 0;
      if (top == index) part.modes[count++] = {extent, stride, greater(depth - 1, 0)};
    }
    if (count == 0) refuse_with("A mode's number must be from 0 to the layout's rank less 1.");
    return part;
  }

  /// The offset of one index, in which the first mode varies fastest, or of one coordinate for each
  /// top-level mode. Past the end, the last leaf goes on with its stride.
  ///
  /// The offset has the type of the indices, and a kernel computes it in that width, unchecked. The
  /// host and the compiler refuse a negative index, and an offset that the type cannot hold.
  template <class... Indices>
  ESTOC_HOST_DEVICE constexpr auto operator()(Indices... indices) const {
    return evaluate<capacity>(indices...);
  }

  /// The same, for a layout that has at most `Leaves` leaves.
  template <int Leaves, class... Indices>
  ESTOC_HOST_DEVICE constexpr auto evaluate(Indices... indices) const {
    using Offset = decltype((0 + ... + indices));
    static_assert(Offset(1) / 2 == 0 && sizeof...(indices) > 0, "A layout takes integer indices.");
#ifdef __CUDA_ARCH__
    if (!__builtin_is_constant_evaluated()) {
      using Word = Either<sizeof(Offset) == 4, uint32_t, uint64_t>;
      Word queue[] = {Word(indices)...};
      Word offset = wrapping_offset<0, lesser(Leaves, 8)>(queue);
      // A layout that is known only at run time is spared most of its divisions.
      if constexpr (Leaves > 8) {
        if (modes[8].used) offset += wrapping_offset<8, Leaves>(queue);
      }
      return Offset(swizzle(offset));
    }
#endif
    const int64_t wide[] = {int64_t(indices)...};
    const int64_t offset = checked_offset(wide, sizeof...(indices));
    if (int64_t(Offset(offset)) != offset || (offset < 0 && Offset(-1) > 0)) {
      refuse_with("The offset does not fit in the index's type; pass an int64_t.");
    }
    return Offset(offset);
  }

  /// The same, always checked, for a count of indices that is known only at run time.
  ESTOC_HOST_DEVICE_CALL constexpr int64_t checked_offset(const int64_t* indices,
                                                          int64_t count) const {
    if (count != 1 && count != rank()) {
      refuse_with("A layout takes one index, or one coordinate for each top-level mode.");
    }
    int64_t offset = 0;
    for (int number = 0, leaf = 0; number < count; ++number) {
      int64_t index = indices[number];
      if (index < 0) refuse_with("An index must be from 0 to 2^63 - 1.");
      for (bool last = !has_leaf(leaf); !last; ++leaf) {
        const Mode& mode = modes[leaf];
        if (mode.extent < 1) refuse_with("Every extent must be at least 1.");
        last = ends_index(leaf, count);
        const int64_t digit = last ? index : index % mode.extent;
        offset = checked_sum(offset, checked_product(digit, mode.stride));
        index /= mode.extent;
      }
    }
    return swizzle(offset);
  }

 private:
  ESTOC_HOST_DEVICE static constexpr int64_t span(Mode leaf) {
    return checked_product(leaf.extent, leaf.stride);
  }

  /// Whether a leaf is the last that one of `count` indices reaches.
  ESTOC_HOST_DEVICE constexpr bool ends_index(int leaf, int64_t count) const {
    const Mode& next = modes[(leaf + 1) % capacity];
    return (leaf + 1 == capacity) | !next.used | ((count > 1) & (next.depth == 0));
  }

  /// What some leaves add to an offset, in unsigned words that wrap. They use up the indices from
  /// the front of `queue`. Masks stand in for branches, with which this takes ten times as long to
  /// compile.
  template <int First, int End, class Word, int Count>
  ESTOC_HOST_DEVICE constexpr Word wrapping_offset(Word (&queue)[Count]) const {
    Word offset = 0;
    ESTOC_UNROLL
    for (int leaf = First; leaf < End; ++leaf) {
      const auto extent = Word(modes[leaf].extent);
      const Word ends = 0 - Word(ends_index(leaf, Count));
      const Word takes_all = ends | (0 - Word(int64_t(extent) != modes[leaf].extent));
      const Word divisor = (extent & ~takes_all) | (takes_all & 1);
      offset += (queue[0] % divisor | (queue[0] & takes_all)) * Word(modes[leaf].stride);
      queue[0] = queue[0] / divisor & ~takes_all;
      ESTOC_UNROLL
      for (int next = 1; next < Count; ++next) {
        queue[next - 1] = (queue[next - 1] & ~ends) | (queue[next] & ends);
      }
    }
    return offset;
  }
};

/// `layout(indices...)` for a constant. It compiles faster, and under nvcc it lets a kernel use a
/// layout that is declared outside the function.
template <Layout layout, class... Indices>
ESTOC_HOST_DEVICE constexpr auto offset_in(Indices... indices) {
  constexpr Layout constant = layout;
  return constant.template evaluate<constant.leaves()>(indices...);
}

}  // namespace estoc
