// Checks layouts, and builds them from leaves and from one another.
#pragma once

#include "estoc/core/layout.hpp"

namespace estoc {

ESTOC_HOST_DEVICE_CALL constexpr void check_swizzle(Swizzle swizzle) {
  const auto [bits, base, shift] = swizzle;
  if (bits < 0 || base < 0 || shift < bits) {
    refuse_with("A swizzle needs bits >= 0, base >= 0 and shift >= bits.");
  }
  if (int64_t{bits} + base + shift > 31) {
    refuse_with("A swizzle's bits, base and shift must add up to at most 31.");
  }
}

/// Refuses what is not a layout, and one whose size or offsets do not fit in 64 bits.
ESTOC_HOST_DEVICE_CALL constexpr void check_modes(const Layout& layout) {
  check_swizzle(layout.swizzle);
  if (!layout.modes[0].used) refuse_with("A layout needs at least one mode.");
  int64_t size = 1;
  int64_t reach = 1;
  ESTOC_NO_UNROLL
  for (int leaf = 0, end = Layout::capacity; leaf < Layout::capacity; ++leaf) {
    const Layout::Mode& mode = layout.modes[leaf];
    if (!mode.used) {
      end = leaf;
      continue;
    }
    if (leaf > end) refuse_with("A layout's modes may have no gap.");
    if (mode.extent < 1) refuse_with("Every extent must be at least 1.");
    if (mode.depth < 0 || mode.depth >= (leaf == 0 ? 1 : Layout::capacity)) {
      refuse_with("A layout can be nested at most 32 deep, and its first leaf has depth 0.");
    }
    size = checked_product(size, mode.extent);
    const int64_t step = checked_product(mode.stride, mode.stride < 0 ? -1 : 1);
    reach = checked_sum(reach, checked_product(mode.extent - 1, step));
  }
}

/// Collects leaves, from the fastest to the slowest.
class LayoutBuilder {
 public:
  ESTOC_HOST_DEVICE_CALL constexpr void add(int64_t extent, int64_t stride, int depth = 0) {
    if (count_ == Layout::capacity) refuse_with("A layout can have at most 32 leaves.");
    layout_.modes[count_] = {extent, stride, count_ == 0 ? 0 : depth};
    ++count_;
  }

  /// Adds all of `part` as one top-level mode.
  ESTOC_HOST_DEVICE_CALL constexpr void add(const Layout& part) {
    ESTOC_NO_UNROLL
    for (int leaf = 0; part.has_leaf(leaf); ++leaf) {
      const Layout::Mode& mode = part.modes[leaf];
      add(mode.extent, mode.stride, leaf == 0 ? 0 : mode.depth + 1);
    }
  }

  /// Adds a top-level leaf, unless it has extent 1 or merely lengthens the one before it.
  ESTOC_HOST_DEVICE_CALL constexpr void merge(int64_t extent, int64_t stride) {
    if (extent == 1) return;
    if (!continues_with(stride)) return add(extent, stride);
    Layout::Mode& last = layout_.modes[count_ - 1];
    last.extent = checked_product(last.extent, extent);
  }

  /// Whether a leaf with this stride would go on where the last one ends.
  ESTOC_HOST_DEVICE_CALL constexpr bool continues_with(int64_t stride) const {
    if (count_ == 0) return false;
    const Layout::Mode& last = layout_.modes[count_ - 1];
    return product_fits(last.extent, last.stride) && last.extent * last.stride == stride;
  }

  /// The checked layout. With no leaves it is `1:0`.
  ESTOC_HOST_DEVICE_CALL constexpr Layout finish(Swizzle swizzle = {}) {
    if (count_ == 0) add(1, 0);
    check_swizzle(swizzle);
    layout_.swizzle = swizzle.bits == 0 ? Swizzle{} : swizzle;
    check_modes(layout_);
    return layout_;
  }

 private:
  Layout layout_;
  int count_ = 0;
};

/// The layout whose top-level modes are `parts`. They must have the same swizzle, which then
/// applies to the sum of their offsets.
ESTOC_HOST_DEVICE_CALL constexpr Layout concatenate_all(const Layout* parts, int64_t count) {
  if (count < 1) refuse_with("A layout needs at least one mode.");
  LayoutBuilder whole;
  for (int64_t index = 0; index < count; ++index) {
    check_modes(parts[index]);
    if (parts[index].swizzle != parts[0].swizzle) {
      refuse_with("Layouts can be concatenated only if they have the same swizzle.");
    }
    whole.add(parts[index]);
  }
  return whole.finish(parts[0].swizzle);
}

template <class... Layouts>
ESTOC_HOST_DEVICE_CALL constexpr Layout concatenate(const Layout& first, const Layouts&... more) {
  const Layout parts[] = {first, more...};
  return concatenate_all(parts, 1 + sizeof...(more));
}

/// The same leaves, each as a top-level mode.
ESTOC_HOST_DEVICE_CALL constexpr Layout flatten(const Layout& layout) {
  check_modes(layout);
  Layout flat = layout;
  for (Layout::Mode& leaf : flat.modes) leaf.depth = 0;
  return flat;
}

}  // namespace estoc
