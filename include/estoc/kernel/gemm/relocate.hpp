// A kernel that copies and converts an array of any strides, whose matrices may lie behind
// pointers.
#pragma once

#include "estoc/core/divisor.hpp"

#ifdef __CUDACC__
#include "estoc/core/complex.hpp"
#include "estoc/core/numbers.hpp"
#include "estoc/isa/control.hpp"
#endif

namespace estoc {

struct RelocateParams {
  static constexpr int threads = 256;
  static constexpr int turns = 4;  ///< The elements of each plane that a thread copies.
  static constexpr int max_rank = 8;

  struct Plane {
    void* data;
    int64_t strides[max_rank];
    bool indirect;  ///< The data is an array with an address for each step of the first axis.
  };

  Plane from[2];
  Plane to[2];
  Divisor extents[max_rank];
  uint32_t elements;
};

#ifdef __CUDACC__

template <class T, int Rank>
ESTOC_DEVICE T& element_of(const RelocateParams::Plane& plane, const uint32_t (&at)[Rank]) {
  T* data = plane.indirect ? static_cast<T**>(plane.data)[at[0]] : static_cast<T*>(plane.data);
  ESTOC_UNROLL
  for (int axis = 0; axis < Rank; ++axis) data += at[axis] * plane.strides[axis];
  return *data;
}

template <class From, class To, int Rank, int Planes>
ESTOC_DEVICE void relocate(const RelocateParams& params) {
  constexpr int turns = RelocateParams::turns;
  const auto element = [](int turn) {
    return (blockIdx.x * turns + turn) * RelocateParams::threads + threadIdx.x;
  };
  uint32_t at[turns][Rank];
  From values[turns][Planes];
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  ESTOC_UNROLL
  for (int turn = 0; turn < turns; ++turn) {
    uint32_t rest = lesser(element(turn), params.elements - 1);
    ESTOC_UNROLL
    for (int axis = Rank - 1; axis >= 0; --axis) {
      const auto [quotient, remainder] = params.extents[axis].divide(rest);
      at[turn][axis] = remainder;
      rest = quotient;
    }
    ESTOC_UNROLL
    for (int plane = 0; plane < Planes; ++plane)
      values[turn][plane] = element_of<const From>(params.from[plane], at[turn]);
  }
  ESTOC_UNROLL
  for (int index = 0; index < turns * Planes; ++index) {
    const int turn = index / Planes;
    if (element(turn) < params.elements)
      element_of<To>(params.to[index % Planes], at[turn]) = To(values[turn][index % Planes]);
  }
}

#endif

}  // namespace estoc
