// The kernel that turns a grouped GEMM's running totals into the table that its schedule follows,
// and clears the rows past the last of them. Whatever the totals are, the table stays in bounds.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/kernel/gemm/params.hpp"

namespace estoc {

/// Combines each thread's value with those of the threads before it, and with `carry`, which then
/// takes in the whole block's.
template <class Combine>
ESTOC_DEVICE int running_total(int value, int& carry, const Combine& combine) {
  constexpr int warps = GroupTableParams::threads / 32;
  __shared__ int totals[warps];
  ESTOC_UNROLL
  for (int distance = 1; distance < 32; distance *= 2) {
    const int earlier = __shfl_up_sync(~0U, value, distance);
    if (isa::lane() >= distance) value = combine(value, earlier);
  }
  __syncthreads();
  if (isa::lane() == 31) totals[threadIdx.x / 32] = value;
  __syncthreads();
  ESTOC_UNROLL
  for (int warp = 0; warp < warps; ++warp) {
    if (warp == threadIdx.x / 32) value = combine(value, carry);
    carry = combine(carry, totals[warp]);
  }
  return value;
}

template <class T>
ESTOC_DEVICE void clear_row(const TensorView<void, 2>& view, int row) {
  for (int column = isa::lane(); column < view.extents[1]; column += 32) {
    view.as<T>()(row, column) = 0;
  }
}

ESTOC_DEVICE void clear_rows(const GroupTableParams& params, int first) {
  constexpr int warps = GroupTableParams::threads / 32;
  for (int row = first + blockIdx.x * warps + threadIdx.x / 32; row < params.rows;
       row += gridDim.x * warps) {
    const int to = params.scatter.data != nullptr ? params.scatter.row(row) : row;
    for (int index = 0; index < params.results && to >= 0; ++index) {
      const auto& [view, bytes] = params.cleared[index];
      if (bytes == 1) clear_row<uint8_t>(view, to);
      if (bytes == 2) clear_row<uint16_t>(view, to);
      if (bytes == 4) clear_row<uint32_t>(view, to);
      if (bytes == 8) clear_row<uint64_t>(view, to);
    }
  }
}

/// Every block finds the last end, and the first writes the table.
ESTOC_DEVICE void tabulate_groups(const GroupTableParams& params) {
  const auto higher = [](int a, int b) { return greater(a, b); };
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  int rows = 0;
  int tiles = 0;
  for (int base = 0; base < params.groups; base += GroupTableParams::threads) {
    const int group = base + threadIdx.x;
    const auto end_of = [&](int some) {
      const int64_t given = some >= 0 && some < params.groups ? params.ends[some] : 0;
      return int(lesser<int64_t>(greater<int64_t>(given, 0), params.rows));
    };
    const int own = end_of(group);
    int carry = rows;
    const int first = running_total(end_of(group - 1), carry, higher);
    const int end = running_total(own, rows, higher);
    if (blockIdx.x != 0) continue;
    if (params.tile_rows == 0) {
      if (group < params.groups)
        params.table->spans[group] = {group, params.spacing(first), params.spacing(end)};
      continue;
    }
    const int count = ceil_div(end - first, params.tile_rows);
    const int first_tile = running_total(count, tiles, [](int a, int b) { return a + b; }) - count;
    const int height = ceil_div(count, greater(ceil_div(count, params.band_tiles), 1));
    for (int tile = 0; tile < count; ++tile) {
      const int top = tile - tile % height;
      params.table->spans[first_tile + tile] = {group, first + top * params.tile_rows, end,
                                                first_tile + top, lesser(height, count - top)};
    }
  }
  if (blockIdx.x == 0 && threadIdx.x == 0) {
    params.table->tiles = tiles;
    params.table->block_tiles = tiles * params.cluster_rows;
    params.table->rows = rows;
    params.table->claimed = 0;
  }
  clear_rows(params, rows);
}

}  // namespace estoc
