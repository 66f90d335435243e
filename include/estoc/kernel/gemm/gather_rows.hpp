// The kernel that copies the rows of `a` that a grouped GEMM picks, where many tiles read each.
#pragma once

#include "estoc/kernel/gemm/params.hpp"
#ifdef __CUDACC__
#include "estoc/isa/control.hpp"
#include "estoc/tile/realign.hpp"
#endif

namespace estoc {

/// Lengths and strides count units of 16 bytes.
struct GatherRowsParams {
  static constexpr int threads = 256;
  static constexpr int block_rows = threads / 32;

  GatherParams from;
  void* to;
  int64_t to_stride;
  int rows;
};

#ifdef __CUDACC__
/// A warp copies a row, or zeros for a bad index. The first rows go last, so they stay in L2.
ESTOC_DEVICE void gather_rows(const GatherRowsParams& params) {
  constexpr int bunch = 8;
  const int row = params.rows - 1 - int(blockIdx.x * params.block_rows + threadIdx.x / 32);
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (row < 0) return;
  const int picked = params.from.indices.row(row);
  const Words* from = static_cast<const Words*>(params.from.data) + picked * params.from.row_stride;
  Words* to = static_cast<Words*>(params.to) + row * params.to_stride;
  for (int first = isa::lane(); first < params.from.length; first += 32 * bunch) {
    Words some[bunch] = {};
    ESTOC_UNROLL
    for (int index = 0; index < bunch; ++index) {
      if (picked >= 0 && first + 32 * index < params.from.length)
        some[index] = from[first + 32 * index];
    }
    ESTOC_UNROLL
    for (int index = 0; index < bunch; ++index) {
      if (first + 32 * index < params.from.length) to[first + 32 * index] = some[index];
    }
  }
}
#endif

}  // namespace estoc
