// The flags of the plain, the sparse and the grouped GEMM, in the order of cutlass_profiler's
// columns.
#pragma once

#include "profiler/sweep.hpp"

namespace estoc::profiler {

std::vector<Argument> gemm_arguments();
std::vector<Argument> sparse_gemm_arguments();
std::vector<Argument> grouped_gemm_arguments();

}  // namespace estoc::profiler
