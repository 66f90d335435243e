// A pipelined Hopper GEMM: one thread loads by TMA, and two warpgroups multiply by wgmma.
// Any M works. TMA needs N and K to be multiples of 8.
#include "estoc/host/tensor_map.hpp"
#include "estoc/tile/regular_iterator.hpp"
#include "estoc/tile/tma.hpp"
#include "estoc/tile/wgmma.hpp"
#include "harness.hpp"

using namespace estoc;

constexpr SharedTile a_tile = shared_tile(DataType::bf16, {128, 64});
constexpr SharedTile b_tile = shared_tile(DataType::bf16, {64, 256}, Order::column_major);
constexpr SharedTile d_tile = shared_tile(DataType::bf16, {128, 256});
constexpr int a_bytes = a_tile.bytes();
constexpr int stage_bytes = a_bytes + b_tile.bytes();
using Mma = Wgmma<a_tile, b_tile, /*Warpgroups=*/2>;
using Stages = Ring<3, stage_bytes>;
constexpr int barriers = Stages::stages * stage_bytes + d_tile.bytes();

__global__ void __launch_bounds__(288)
    gemm(const __grid_constant__ TensorMap a, const __grid_constant__ TensorMap b,
         const __grid_constant__ StoreMap d, int down, int across, int steps) {
  const uint32_t results = isa::dynamic_shared() + Stages::stages * stage_bytes;
  Stages ring(isa::dynamic_shared(), isa::dynamic_shared() + barriers);
  if (threadIdx.x == 0) ring.init(/*reading_warps=*/8);
  __syncthreads();

  // Blocks stay, and take tiles in turn. So the next tile loads while this one is stored.
  if (isa::warp() < 8) {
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
      isa::tma_store_wait<0>();  // The last tile has left `results`.
      isa::sync_threads(/*number=*/1, 256);
      RegularTileIterator<bf16, Mma::Sums::map, d_tile>(results).store(convert<bf16>(sums));
      isa::fence_async_proxy();
      isa::sync_threads(/*number=*/1, 256);
      if (threadIdx.x == 0) tma_store<d_tile>(d, {tile % down * 128, tile / down * 256}, results);
    }
    isa::tma_store_wait<0>();
  } else if (isa::elect()) {
    for (int tile = blockIdx.x; tile < down * across; tile += gridDim.x) {
      for (int step = 0; step < steps; ++step) {
        const Stage stage = ring.acquire(stage_bytes);
        tma_load<a_tile>(a, {tile % down * 128, step * 64}, stage);
        tma_load<b_tile>(b, {step * 64, tile / down * 256}, stage, a_bytes);
      }
    }
  }
}

int main(int count, char** arguments) {
  return example::run_product(count, arguments, [](example::Product& product) {
    const TensorMap a = load_map<a_tile>(product.a.read_device());
    const TensorMap b = load_map<b_tile>(product.b.read_device());
    const StoreMap d = store_map<d_tile>(product.d.device());
    const auto [down, across] = ceil_div(product.d.extents(), Coord{128, 256});
    const int steps = ceil_div(int(product.a.extents()[1]), 64);
    const LaunchOptions options{.blocks = multiprocessors(),
                                .threads = 288,
                                .shared_bytes = barriers + Stages::barrier_bytes};
    return product.check([&] { launch(gemm, options, a, b, d, down, across, steps); });
  });
}
