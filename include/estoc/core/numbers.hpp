// The number formats that CUDA adds to those of C++, and conversion between formats.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "estoc/core/data_type.hpp"
#include "estoc/core/vector.hpp"

namespace estoc {

using f16 = __half;
using bf16 = __nv_bfloat16;

ESTOC_NAME_FORMAT(f16, f16);
ESTOC_NAME_FORMAT(bf16, bf16);

/// Calls `action` with a zero of the C++ type that a run-time tag names.
template <class Action>
auto with_type(DataType type, const Action& action) {
  if (type == DataType::f16) return action(f16{});
  if (type == DataType::bf16) return action(bf16{});
  return type == DataType::f32 ? action(float{}) : action(double{});
}

/// Rounds each lane to nearest, ties to even. Pairs of 16-bit results take one instruction.
template <class To, class From, int N>
ESTOC_HOST_DEVICE Vector<To, N> convert(const Vector<From, N>& from) {
  if constexpr (N == 2 && is_same<From, float> && is_same<To, bf16>) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(from[0], from[1]);
    return {pair.x, pair.y};
  } else if constexpr (N == 2 && is_same<From, float> && is_same<To, f16>) {
    const __half2 pair = __floats2half2_rn(from[0], from[1]);
    return {pair.x, pair.y};
  } else {
    Vector<To, N> to;
    ESTOC_UNROLL
    for (int lane = 0; lane < N; ++lane) to[lane] = static_cast<To>(from[lane]);
    return to;
  }
}

}  // namespace estoc
