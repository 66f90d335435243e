// The algebra of layouts, as plain constexpr functions. Each gives the right answer or refuses.
#pragma once

#include "estoc/core/layout_modes.hpp"

namespace estoc {

/// `layout`, with `pattern` applied to each of its offsets.
ESTOC_HOST_DEVICE_CALL constexpr Layout swizzle(Layout layout, Swizzle pattern) {
  check_modes(layout);
  check_swizzle(pattern);
  if (pattern.bits == 0) return layout;
  if (layout.swizzle.bits != 0) refuse_with("A layout can have only one swizzle.");
  layout.swizzle = pattern;
  return layout;
}

ESTOC_HOST_DEVICE_CALL constexpr Layout without_swizzle(Layout layout) {
  layout.swizzle = {};
  return layout;
}

namespace detail {

ESTOC_HOST_DEVICE_CALL constexpr void check_plain(const Layout& layout) {
  check_modes(layout);
  if (layout.swizzle.bits != 0) {
    refuse_with("Only the layout that is applied last may be swizzled; swizzle the result.");
  }
}

ESTOC_HOST_DEVICE_CALL constexpr LayoutBuilder merged(const Layout& layout) {
  check_modes(layout);
  LayoutBuilder builder;
  for (int leaf = 0; layout.has_leaf(leaf); ++leaf) {
    builder.merge(layout.modes[leaf].extent, layout.modes[leaf].stride);
  }
  return builder;
}

/// Follows sums of multiples of steps through a layout. The layout reads an index as digits, one
/// for each leaf, so it is linear in those multiples for as long as no digit carries.
class Digits {
 public:
  ESTOC_HOST_DEVICE_CALL constexpr explicit Digits(const Layout& layout) {
    LayoutBuilder builder = merged(layout);
    // A last leaf of extent 1 still says how the layout goes on past its size.
    const Layout::Mode last = layout.modes[layout.leaves() - 1];
    if (last.extent == 1 && !builder.continues_with(last.stride)) builder.add(1, last.stride);
    layout_ = builder.finish();
    bounded_ = layout_.leaves() - 1;
  }

  struct Run {
    int64_t extent;
    int64_t stride;
  };

  /// Takes the multiples of `step`, up to `count` of them, that come before the first carry.
  ESTOC_HOST_DEVICE_CALL constexpr Run take(int64_t count, int64_t step) {
    int64_t digits[Layout::capacity] = {};
    int64_t rest = step;
    for (int leaf = 0; leaf < bounded_; ++leaf) {
      const int64_t base = layout_.modes[leaf].extent;
      digits[leaf] = rest % base;
      rest /= base;
      if (digits[leaf] != 0) count = lesser(count, (base - 1) / digits[leaf] + 1);
    }
    for (int leaf = 0; leaf < bounded_; ++leaf) {
      const int64_t greatest = (count - 1) * digits[leaf];
      if (greatest >= layout_.modes[leaf].extent - taken_[leaf]) {
        refuse_with("The inner layout's steps add up to carry between the outer one's modes.");
      }
      taken_[leaf] += greatest;
    }
    return {count, layout_.checked_offset(&step, 1)};
  }

 private:
  Layout layout_;
  int bounded_ = 0;
  int64_t taken_[Layout::capacity] = {};
};

/// The leaves that have more than one index, by rising stride.
struct ByStride {
  struct Leaf {
    int64_t extent = 1;
    int64_t stride = 0;
    int64_t index_stride = 0;
  };

  Leaf leaves[Layout::capacity] = {};
  int count = 0;

  ESTOC_HOST_DEVICE_CALL constexpr explicit ByStride(const Layout& layout) {
    check_plain(layout);
    const Layout flat = merged(layout).finish();
    int64_t index_stride = 1;
    for (; flat.has_leaf(count) && flat.modes[count].extent > 1; ++count) {
      const Layout::Mode& mode = flat.modes[count];
      int place = count;
      for (; place > 0 && leaves[place - 1].stride > mode.stride; --place) {
        leaves[place] = leaves[place - 1];
      }
      leaves[place] = {mode.extent, mode.stride, index_stride};
      index_stride *= mode.extent;
    }
  }

