// The flags of the plain, the sparse and the grouped GEMM, in the order of cutlass_profiler's
// columns.
#pragma once

#include "profiler/sweep.hpp"

namespace estoc::profiler {

/// The filters of kernels.
std::vector<Argument> kernel_arguments();
Argument epilogue_argument(int most_products);

std::vector<Argument> gemm_arguments();
std::vector<Argument> sparse_gemm_arguments();
std::vector<Argument> grouped_gemm_arguments();

}  // namespace estoc::profiler
