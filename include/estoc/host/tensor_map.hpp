// Tensor maps for `tma_load` and `tma_store`, made through the CUDA runtime.
#pragma once

#include "estoc/host/cuda.hpp"
#include "estoc/host/driver_map.hpp"
#include "estoc/tile/tma_maps.hpp"

namespace estoc {

inline void encode_tensor_map(TensorMap& map, const TensorMapSpec& spec) {
  static void* const encode = [] {
    void* found = nullptr;
    check_cuda(cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &found, 12000, 0),
               "finding cuTensorMapEncodeTiled");
    return found;
  }();
  const CUresult result =
      encode_with(reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(encode), map, spec);
  if (result != CUDA_SUCCESS) {
    throw_error("cuTensorMapEncodeTiled failed with the driver's error %d", int{result});
  }
}

/// The matrices of a view with two batch axes, and with no type. Missing axes are broadcast.
template <class T, int Rank>
TensorView<void, 4> batched(const TensorView<T, Rank>& view) {
  static_assert(Rank >= 2 && Rank <= 4, "The view must be a matrix, with up to two batch axes.");
  TensorView<void, 4> all{const_cast<void*>(static_cast<const void*>(view.data)), {1, 1}, {}};
  for (int axis = 0; axis < Rank; ++axis) {
    all.extents[4 - Rank + axis] = view.extents[axis];
    all.strides[4 - Rank + axis] = view.strides[axis];
  }
  return all;
}

/// The map through which `tma_load<tile>` reads a matrix, or a batch of them. Throws `Error` unless
/// the view has the tile's order, with lines that start at multiples of 16 bytes.
template <SharedTile tile, class T, int Rank>
TensorMap load_map(const TensorView<T, Rank>& view) {
  static_assert(data_type_of<T> == tile.type, "The view and the SharedTile differ in type.");
  constexpr bool by_rows = tile.order == Order::row_major;
  const TensorView<void, 4> lines = by_rows ? batched(view) : batched(view).transposed();
  bool reachable = tma_can_address(lines, tile.type);
  for (int axis = 0; axis < 4; ++axis) {
    reachable = reachable && lines.extents[axis] > 0 && lines.extents[axis] < int64_t{1} << 31 &&
                (lines.strides[axis] != 0 || lines.extents[axis] == 1);
  }
  if (!reachable) {
    const TensorView<void, 4> all = batched(view);
    throw_error(
        "tensor map: the matrix is %ldx%ld at %p, with the strides %ld and %ld, and the batch "
        "strides %ld and %ld; TMA needs extents from 1 to 2^31 - 1, and contiguous %s that start "
        "at rising multiples of 16 bytes",
        all.extents[2], all.extents[3], all.data, all.strides[2], all.strides[3], all.strides[0],
        all.strides[1], by_rows ? "rows" : "columns");
  }
  TensorMap map;
  encode_tensor_map(map, swizzled_map(lines, tile.type, tile.lines, tile.line_bytes));
  return map;
}

/// The same for `tma_store<tile>`. The lines must also end at multiples of 16 bytes.
template <SharedTile tile, class T, int Rank>
StoreMap store_map(const TensorView<T, Rank>& view) {
  static_assert(!is_same<T, const T>, "A view of const elements cannot be stored to.");
  const int64_t bytes =
      view.extents[tile.order == Order::row_major ? Rank - 1 : Rank - 2] * sizeof(T);
  if (bytes % 16 != 0) {
    throw_error("tensor map: the view's lines have %ld bytes; TMA stores only multiples of 16",
                bytes);
  }
  return bits_as<StoreMap>(load_map<tile>(view));
}

}  // namespace estoc