  ESTOC_HOST_DEVICE constexpr const Leaf* begin() const { return leaves; }
  ESTOC_HOST_DEVICE constexpr const Leaf* end() const { return leaves + count; }
};

ESTOC_HOST_DEVICE_CALL constexpr Layout mode_or_unit(const Layout& layout, int index) {
  return index < layout.rank() ? without_swizzle(layout.mode(index)) : Layout{.modes = {{1, 0}}};
}

/// Pairs each top-level mode of `first` with that of `second`.
ESTOC_HOST_DEVICE_CALL constexpr Layout zip(const Layout& first, const Layout& second,
                                            Swizzle pattern) {
  LayoutBuilder pairs;
  for (int index = 0, rank = greater(first.rank(), second.rank()); index < rank; ++index) {
    pairs.add(concatenate(mode_or_unit(first, index), mode_or_unit(second, index)));
  }
  return pairs.finish(pattern);
}

/// `compose`, except that the result always has the rank of `inner`.
ESTOC_HOST_DEVICE_CALL constexpr Layout compose_modes(const Layout& outer, const Layout& inner) {
  check_plain(inner);
  Digits digits(outer);
  LayoutBuilder result;
  for (int leaf = 0; inner.has_leaf(leaf); ++leaf) {
    auto [count, step, depth, used] = inner.modes[leaf];
    if (step < 0 && count > 1) refuse_with("The inner layout may have no negative stride.");
    const int own_depth =
        greater(depth, inner.has_leaf(leaf + 1) ? inner.modes[leaf + 1].depth : 0);
    for (step = greater<int64_t>(step, 0);; depth = own_depth + 1) {
      const auto [extent, stride] = digits.take(count, step);
      if (count % extent != 0) {
        refuse_with("A mode of the inner layout does not split evenly across the outer one's.");
      }
      result.add(extent, stride, depth);
      if (extent == count) break;
      count /= extent;
      step *= extent;
    }
  }
  return result.finish(outer.swizzle);
}

}  // namespace detail

/// The flat layout with the fewest leaves that gives the same offset for each index under the size.
ESTOC_HOST_DEVICE_CALL constexpr Layout coalesce(const Layout& layout) {
  return detail::merged(layout).finish(layout.swizzle);
}

/// The layout that maps each index `i` of `inner` to `outer(inner(i))`. It is nested as `inner` is,
/// though a leaf may become a tuple.
ESTOC_HOST_DEVICE_CALL constexpr Layout compose(const Layout& outer, const Layout& inner) {
  const Layout result = detail::compose_modes(outer, inner);
  return inner.has_leaf(1) ? result : result.mode(0);
}

/// Where to put copies of `layout`, in rising order, so that they cover each offset under `size`
/// exactly once. They go past `size` if it is not a whole number of them. Strides of 0 are ignored.
ESTOC_HOST_DEVICE_CALL constexpr Layout complement(const Layout& layout, int64_t size) {
  if (size < 1) refuse_with("The size to cover must be at least 1.");
  LayoutBuilder gaps;
  int64_t covered = 1;
  const detail::ByStride leaves(layout);
  for (const auto& leaf : leaves) {
    if (leaf.stride == 0) continue;
    if (leaf.stride < 0) refuse_with("A layout with a negative stride has no complement.");
    if (leaf.stride % covered != 0) {
      refuse_with("The modes overlap, or leave gaps that no copies of the layout can fill.");
    }
    gaps.merge(leaf.stride / covered, covered);
    covered = checked_product(leaf.extent, leaf.stride);
  }
  gaps.merge((size - 1) / covered + 1, covered);
  return gaps.finish();
}

ESTOC_HOST_DEVICE_CALL constexpr Layout complement(const Layout& layout) {
  check_modes(layout);
  return complement(layout, layout.cosize());
}

/// (place in a tile, tile), where `tile` picks indices of `layout`. The last tiles go past the
/// layout's size if they do not fit it evenly.
ESTOC_HOST_DEVICE_CALL constexpr Layout divide(const Layout& layout, const Layout& tile) {
  check_modes(layout);
  return compose(layout, concatenate(tile, complement(tile, layout.size())));
}

ESTOC_HOST_DEVICE_CALL constexpr Layout divide(const Layout& layout, int64_t tile_size) {
  return divide(layout, Layout{.modes = {{tile_size, 1}}});
}

/// The tiles `(m,n,...):(1,1,...)`, which take that many neighbouring indices of each mode.
template <class... Extents>
ESTOC_HOST_DEVICE constexpr Layout tile_shape(Extents... extents) {
  return {.modes = {Layout::Mode(extents, 1)...}};
}

/// Divides each top-level mode by that of `tiles`, giving ((in tile, tile), (in tile, tile), ...).
/// Modes for which there is no tile stay as they are.
ESTOC_HOST_DEVICE_CALL constexpr Layout divide_by_mode(const Layout& layout, const Layout& tiles) {
  check_modes(layout);
  check_modes(tiles);
  const int rank = layout.rank();
  const int divided = tiles.rank();
  if (divided > rank) refuse_with("There are more tiles than the layout has modes.");
  LayoutBuilder result;
  for (int index = 0; index < rank; ++index) {
    const Layout mode = layout.mode(index);
    result.add(index < divided ? divide(mode, tiles.mode(index)) : mode);
  }
  return result.finish(layout.swizzle);
}

/// `divide_by_mode`, regrouped as ((in tile, in tile, ...), (tile, tile, ...)).
ESTOC_HOST_DEVICE_CALL constexpr Layout zipped_divide(const Layout& layout, const Layout& tiles) {
  const Layout modes = divide_by_mode(layout, tiles);
  LayoutBuilder within;
  LayoutBuilder across;
  for (int index = 0, rank = modes.rank(), divided = tiles.rank(); index < rank; ++index) {
    const Layout mode = modes.mode(index);
    if (index < divided) within.add(mode.mode(0));
    across.add(index < divided ? mode.mode(1) : mode);
  }
  return concatenate(within.finish(layout.swizzle), across.finish(layout.swizzle));
}

namespace detail {

/// The offset of each copy of `block`, with the rank of `arrangement`.
ESTOC_HOST_DEVICE_CALL constexpr Layout copies(const Layout& block, const Layout& arrangement) {
  check_modes(block);
  check_modes(arrangement);
  const int64_t size = checked_product(block.size(), arrangement.cosize());
  return compose_modes(complement(without_swizzle(block), size), arrangement);
}

}  // namespace detail

/// (place in a block, copy): copy `i` of `block` lies at the `arrangement(i)`th free place. In all
/// three products, the block's swizzle applies to the whole result.
ESTOC_HOST_DEVICE_CALL constexpr Layout product(const Layout& block, const Layout& arrangement) {
  const Layout copies = detail::copies(block, arrangement);
  LayoutBuilder result;
  result.add(block);
  result.add(arrangement.has_leaf(1) ? copies : copies.mode(0));
  return result.finish(block.swizzle);
}

/// The product with (place in a block, copy) in each mode, so that each block stays together.
ESTOC_HOST_DEVICE_CALL constexpr Layout blocked_product(const Layout& block,
                                                        const Layout& arrangement) {
  return detail::zip(block, detail::copies(block, arrangement), block.swizzle);
}

/// The product with (copy, place in a block) in each mode, so that the blocks interleave.
ESTOC_HOST_DEVICE_CALL constexpr Layout raked_product(const Layout& block,
                                                      const Layout& arrangement) {
  return detail::zip(detail::copies(block, arrangement), block, block.swizzle);
}

/// A layout `r` with `layout(r(i)) == i` for each `i` under its size. It reaches as far as leaves
/// go on from one another, starting at stride 1, and is `1:0` if there is no such stride.
ESTOC_HOST_DEVICE_CALL constexpr Layout right_inverse(const Layout& layout) {
  LayoutBuilder result;
  int64_t covered = 1;
  const detail::ByStride leaves(layout);
  for (const auto& leaf : leaves) {
    if (leaf.stride != covered) continue;
    result.merge(leaf.extent, leaf.index_stride);
    covered *= leaf.extent;
  }
  return result.finish();
}

/// A layout `l` with `l(layout(i)) == i` for each `i` under the size of `layout`.
ESTOC_HOST_DEVICE_CALL constexpr Layout left_inverse(const Layout& layout) {
  LayoutBuilder result;
  detail::ByStride::Leaf last{.stride = 1};
  const detail::ByStride leaves(layout);
  for (const auto& leaf : leaves) {
    if (leaf.stride / last.stride < last.extent || leaf.stride % last.stride != 0) {
      refuse_with("A left inverse needs positive strides that divide evenly and never overlap.");
    }
    result.merge(leaf.stride / last.stride, last.index_stride);
    last = leaf;
  }
  result.merge(last.extent, last.index_stride);
  return result.finish();
}

/// The inverse on both sides, of a layout that gives each offset under its size once.
ESTOC_HOST_DEVICE_CALL constexpr Layout inverse(const Layout& layout) {
  const Layout result = right_inverse(layout);
  if (result.size() != layout.size()) {
    refuse_with("Only a layout that gives each offset under its size once has an inverse.");
  }
  return result;
}

}  // namespace estoc
