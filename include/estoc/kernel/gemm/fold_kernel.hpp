// The kernel that merges the partial results of a reduction, in a fixed order.
#pragma once

#include "estoc/core/numbers.hpp"
#include "estoc/kernel/gemm/partial.hpp"

namespace estoc {

template <Fold fold, int Axis, class T>
ESTOC_DEVICE void fold_partials(const FoldParams& params) {
  using Piece = Folder<fold, Either<Axis == all_axes, int64_t, int>>;
  using Whole = Folder<fold, int64_t>;
  __shared__ typename Piece::State states[FoldParams::threads];
  const uint32_t width = params.block_lines;
  const uint32_t line = blockIdx.x * width + (threadIdx.x & (width - 1));
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  const uint32_t parts = params.live_parts != nullptr ? *params.live_parts : params.parts;
  const bool exists = line < (params.live_lines != nullptr ? *params.live_lines : params.lines);

  const auto* partials = static_cast<const typename Piece::Stored*>(params.partials) + line;
  auto state = Piece::start();
  const uint32_t sharers = FoldParams::threads / width;
#pragma unroll 8
  for (uint32_t part = threadIdx.x / width; part < (exists ? parts : 0); part += sharers) {
    state = Piece::merge(state, Piece::restored(partials[uint64_t{part} * params.lines]));
  }
  for (uint32_t half = FoldParams::threads / 2; half >= width; half /= 2) {
    if (threadIdx.x >= half && threadIdx.x < 2 * half) states[threadIdx.x] = state;
    __syncthreads();
    if (threadIdx.x < half) state = Piece::merge(state, states[threadIdx.x + half]);
  }
  if (threadIdx.x >= width || !exists) return;

  const auto [matrix, position] = params.length.divide(line);
  const auto [outer, inner] = params.inner_batch.divide(matrix);
  Coord<3> at{outer, inner, position};
  typename Whole::State total{
      state.value, params.first_index + (state.index == Piece::nowhere ? 0 : state.index)};
  if (params.carry.data != nullptr) {
    auto& before = params.carry.as<typename Whole::State>()[at];
    if (params.first_index != 0) total = Whole::merge(before, total);
    before.value = total.value;
    before.index = total.index;
  }
  if (params.scatter.data != nullptr) at[2] = params.scatter.row(position);
  if (at[2] < 0) return;
  if constexpr (finds_index(fold)) {
    params.out.as<T>()[at] = total.index;
  } else {
    params.out.as<T>()[at] = convert<T>(total.value);
  }
}

}  // namespace estoc
