// A pipelined Hopper GEMM: one thread loads by TMA, and two warpgroups multiply by wgmma.
// Any M and N work. TMA needs K to be a multiple of 8.
#include "estoc/host/tensor_map.hpp"
#include "estoc/tile/predicated_iterator.hpp"
#include "estoc/tile/tma.hpp"
#include "estoc/tile/wgmma.hpp"
#include "harness.hpp"

using namespace estoc;

constexpr SharedTile a_tile = shared_tile(DataType::bf16, {128, 64});
constexpr SharedTile b_tile = shared_tile(DataType::bf16, {64, 256}, Order::column_major);
constexpr int a_bytes = a_tile.bytes();
constexpr int stage_bytes = a_bytes + b_tile.bytes();
constexpr int stages = 4;
using Mma = Wgmma<a_tile, b_tile, /*Warpgroups=*/2>;
using Stages = Ring<stages, stage_bytes>;

__global__ void __launch_bounds__(288)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
         TensorView<bf16, 2> d, int steps) {
  Stages ring(isa::dynamic_shared(), isa::dynamic_shared() + stages * stage_bytes);
  if (threadIdx.x == 0) ring.init(/*reading_warps=*/8);
  __syncthreads();

  // Blocks stay, and take tiles in turn. So the next tile loads while this one is stored.
  const auto [down, across] = ceil_div(d.extents, Coord{128, 256}).as<int>();
  const uint32_t warp = isa::warp();
  if (warp < 8) {
    for (int tile = blockIdx.x; tile < down * across; tile += gridDim.x) {
      Mma::Sums sums{};
#pragma unroll 1
      for (int step = 0; step < steps; ++step) {
        const uint32_t stage = ring.take();
        Mma::start(sums, stage, stage + a_bytes);
        Mma::wait<1>(sums);  // This step still runs, but the one before has left its stage.
        if (step > 0) ring.release<1>();
      }
      Mma::wait(sums);
      ring.release();
      const Coord origin{tile / across * 128, tile % across * 256};
      global_tiles<Mma::Sums::map, 1, 2>(d, origin).store(convert<bf16>(sums));
    }
  } else if (isa::elect()) {
    for (int tile = blockIdx.x; tile < down * across; tile += gridDim.x) {
      for (int step = 0; step < steps; ++step) {
        const Stage stage = ring.acquire(stage_bytes);
        tma_load<a_tile>(a, {tile / across * 128, step * 64}, stage);
        tma_load<b_tile>(b, {step * 64, tile % across * 256}, stage, a_bytes);
      }
    }
  }
}

int main(int count, char** arguments) {
  return example::run_product(count, arguments, [](example::Product& product) {
    const TensorMap a = load_map<a_tile>(product.a.read_device());
    const TensorMap b = load_map<b_tile>(product.b.read_device());
    const int steps = ceil_div(int(product.a.extents()[1]), 64);
    const LaunchOptions options{.blocks = multiprocessors(),
                                .threads = 288,
                                .shared_bytes = stages * stage_bytes + Stages::barrier_bytes};
    return product.check([&] { launch(gemm, options, a, b, product.d.device(), steps); });
  });
}
