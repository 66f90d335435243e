// Which views TMA can reach, and what their tensor maps are made from. Views have two batch axes.
#pragma once

#include "estoc/core/tensor_map.hpp"
#include "estoc/core/tensor_view.hpp"
#include "estoc/tile/shared_tile.hpp"

namespace estoc {

/// Whether TMA can address the view with its last axis as the contiguous one.
inline bool tma_can_address(const TensorView<void, 4>& view, DataType type) {
  bool can = reinterpret_cast<uint64_t>(view.data) % 16 == 0 &&
             (view.strides[3] == 1 || view.extents[3] == 1);
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t bytes = view.strides[axis] * bytes_of(type);
    const bool unused = view.extents[axis] == 1 || (axis < 2 && bytes == 0);
    can = can && (unused || (bytes > 0 && bytes % 16 == 0 && bytes < int64_t{1} << 40));
  }
  return can;
}

/// TMA stores whole units of 16 bytes, so it would write past the end of a ragged row.
inline bool tma_can_store(const TensorView<void, 4>& view, DataType type) {
  return tma_can_address(view, type) && view.extents[3] * bytes_of(type) % 16 == 0;
}

/// A map whose boxes are `lines` swizzled lines of `line_bytes`. A broadcast axis gets extent 1.
inline TensorMapSpec swizzled_map(const TensorView<void, 4>& view, DataType type, int lines,
                                  int line_bytes = full_line_bytes) {
  const int element_bytes = bytes_of(type) / tma_elements(type);
  TensorMapSpec spec{.data = view.data,
                     .element_bytes = element_bytes,
                     .rank = 4,
                     .extents = {uint64_t(view.extents[3] * tma_elements(type))},
                     .stride_bytes = {},
                     .box = {uint32_t(line_bytes / element_bytes), uint32_t(lines), 1, 1},
                     .swizzle_bytes = line_bytes > 16 ? line_bytes : 0,
                     .l2_fetch_bytes = 128};
  for (int axis = 0; axis < 3; ++axis) {
    const bool used = view.extents[axis] > 1 && view.strides[axis] != 0;
    spec.extents[3 - axis] = used ? view.extents[axis] : 1;
    spec.stride_bytes[3 - axis] = used ? view.strides[axis] * bytes_of(type) : 128;
  }
  return spec;
}

}  // namespace estoc
