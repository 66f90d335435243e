// Small kernels around each part of the toolkit. What is not under test uses plain indexing.
#include "estoc/core/formats.hpp"
#include "estoc/core/mapped_view.hpp"
#include "estoc/tile/copy.hpp"
#include "estoc/tile/fragment_math.hpp"
#include "estoc/tile/mma.hpp"
#include "estoc/tile/tma.hpp"
#include "estoc/tile/wgmma.hpp"
#include "tile/job.hpp"

namespace estoc::testing {

template <class T, ThreadMap map>
__device__ Fragment<T, map> read(const TensorView<void, 2>& from, Place origin = {}) {
  Fragment<T, map> tile;
  tile.for_each([&](T& value, Place at) { value = convert<T>(from.as<float>()[origin + at]); });
  return tile;
}

/// Only the first of several copies is written.
template <class T, ThreadMap map>
__device__ void write(Fragment<T, map> tile, const TensorView<void, 2>& to, Place origin = {}) {
  for (uint32_t other = 0; other < threadIdx.x; ++other) {
    if (tile.origin(other) == tile.origin(threadIdx.x)) return;
  }
  tile.for_each([&](T value, Place at) { to.as<float>()[origin + at] = convert<float>(value); });
}

template <ThreadMap map, int Advance>
__device__ Place tile_origin(int tile) {
  constexpr Place step{Advance == 0 ? map.shape[0] : 0, Advance == 1 ? map.shape[1] : 0};
  return step * tile;
}

/// The same elements as `view`, through a mapping that has no strides to show. It has no others.
template <class T>
__device__ auto opaque(const TensorView<T, 2>& view) {
  return make_view(view.data, view.extents, [view](Coord<2> at) {
    if (!view.contains(at)) __trap();
    return view.offset(at);
  });
}

enum class Via { registers, mapping, async, async_mapping };

template <class T, ThreadMap map, int Advance, int Alignment, Via via>
__device__ void load_tiles(const Job& job) {
  constexpr Layout rows = Layout::row_major(map.shape[0], map.shape[1]);
  constexpr Layout columns = Layout::column_major(map.shape[0], map.shape[1]);
  constexpr Layout layout = map.vector_axis() == 1 ? rows : columns;
  auto from = [&] {
    if constexpr (via == Via::mapping || via == Via::async_mapping) {
      return global_tiles<map, Advance, Alignment>(opaque(job.a.as<const T>()), job.origin);
    } else {
      return global_tiles<map, Advance, Alignment>(job.a.as<const T>(), job.origin);
    }
  }();
  for (int tile = 0; tile < walked_tiles; ++tile, ++from) {
    if constexpr (via >= Via::async) {
      const RegularTileIterator<T, map, layout> to(isa::dynamic_shared());
      copy_async<0, 2>(from, to);
      copy_async<1, 2>(from, to);
      isa::commit_copies();
      isa::wait_for_copies<0>();
      write(to.load(), job.d, tile_origin<map, Advance>(tile));
    } else {
      write(from.load(T(outside)), job.d, tile_origin<map, Advance>(tile));
    }
  }
}

template <class T, ThreadMap map, int Advance, int Alignment>
__device__ void store_tiles(const Job& job) {
  auto to = global_tiles<map, Advance, Alignment>(job.d.as<T>(), job.origin);
  to.advance(walked_tiles - 1);
  for (int tile = walked_tiles - 1; tile >= 0; --tile, to.advance(-1)) {
    to.store(read<T, map>(job.a, tile_origin<map, Advance>(tile)));
  }
}

template <class T, auto layout>
__device__ T& element(Place at, uint32_t array = isa::dynamic_shared()) {
  constexpr Layout plain = [] {
    if constexpr (requires { layout.lines; }) {
      return layout.layout();
    } else {
      return layout;
    }
  }();
  return isa::shared_at<T>(array + sizeof(T) * offset_in<plain>(at[0], at[1]));
}

/// Calls `action` on each place of a layout once, and waits for the block.
template <auto layout, class Action>
__device__ void for_places(const Action& action) {
  constexpr Place shape = extents_of(layout);
  for (int index = threadIdx.x; index < shape.product(); index += blockDim.x) {
    action(Place{index / shape[1], index % shape[1]});
  }
  if constexpr (compiled_architecture >= hopper) isa::fence_async_proxy();
  __syncthreads();
}

template <class T, auto layout>
__device__ void stage(const TensorView<void, 2>& from, uint32_t array = isa::dynamic_shared()) {
  for_places<layout>(
      [&](Place at) { element<T, layout>(at, array) = convert<T>(from.as<float>()[at]); });
}

/// Adds one to each element, by tiles. Each walk starts at the last tile, and so wraps round.
template <class T, ThreadMap map, auto layout, int Advance>
__device__ void increment_shared(const Job& job) {
  constexpr Place tiles = extents_of(layout) / map.shape;
  stage<T, layout>(job.a);
  for (int line = 0; line < tiles[1 - Advance]; ++line) {
    Place tile{};
    tile[1 - Advance] = line;
    tile[Advance] = tiles[Advance] - 1;
    RegularTileIterator<T, map, layout, Advance> walker(isa::dynamic_shared(), tile);
    for (int count = 0; count < tiles[Advance]; ++count, ++walker) {
      constexpr Place shape = map.shape;
      const auto values = walker.load();
      write(values, job.b, tile * shape);
      __syncwarp();
      walker.store(convert<T>(read<float, map>(job.a, tile * shape) + 1));
      tile[Advance] = count;
    }
  }
  __syncthreads();
  for_places<layout>(
      [&](Place at) { job.d.as<float>()[at] = convert<float>(element<T, layout>(at)); });
}

template <class Atom, ProductShape shape, int Down, int Across, Order a_order, Order b_order>
__device__ void multiply_by_warps(const Job& job) {
  using Mma = TiledMma<Atom, shape, Down, Across>;
  using A = typename Atom::A;
  using B = typename Atom::B;
  constexpr SharedTile a = shared_tile(data_type_of<A>, {shape.m, shape.k}, a_order);
  constexpr SharedTile b = shared_tile(data_type_of<B>, {shape.k, shape.n}, b_order);
  const uint32_t b_array = isa::dynamic_shared() + 32768;
  stage<A, a>(job.a);
  stage<B, b>(job.b, b_array);
  typename Mma::Sums sums{};
  Mma::multiply(sums, RegularTileIterator<A, Mma::A::map, a>(isa::dynamic_shared()).load(),
                RegularTileIterator<B, Mma::B::map, b>(b_array).load());
  write(sums, job.d);
}

template <SharedTile a, SharedTile b, int Warpgroups, bool FromRegisters>
__device__ void multiply_by_warpgroups(const Job& job) {
  using Mma = Wgmma<a, b, Warpgroups>;
  const uint32_t b_array = isa::dynamic_shared() + 32768;
  stage<TypeOf<a.type>, a>(job.a);
  stage<TypeOf<b.type>, b>(job.b, b_array);
  typename Mma::Sums sums;
  if constexpr (FromRegisters) {
    Mma::start(sums, read<TypeOf<a.type>, Mma::A::map>(job.a), b_array, false);
  } else {
    Mma::start(sums, isa::dynamic_shared(), b_array, false);
  }
  Mma::wait(sums);
  write(sums, job.d);
}

/// `a @ b @ b`, where the first product's sums stay in registers.
template <bool ByWarpgroups>
__device__ void multiply_twice(const Job& job) {
  constexpr SharedTile b = shared_tile(DataType::bf16, {32, 32});
  const uint32_t array = isa::dynamic_shared();
  stage<bf16, b>(job.b);
  if constexpr (ByWarpgroups) {
    using Mma = Wgmma<shared_tile(DataType::bf16, {128 * ByWarpgroups, 32}), b>;
    typename Mma::Sums sums;
    Mma::start(sums, read<bf16, Mma::A::map>(job.a), array, false);
    Mma::wait(sums);
    Mma::start(sums, convert<bf16>(sums), array, false);
    Mma::wait(sums);
    write(sums, job.d);
  } else {
    using Mma = TiledMma<MmaAtom<bf16>, ProductShape{128, 32, 32}, 4>;
    const auto right = RegularTileIterator<bf16, Mma::B::map, b>(array).load();
    Mma::Sums first{};
    Mma::Sums second{};
    Mma::multiply(first, read<bf16, Mma::A::map>(job.a), right);
    Mma::multiply(second, convert<bf16>(first), right);
    write(second, job.d);
  }
}

/// Each element, less its row's largest, plus its column's sum, plus twice the least of all.
template <ThreadMap map>
__device__ void reduce_and_broadcast(const Job& job) {
  const auto fold = []<int Axis, class Tile>(const Tile& tile, auto combine) {
    if constexpr (thread_bits(Tile::map, Axis) < 32) {
      return reduce<Axis>(tile, combine);
    } else {
      __shared__ ReductionScratch<Axis, Tile> scratch;
      return reduce<Axis>(tile, combine, scratch);
    }
  };
  const auto tile = read<float, map>(job.a);
  auto result = tile - fold.template operator()<1>(tile, Maximum{});
  result += fold.template operator()<1>(tile.transposed(), Add{}).transposed();
  const auto least =
      fold.template operator()<0>(fold.template operator()<1>(tile, Minimum{}), Minimum{});
  write(2 * least + result, job.d);
}

/// Rounds down to `T`, and widens again.
template <class T, ThreadMap map>
__device__ void round_down(const Job& job) {
  write(convert<float>(convert<T, Rounding::down>(read<float, map>(job.a))), job.d);
}

/// One tile goes in and out by TMA, and `b` shows what arrived.
template <SharedTile tile>
__device__ void pass_through_tma(const Job& job) {
  constexpr int bytes = tile.bytes();
  Ring<1, bytes> ring(isa::dynamic_shared(), isa::dynamic_shared() + bytes);
  const TileCorner corner{int(job.origin[0]), int(job.origin[1])};
  if (threadIdx.x == 0) ring.init(1);
  __syncthreads();
  if (threadIdx.x == 0) tma_load<tile>(job.a_map, corner, Ring(ring).acquire(bytes));
  const uint32_t array = ring.take();
  for_places<tile>([&](Place at) {
    job.b.as<float>()[at] = convert<float>(element<TypeOf<tile.type>, tile>(at));
  });
  if (threadIdx.x == 0) {
    tma_store<tile>(job.d_map, corner, array);
    isa::tma_store_wait<0>();
  }
}

}  // namespace estoc::testing
