// The parameters of the kernels that pack, unpack and quantise.
#pragma once

#include "estoc/core/packing.hpp"

namespace estoc {

/// An array with any strides, as a row-major list of its matrices.
struct MatrixStack {
  static constexpr int max_batch_axes = 6;

  void* data;
  int64_t batch_axes;
  int64_t batch_extents[max_batch_axes];  ///< The innermost first.
  int64_t batch_strides[max_batch_axes];
  Coord<2> extents;
  Coord<2> strides;

  template <class T>
  ESTOC_HOST_DEVICE T* at(uint64_t matrix, Coord<2> place) const {
    int64_t offset = place[0] * strides[0] + place[1] * strides[1];
    ESTOC_NO_UNROLL
    for (int axis = 0; axis < batch_axes; ++axis) {
      offset += int64_t(matrix % batch_extents[axis]) * batch_strides[axis];
      matrix /= batch_extents[axis];
    }
    return static_cast<T*>(data) + offset;
  }
};

/// The row-major indices of the first elements that cannot be packed, in the caller's arrays.
struct PackFaults {
  static constexpr uint64_t none = ~uint64_t{0};

  uint64_t q = none;
  uint64_t zero = none;
};

/// A block takes one piece of a panel: a unit or a record. Every matrix here has a row for each
/// line.
struct PackParams {
  MatrixStack bytes;
  MatrixStack q;
  MatrixStack scale;
  MatrixStack zero;
  Packing format;
  uint32_t panels;
  uint32_t units;
  uint32_t pieces;
  PackFaults* faults;  ///< If there is one, the kernel only checks.
};

}  // namespace estoc
