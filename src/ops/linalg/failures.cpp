// Reads `info` back, and names the first matrix that failed.
#include "ops/linalg/failures.hpp"

#include <algorithm>
#include <bit>

namespace estoc::ops {
namespace {

using runtime::text;

/// Where a dense batch has its element `index`, such as "[2, 0]".
std::string index_text(const ArrayView& batch, int64_t index) {
  std::string all;
  for (int axis = batch.rank - 1; axis >= 0; --axis) {
    all = text(axis > 0 ? ", " : "[", index % batch.extents[axis], all.empty() ? "]" : all);
    index /= batch.extents[axis];
  }
  return all;
}

}  // namespace

void raise_failures(runtime::Device& device, const SolverArrays& arrays, void* workspace) {
  ArrayView dense = solver_results(arrays).back();
  dense.data = workspace;
  const ArrayView& info = arrays[info_buffer] != nullptr ? *arrays[info_buffer] : dense;
  if (runtime::is_empty(info)) return;
  const auto [low, high] = runtime::bounds(info);
  std::vector<int> span((high - low) / 4 + 1);
  device.copy(span.data(), std::bit_cast<const void*>(low), span.size() * 4,
              arrays.options->stream);
  if (std::ranges::all_of(span, std::logical_not{})) return;
  for (int64_t index = 0, count = runtime::make_row_major(dense) / 4; index < count; ++index) {
    int64_t at = (std::bit_cast<int64_t>(info.data) - low) / 4;
    for (int axis = 0; axis < info.rank; ++axis)
      at += index / dense.strides[axis] % info.extents[axis] * info.strides[axis];
    const int column = span[at];
    if (column == 0) continue;
    const std::string name = text(arrays.call, ": a", index_text(info, index));
    if (arrays.solver == linalg::Solver::cholesky)
      throw linalg::MatrixFailure(
          text(name, " is not positive definite; its leading minor of order ", column, " is not"));
    const bool is_qr = arrays.solver == linalg::Solver::lstsq;
    throw linalg::MatrixFailure(text(name, is_qr ? " does not have full rank" : " is singular",
                                     "; element ", column, " of ", is_qr ? "R" : "U",
                                     "'s diagonal, counting from 1, is zero"));
  }
}

}  // namespace estoc::ops
