// Views and owning tensors around a small kernel, which adds a bias to each row of a matrix.
#include "estoc/core/slices.hpp"
#include "estoc/host/compare.hpp"
#include "estoc/host/print.hpp"
#include "estoc/host/reference.hpp"

using namespace estoc;

constexpr int side = 16;

// Each block takes a tile. A subview is clamped, so the last tiles are smaller.
template <class Out>
__global__ void add(TensorView<const float, 2> a, TensorView<const float, 2> b, Out out) {
  const Coord origin = Coord{blockIdx.y, blockIdx.x} * side;
  const Coord at{threadIdx.y, threadIdx.x};
  const Out tile = out.subview(origin, {side, side});
  if (tile.contains(at)) tile[at] = a.moved(origin)[at] + b.moved(origin)[at];
}

int main() try {
  const Coord extents{37, 50};
  Tensor<float, 2> a(extents, ColumnMajor{.pitch = 40});
  Tensor<float, 1> bias({extents[1]});
  Tensor<float, 2, RowMajorInterleaved<4>> out(extents);
  fill_uniform(a, /*seed=*/1);
  fill_sequence(bias);

  // Asking for a view on the device copies what the host has written, and the other way round.
  const auto [rows, columns] = ceil_div(extents, Coord{side, side});
  add<<<dim3(columns, rows), dim3(side, side)>>>(
      a.read_device(), broadcast_to(bias.read_device(), extents), out.device());
  check_cuda(cudaGetLastError(), "launching add");
  print(slice<0>(out.host(), 0, extents[0], /*step=*/12), {.digits = 3, .edge = 3});

  Tensor<float, 2> expected(extents);
  reference::map(expected, [](double x, double y) { return x + y; }, a, bias);
  const auto comparison = compare(out, expected);
  std::puts(comparison.text().c_str());
  return comparison ? 0 : 1;
} catch (const Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
