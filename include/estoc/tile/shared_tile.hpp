// How a tile lies in shared memory so that TMA, wgmma and threads all reach it without conflicts.
#pragma once

#include "estoc/core/data_type.hpp"
#include "estoc/core/layout.hpp"
#include "estoc/tile/thread_map.hpp"

namespace estoc {

/// What all 32 banks hold side by side, and a line of the caches.
inline constexpr int full_line_bytes = 128;

/// What a tensor map counts for each element. TMA has no type of more than 8 bytes.
ESTOC_HOST_DEVICE constexpr int tma_elements(DataType type) { return ceil_div(bytes_of(type), 8); }

/// `lines` runs of `length` elements that are contiguous in global memory. The runs are cut every
/// `line_bytes` into panels, and the 16-byte units of each line are swizzled by the line's number.
/// For TMA and wgmma, the tile's address must be a multiple of 1024.
struct SharedTile {
  DataType type;
  int lines;
  int length;
  Order order = Order::row_major;    ///< Whether the lines are rows or columns.
  int line_bytes = full_line_bytes;  ///< 16, 32, 64 or 128.

  ESTOC_HOST_DEVICE constexpr Place shape() const {
    return order == Order::row_major ? Place{lines, length} : Place{length, lines};
  }

  ESTOC_HOST_DEVICE constexpr int panel_length() const { return line_bytes / bytes_of(type); }
  ESTOC_HOST_DEVICE constexpr int panels() const { return ceil_div(length, panel_length()); }
  ESTOC_HOST_DEVICE constexpr int panel_bytes() const { return lines * line_bytes; }
  ESTOC_HOST_DEVICE constexpr int bytes() const { return panels() * panel_bytes(); }

  /// The same memory as the transposed tile.
  ESTOC_HOST_DEVICE constexpr SharedTile transposed() const {
    return {type, lines, length, opposite(order), line_bytes};
  }

  /// The swizzle of offsets that count units of `unit_bytes`.
  ESTOC_HOST_DEVICE constexpr Swizzle swizzle(int unit_bytes = 1) const {
    return {.bits = log2(line_bytes / 16), .base = log2(16 / unit_bytes), .shift = 3};
  }

  /// In bytes.
  ESTOC_HOST_DEVICE constexpr uint32_t offset(uint32_t line, uint32_t position) const {
    const uint32_t along = position * bytes_of(type);
    return swizzle()(line * line_bytes + along % line_bytes + along / line_bytes * panel_bytes());
  }

  ESTOC_HOST_DEVICE constexpr uint32_t offset(Place at) const {
    return order == Order::row_major ? offset(at[0], at[1]) : offset(at[1], at[0]);
  }

  /// From a row and a column to an offset in elements, for the algebra and for pictures.
  ESTOC_HOST_DEVICE constexpr Layout layout() const {
    const Layout::Mode down{lines, panel_length()};
    const Layout::Mode along{lesser(length, panel_length()), 1};
    const Layout::Mode beyond{panels(), int64_t{lines} * panel_length(), 1};
    Layout whole = order == Order::row_major ? Layout{.modes = {down, along, beyond}}
                                             : Layout{.modes = {along, beyond, down}};
    whole.swizzle = swizzle(bytes_of(type));
    return whole;
  }

 private:
  ESTOC_HOST_DEVICE static constexpr int log2(int power) {
    return int{power > 1} + int{power > 2} + int{power > 4} + int{power > 8};
  }
};

/// A tile of that shape, with the widest lines that divide it.
ESTOC_HOST_DEVICE constexpr SharedTile shared_tile(DataType type, Place shape,
                                                   Order order = Order::row_major) {
  const int along = order == Order::row_major ? 1 : 0;
  const int bytes = shape[along] * bytes_of(type);
  return {type, shape[1 - along], shape[along], order,
          greater(lesser(bytes & -bytes, full_line_bytes), 16)};
}

}  // namespace estoc
