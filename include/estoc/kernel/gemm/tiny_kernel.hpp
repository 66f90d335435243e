// The kernel for batches of tiny matrices. A block loads its matrices, multiplies them and stores
// them, and the other blocks on its multiprocessor keep memory busy meanwhile.
#pragma once

#include "estoc/kernel/gemm/tiny_copy.hpp"
#include "estoc/kernel/gemm/tiny_tiles.hpp"
#include "estoc/kernel/gemm/wide.hpp"

namespace estoc {

/// Leaves a tile's results in shared memory.
template <TinyConfig Config, class Tile>
ESTOC_DEVICE void finish_tiny_tile(const Tile& own, TinyTile tile, WideParams params) {
  using Sum = typename Tile::Sum;
  using D = TypeOf<Config.d.type>;
  constexpr TinyConfig config = Config;
  constexpr bool has_c = config.c.lines > 0;
  // What is known now costs no instruction.
  params.real_diagonal = params.conjugates_alpha = false;
  if constexpr (!has_c) params.c.data = nullptr;
  const WideLinear<Sum> linear{params};
  ESTOC_UNROLL
  for (int index = 0; index < Tile::rows * Tile::columns; index += Tile::run) {
    const int line = index / Tile::columns;
    const int first = index % Tile::columns;
    const uint32_t row = Tile::row(tile, line);
    const uint32_t column = Tile::column(tile, first);
    if (!config.m.holds(row) || !config.n.holds(column)) continue;
    const uint32_t element = line % config.d.group * config.n.extent + column;
    Vector<TypeOf<config.c.type>, Tile::run> c{};
    if constexpr (has_c) c = tiny_run<config.c, Tile::run>(tile.matrix, row, element);
    Vector<D, Tile::run> results;
    ESTOC_UNROLL
    for (int lane = 0; lane < Tile::run; ++lane)
      results[lane] = D(linear(own.sums[line][first + lane], Sum(c[lane]), false));
    tiny_run<config.d, Tile::run>(tile.matrix, row, element) = results;
  }
}

template <TinyConfig Config>
ESTOC_DEVICE void multiply_tiny(const TinyParams& params) {
  constexpr TinyConfig config = Config;
  using Tile = Either<config.tensor_cores, TinyWarpTile<Config>, TinyThreadTile<Config>>;
  constexpr int workers = config.threads / config.tile_threads();
  constexpr int turns = ceil_div(config.matrices * config.tiles(), workers);
  const uint32_t first = blockIdx.x * config.matrices;
  const uint32_t count = lesser<uint32_t>(params.count - first, config.matrices);
  const uint32_t worker = config.tensor_cores ? isa::warp() : threadIdx.x;
  const auto copy = [&]<TinyOperand operand>(const TensorView<const void, 4>& view) {
    return TinyCopy<operand, Config.matrices, Config.threads>(view, params.inner_batch, first,
                                                              count);
  };

  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  copy.template operator()<config.a>(params.a).load();
  copy.template operator()<config.b>(params.b).load();
  if constexpr (config.c.lines > 0) copy.template operator()<config.c>(params.linear.c).load();
  isa::commit_copies();
  isa::wait_for_copies<0>();
  __syncthreads();

  Tile tiles[turns];
  ESTOC_UNROLL
  for (int turn = 0; turn < turns; ++turn) {
    const TinyTile tile = config.tile(turn * workers + worker);
    if (tile.matrix < count) tiles[turn].multiply(tile);
  }
  __syncthreads();
  ESTOC_UNROLL
  for (int turn = 0; turn < turns; ++turn) {
    const TinyTile tile = config.tile(turn * workers + worker);
    if (tile.matrix < count) finish_tiny_tile<Config>(tiles[turn], tile, params.linear);
  }
  __syncthreads();
  copy.template operator()<config.d>(params.d).store();
}

}  // namespace estoc
