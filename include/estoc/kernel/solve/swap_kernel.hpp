// Exchanges rows in global memory. It follows each row through a run of pivots, so that they all
// move at once, and only once.
#pragma once

#include "estoc/kernel/solve/batch.hpp"
#include "estoc/kernel/solve/lu.hpp"

namespace estoc::solve {

/// A pivot that names no row exchanges nothing.
template <class T, int BatchAxes, bool Vectors>
ESTOC_DEVICE void swap_global_rows(const SwapParams& params) {
  constexpr int chunk = SwapParams::pivots_at_once;
  constexpr int warps = SwapParams::threads / 32;
  using Run = Line<T, Vectors ? 16 / sizeof(T) : 1>;
  constexpr int width = sizeof(Run) / sizeof(T);
  struct Move {
    int from;
    int to;
  };
  __shared__ int others[chunk];
  __shared__ Move moves[2 * chunk];

  const auto [matrix, slab] = params.slabs.divide(blockIdx.x);
  const BatchIndex<BatchAxes> index(params.batch, matrix);
  const int thread = int(threadIdx.x);
  int column = (int(slab) * 32 + thread % 32) * width;
  if (column >= params.skipped) column += params.resumed - params.skipped;
  const auto a = index.template in<T>(params.a).from(0, column);
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();

  for_each_block<chunk>(params.end - params.first, params.undo, [&](int offset) {
    const int first = params.first + offset;
    const int count = lesser(chunk, params.end - first);
    if (thread < count) {
      const uint32_t other = uint32_t(index.template in<int>(params.pivots)(0, first + thread)) - 1;
      others[thread] = other < uint32_t(params.rows) ? int(other) : first + thread;
    }
    __syncthreads();
    if (thread < 2 * chunk) {
      // Half of these threads follow the run's own rows, and half the rows that it brings in.
      const int own = lesser(thread % chunk, count - 1);
      const bool brings = thread >= chunk;
      const int from = brings ? others[own] : first + own;
      bool follows = thread % chunk < count && (!brings || from < first || from >= first + count);
      int to = from;
      for (int k = 0; k < count; ++k) {
        to = swapped(to, first + k, others[k]);
        follows &= !(brings && k < own && others[k] == from);
      }
      moves[thread] = !follows ? Move{} : params.undo ? Move{to, from} : Move{from, to};
    }
    __syncthreads();
    Run moving[2 * chunk / warps];
    const auto for_each_move = [&](const auto& action) {
      ESTOC_UNROLL
      for (int place = 0; place < 2 * chunk / warps; ++place) {
        const Move move = moves[place * warps + thread / 32];
        if (move.from != move.to && column < params.columns) action(moving[place], move);
      }
    };
    for_each_move([&](Run& run, Move move) { run = *reinterpret_cast<Run*>(&a(move.from, 0)); });
    __syncthreads();
    for_each_move([&](Run& run, Move move) { *reinterpret_cast<Run*>(&a(move.to, 0)) = run; });
  });
}

}  // namespace estoc::solve
