// A tensor-core GEMM from parts, for any GPU since Ampere, and any sizes, strides and addresses.
#include "estoc/tile/copy.hpp"
#include "estoc/tile/mma.hpp"
#include "harness.hpp"

using namespace estoc;

// Two by two warps multiply 128x128 sums, a slice of 16 of K at a time.
using Mma = TiledMma<MmaAtom<bf16>, ProductShape{128, 128, 16}, 2, 2>;

// A stage holds 64 of K from each operand, swizzled so that no access has a bank conflict.
constexpr SharedTile a_tile = shared_tile(DataType::bf16, {128, 64});
constexpr SharedTile b_tile = a_tile.transposed();
constexpr int a_bytes = a_tile.bytes();
using Stages = CopyRing<3, 2 * a_bytes>;

// The threads copy under one map, which coalesces, and multiply under another.
constexpr ThreadMap a_copy = striped_map({128, 64}, Mma::threads, 8);
constexpr ThreadMap b_copy = a_copy.transposed();

__global__ void __launch_bounds__(Mma::threads)
    gemm(TensorView<const bf16, 2> a, TensorView<const bf16, 2> b, TensorView<bf16, 2> d) {
  const Coord origin = Coord{blockIdx.x, blockIdx.y} * 128;
  auto a_from = global_tiles<a_copy, /*Advance=*/1, /*Alignment=*/8>(a, {origin[0], 0});
  auto b_from = global_tiles<b_copy, /*Advance=*/0, /*Alignment=*/8>(b, {0, origin[1]});
  const auto load_step = [&](uint32_t stage) {
    copy_async(a_from, RegularTileIterator<bf16, a_copy, a_tile>(stage));
    copy_async(b_from, RegularTileIterator<bf16, b_copy, b_tile>(stage + a_bytes));
    ++a_from;  // Past the end of K they give zeros.
    ++b_from;
  };

  Stages stages(isa::dynamic_shared());
  for (int ahead = 0; ahead < 2; ++ahead) stages.fill(load_step);
  Mma::Sums sums{};
  for (int k = 0; k < a.extents[1]; k += 64) {
    const uint32_t stage = stages.take();
    stages.fill(load_step);
    RegularTileIterator<bf16, Mma::A::map, a_tile, /*Advance=*/1> a_slices(stage);
    RegularTileIterator<bf16, Mma::B::map, b_tile, /*Advance=*/0> b_slices(stage + a_bytes);
#pragma unroll
    for (int slice = 0; slice < 4; ++slice, ++a_slices, ++b_slices) {
      Mma::multiply(sums, a_slices.load(), b_slices.load());
    }
  }
  stages.close();
  global_tiles<Mma::Sums::map, 1, 2>(d, origin).store(convert<bf16>(sums));
}

int main(int count, char** arguments) {
  return example::run_product(count, arguments, [](example::Product& product) {
    const auto [down, across] = ceil_div(product.d.extents(), Coord{128, 128});
    return product.check([&] {
      launch(gemm,
             {.blocks = dim3(down, across), .threads = Mma::threads, .shared_bytes = Stages::bytes},
             product.a.read_device(), product.b.read_device(), product.d.device());
    });
  });
}
