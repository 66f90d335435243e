// Copies and transposes a matrix by tiles. Any sizes, strides and addresses work.
#include "estoc/host/compare.hpp"
#include "estoc/tile/copy.hpp"
#include "harness.hpp"

using namespace estoc;

constexpr int side = 64;
constexpr int threads = 256;

// Who holds what: each thread has vectors of four neighbours, in a row or in a column.
constexpr ThreadMap by_rows = striped_map({side, side}, threads, 4);
constexpr ThreadMap by_columns = by_rows.transposed();

__global__ void copy_tiles(TensorView<const float, 2> from, TensorView<float, 2> to) {
  const Coord origin = Coord{blockIdx.y, blockIdx.x} * side;
  // The iterators move four elements at once where they can, and stop at the matrix's edges.
  copy(global_tiles<by_rows, 1, 4>(from, origin), global_tiles<by_rows, 1, 4>(to, origin));
}

// Element (row, column) lies at 64 * row + column, except that row / 4 is XORed into column / 4.
// That spreads a column over the banks, and keeps each vector in a row whole.
constexpr Layout crossing{.modes = {{side, side}, {side, 1}}, .swizzle = {3, 2, 6}};

__global__ void transpose_tiles(TensorView<const float, 2> from, TensorView<float, 2> to) {
  __shared__ __align__(16) float tile[side * side];
  const Coord origin = Coord{blockIdx.y, blockIdx.x} * side;
  copy(global_tiles<by_rows, 1, 4>(from, origin),
       RegularTileIterator<float, by_rows, crossing>(tile));
  __syncthreads();
  // The same tile under another map: now a thread's vectors are contiguous in `to`.
  copy(RegularTileIterator<float, by_columns, crossing>(tile),
       global_tiles<by_columns, 1, 4>(to.transposed(), origin));
}

int main(int count, char** arguments) {
  return example::run<2>(count, arguments, {8192, 8192}, {132, 200}, [](Coord<2> size) {
    Tensor<float, 2> matrix(size);
    fill_uniform(matrix, /*seed=*/1);
    const auto [down, across] = ceil_div(size, Coord{side, side});
    const auto check = [&](const char* name, auto kernel, TensorView<const float, 2> expected) {
      Tensor<float, 2> result(expected.extents);
      const auto launch_it = [&] {
        launch(kernel, {.blocks = dim3(across, down), .threads = threads}, matrix.read_device(),
               result.device());
      };
      launch_it();
      const auto comparison = compare(result, expected);
      std::printf("%s: %s\n", name, comparison.text().c_str());
      example::print_rate(8.0 * double(matrix.size()), "TB/s", launch_it);
      return bool(comparison);
    };
    return check("copy", copy_tiles, matrix.read_host()) &&
           check("transpose", transpose_tiles, matrix.read_host().transposed());
  });
}
