// Products whose operands no single view describes: arrays of pointers, and planar complex numbers.
#pragma once

#include "estoc/gemm.hpp"

namespace estoc {

/// Matrices of one shape and one pair of strides, each at an address of its own.
struct MatrixPointers {
  /// An array in the GPU's memory. Each address is a multiple of the element's size.
  const void* const* pointers = nullptr;
  ArrayView matrix;  ///< Of two axes. Its `data` plays no part.
};

/// Complex numbers whose parts lie apart, in views of one shape and one type: float16, bfloat16,
/// float32 or float64.
struct Planar {
  ArrayView real;
  ArrayView imag;
  bool conjugated = false;
};

/// Each is as in `GemmOptions`.
template <class Operand>
struct LinearOptions {
  Scalar alpha = 1;
  Scalar beta = 1;
  std::optional<Operand> c = {};  ///< It may be `out`.
  Stream stream = nullptr;
  WorkspaceAllocator allocator = {};
  GemmTuning tuning = {};
};

/// Queues `out[i] = alpha * a[i] @ b[i] + beta * c[i]` for each of `count` products. The GPU reads
/// the pointers when the work runs. No result may overlap another, or any `a` or `b`.
ESTOC_API void batched_gemm(int64_t count, const MatrixPointers& a, const MatrixPointers& b,
                            const MatrixPointers& out,
                            const LinearOptions<MatrixPointers>& options = {});

/// `gemm`, for operands on a GPU. Parts of float64 are multiplied as complex128, and others as
/// complex64.
ESTOC_API void planar_gemm(const Planar& a, const Planar& b, const Planar& out,
                           const LinearOptions<Planar>& options = {});

}  // namespace estoc
