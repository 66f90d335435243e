// The kernels compile under nvcc without a warning, as they must for a header-only user.
#include "estoc/kernel/gemm/combine.hpp"
#include "estoc/kernel/gemm/launch.hpp"
#include "estoc/kernel/gemm/pad.hpp"
#include "estoc/kernel/gemm/producer_consumer_kernel.hpp"

namespace estoc::testing {

using AddC = ScaleAndAdd<DataType::f32, false>;

// nvcc's host stubs cannot take a `GemmConfig` as a template argument, so each has a tag.
struct Streamed {
  static constexpr GemmConfig config{.cluster = {2, 1}, .split = Split::stream};
};

struct PingPong {
  static constexpr GemmConfig config{.tile = {64, 64},
                                     .ping_pong = true,
                                     .a = {DataType::f16, false},
                                     .b = {DataType::f16, false},
                                     .d = {DataType::f32, Store::rows}};
};

struct ClusterSplit {
  static constexpr GemmConfig config{.tile = {128, 16},
                                     .split = Split::cluster,
                                     .swap = true,
                                     .skewed = true,
                                     .b = {DataType::bf16, false},
                                     .d = {DataType::bf16, Store::elements}};
};

template <class Tag, class Params>
__global__ void __launch_bounds__(GemmResources(Tag::config).threads, Tag::config.blocks_per_sm)
    multiply(const __grid_constant__ Params params) {
  dense_gemm<Tag::config>(params);
}

template __global__ void multiply<Streamed>(const __grid_constant__ GemmParams<Scale>);
template __global__ void multiply<PingPong>(const __grid_constant__ GemmParams<AddC>);
template __global__ void multiply<ClusterSplit>(
    const __grid_constant__ GemmParams<AddC, SkewedSourceParams>);

__global__ void combine(const __grid_constant__ CombineParams<AddC> params) {
  combine_partials<DataType::bf16, false>(params);
}

__global__ void pad(const __grid_constant__ PadParams params) {
  pad_operands<Pad::lines, Pad::lines>(params);
}

__global__ void skew(const __grid_constant__ PadParams params) {
  pad_operands<Pad::heads, Pad::transpose>(params);
}

}  // namespace estoc::testing
