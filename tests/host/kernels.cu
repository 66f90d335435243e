// Kernels that nvcc compiles, for tests that run them through the simulated CUDA runtime.
#include "kernels.hpp"

namespace estoc::testing {
namespace {

__global__ void scale_elements(TensorView<float, 2> view, float factor) {
  view(blockIdx.x, threadIdx.x) *= factor;
}

__global__ void sum(char a, double b, short c, double* out) { *out = a + b + c; }

__global__ __launch_bounds__(64) void cluster_size(int* out) {
  __shared__ volatile int sizes[256];
  sizes[threadIdx.x] = static_cast<int>(__clusterSizeInBlocks());
  out[blockIdx.x] = sizes[threadIdx.x];
}

__global__ __cluster_dims__(2) void paired(int* out) {
  out[blockIdx.x] = static_cast<int>(__clusterSizeInBlocks());
}

__constant__ int step[2];
__device__ int total = 5;

__global__ void count(int* /*out*/) {
  if (blockIdx.x == 0) total += step[1];
}

__global__ void load_box(const __grid_constant__ CUtensorMap map, int* out) {
  __shared__ alignas(128) int box[8];
  __shared__ uint64_t barrier;
  asm volatile(
      "{ .reg .pred done;\n"
      "mbarrier.init.shared.b64 [%0], 1;\n"
      "fence.proxy.async;\n"
      "mbarrier.arrive.expect_tx.shared.b64 _, [%0], 32;\n"
      "cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
      " [%1], [%2, {4, 1}], [%0];\n"
      "again: mbarrier.try_wait.parity.shared.b64 done, [%0], 0;\n"
      "@!done bra again; }" ::"r"(static_cast<uint32_t>(__cvta_generic_to_shared(&barrier))),
      "r"(static_cast<uint32_t>(__cvta_generic_to_shared(box))), "l"(&map)
      : "memory");
  for (int index = 0; index < 8; ++index) out[index] = box[index];
}

}  // namespace

void scale(TensorView<float, 2> view, float factor) {
  scale_elements<<<view.extents[0], view.extents[1]>>>(view, factor);
}

const void* const sum_kernel = reinterpret_cast<const void*>(sum);
const void* const cluster_size_kernel = reinterpret_cast<const void*>(cluster_size);
const void* const paired_kernel = reinterpret_cast<const void*>(paired);
const void* const count_kernel = reinterpret_cast<const void*>(count);
const void* const step_symbol = &step;
const void* const total_symbol = &total;
const void* const load_box_kernel = reinterpret_cast<const void*>(load_box);

}  // namespace estoc::testing
