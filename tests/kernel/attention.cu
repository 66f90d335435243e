// Attention's kernels compile under nvcc, with no warning, as a user's kernel calls them.
#include "estoc/kernel/attention/all_threads_kernel.hpp"
#include "estoc/kernel/attention/hopper_kernel.hpp"
#include "estoc/kernel/attention/merge_kernel.hpp"

using namespace estoc;
using namespace estoc::attend;

constexpr Config on_hopper{
    .tiling = {true, 128, 32, 8}, .dim = 32, .value_dim = 32, .causal = true};
constexpr Config anywhere{.tiling = {false, 16, 16, 1}, .dim = 32, .value_dim = 32};

__global__ void __launch_bounds__(Resources(on_hopper).threads, 1)
    with_wgmma(const __grid_constant__ TmaParams params) {
  attend_by_warpgroups<on_hopper>(params);
}

__global__ void with_mma(const __grid_constant__ Params params) {
  attend_by_warps<anywhere>(params);
}

__global__ void merge(const __grid_constant__ MergeParams params) { merge_parts<bf16>(params); }
