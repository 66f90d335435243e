// Finds one matrix of a batch in global memory, and reports on it.
#pragma once

#include "estoc/kernel/solve/params.hpp"

namespace estoc::solve {

template <class T>
struct GlobalMatrix {
  T* data;
  int64_t row_stride;
  int64_t column_stride;

  ESTOC_DEVICE T& operator()(int row, int column) const {
    return data[row * row_stride + column * column_stride];
  }

  ESTOC_DEVICE GlobalMatrix from(int row, int column) const {
    return {&(*this)(row, column), row_stride, column_stride};
  }
};

template <int Axes>
class BatchIndex {
 public:
  ESTOC_DEVICE BatchIndex(const Batch& batch, uint32_t index) {
    ESTOC_UNROLL
    for (int axis = 0; axis + 1 < Axes; ++axis) {
      const auto [rest, own] = batch.extents[axis].divide(index);
      at_[axis] = own;
      index = rest;
    }
    at_[Axes - 1] = index;
  }

  template <class T>
  ESTOC_DEVICE GlobalMatrix<T> in(const Matrices& matrices) const {
    T* data = static_cast<T*>(matrices.data);
    ESTOC_UNROLL
    for (int axis = 0; axis < Axes; ++axis) data += at_[axis] * matrices.batch_strides[axis];
    return {data, matrices.row_stride, matrices.column_stride};
  }

  /// One thread calls it, with the first column that failed in this block of the matrix, or 0. The
  /// block starts `offset` further down the diagonal than `findings` say. Of the indices that share
  /// a broadcast matrix, the first reports.
  ESTOC_DEVICE void report(const Findings& findings, int failed, int offset = 0) const {
    bool reports = findings.info.data != nullptr;
    ESTOC_UNROLL
    for (int axis = 0; axis < Axes; ++axis)
      reports &= findings.info.batch_strides[axis] != 0 || at_[axis] == 0;
    int* info = in<int>(findings.info).data;
    const int first = findings.first + offset;
    if (reports && (first == 0 || (failed != 0 && *info == 0))) *info = failed + first;
  }

 private:
  uint32_t at_[Axes];
};

}  // namespace estoc::solve
