// Fills in a tensor map with the CUDA driver's function, however the caller came by it.
#pragma once

#include <cuda.h>

#include <initializer_list>

#include "estoc/core/error.hpp"
#include "estoc/core/tensor_map.hpp"

namespace estoc {

static_assert(sizeof(TensorMap) == sizeof(CUtensorMap));

/// `encode` is `cuTensorMapEncodeTiled`, or for windows `cuTensorMapEncodeIm2col`.
template <class Encode>
CUresult encode_with(Encode encode, TensorMap& map, const TensorMapSpec& spec) {
  const auto choice = [](const char* field, int value, std::initializer_list<int> choices) {
    for (const int& one : choices) {
      if (one == value) return &one - choices.begin();
    }
    throw_error("a tensor map's %s cannot be %d", field, value);
  };
  // A copy moves bits, so only the size of the type matters.
  constexpr CUtensorMapDataType types[] = {
      CU_TENSOR_MAP_DATA_TYPE_UINT8, CU_TENSOR_MAP_DATA_TYPE_UINT16, CU_TENSOR_MAP_DATA_TYPE_UINT32,
      CU_TENSOR_MAP_DATA_TYPE_UINT64};
  cuuint32_t steps[TensorMapSpec::max_rank] = {1, 1, 1, 1, 1};
  const auto with_box = [&](const auto&... box) {
    return encode(
        reinterpret_cast<CUtensorMap*>(&map),
        types[choice("element_bytes", spec.element_bytes, {1, 2, 4, 8})], spec.rank,
        const_cast<void*>(spec.data), spec.extents, &spec.stride_bytes[1], box..., steps,
        CU_TENSOR_MAP_INTERLEAVE_NONE,
        CUtensorMapSwizzle(choice("swizzle_bytes", spec.swizzle_bytes, {0, 32, 64, 128})),
        CUtensorMapL2promotion(choice("l2_fetch_bytes", spec.l2_fetch_bytes, {0, 64, 128, 256})),
        CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  };
  if constexpr (is_same<Encode, decltype(&cuTensorMapEncodeTiled)>) {
    return with_box(spec.box);
  } else {
    for (int axis = 1; axis < spec.rank - 1; ++axis) steps[axis] = spec.windows.steps[axis - 1];
    return with_box(spec.windows.lower, spec.windows.upper, spec.box[0], spec.box[1]);
  }
}

}  // namespace estoc
