// Kernels that nvcc compiles, for tests that run them through the simulated CUDA runtime.
#pragma once

#include <cuda.h>

#include "estoc/core/tensor_view.hpp"

namespace estoc::testing {

/// Launches with `<<<>>>` a kernel that multiplies each element by `factor`.
void scale(TensorView<float, 2> view, float factor);

/// `(char, double, short, double* out)`: stores the sum of the three.
extern const void* const sum_kernel;

/// `(int* out)`, with 1024 bytes of static shared memory and at most 64 threads: each block stores
/// the size of its cluster.
extern const void* const cluster_size_kernel;

/// The same, in a kernel that states clusters of 2.
extern const void* const paired_kernel;

/// `(int* out)`: block 0 adds `step_symbol[1]` to `total_symbol`, which starts as 5.
extern const void* const count_kernel;
extern const void* const step_symbol;
extern const void* const total_symbol;

/// `(CUtensorMap, int* out)`: loads the 4x2 box at (4, 1) of a matrix of `int`, and stores it.
extern const void* const load_box_kernel;

}  // namespace estoc::testing
