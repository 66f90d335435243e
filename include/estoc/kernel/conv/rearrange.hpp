// The kernel that copies a tensor into another order of axes.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/conv/params.hpp"

namespace estoc::convolution {

/// `T` is any type of the elements' size.
template <class T>
ESTOC_DEVICE void rearrange(const RearrangeParams& params) {
  constexpr int each = RearrangeParams::tile / RearrangeParams::threads;
  constexpr int skew = greater<int>(4 / sizeof(T), 1);
  // A word after each 64 elements keeps most columns' elements in different banks.
  __shared__ T tile[RearrangeParams::tile + RearrangeParams::tile / 64 * skew];
  const auto held = [&](uint32_t index) -> T& { return tile[index + index / 64 * skew]; };
  Coord<6> corner{};
  uint32_t block = blockIdx.x;
  ESTOC_UNROLL
  for (int axis = 5; axis >= 0; --axis) {
    const auto [rest, own] = params.counts[axis].divide(block);
    corner[axis] = int64_t{own} << (axis == 5   ? params.across_bits
                                    : axis == 4 ? params.down_bits
                                                : 0);
    block = rest;
  }
  const TensorView<const T, 6> from = params.from.as<const T>();
  const TensorView<T, 6> to = params.to.as<T>();
  const auto left = [&](const Coord<6>& extents, int axis) {
    return uint32_t(extents.contains(corner)
                        ? lesser<int64_t>(extents[axis] - corner[axis], RearrangeParams::tile)
                        : 0);
  };
  const uint32_t last_row = (1 << params.down_bits) - 1;
  const uint32_t last_column = (1 << params.across_bits) - 1;
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();

  const T* source = &from[corner];
  T values[each];
  uint32_t places[each];
  ESTOC_UNROLL
  for (int turn = 0; turn < each; ++turn) {
    const uint32_t index = turn * RearrangeParams::threads + threadIdx.x;
    const uint32_t row = params.reads_down ? index & last_row : index >> params.across_bits;
    const uint32_t column = params.reads_down ? index >> params.down_bits : index & last_column;
    places[turn] = row << params.across_bits | column;
    values[turn] = {};
    if (row < left(from.extents, 4) && column < left(from.extents, 5))
      values[turn] = source[row * from.strides[4] + column * from.strides[5]];
  }
  ESTOC_UNROLL
  for (int turn = 0; turn < each; ++turn) held(places[turn]) = values[turn];
  __syncthreads();
  T* target = &to[corner];
  ESTOC_UNROLL
  for (int turn = 0; turn < each; ++turn) {
    const uint32_t index = turn * RearrangeParams::threads + threadIdx.x;
    const uint32_t row = index >> params.across_bits;
    const uint32_t column = index & last_column;
    if (row < left(to.extents, 4) && column < left(to.extents, 5))
      target[row * to.strides[4] + column * to.strides[5]] = held(index);
  }
}

}  // namespace estoc::convolution
