// Attention on any GPU since Ampere. A block takes one work. All its threads copy the next step's
// keys and values with `cp.async`, while each warp multiplies its own rows with `mma.sync`.
#pragma once

#include "estoc/kernel/attention/repair.hpp"
#include "estoc/tile/copy.hpp"
#include "estoc/tile/mma.hpp"

namespace estoc::attend {

/// Rows of several heads have no common stride, so no tile iterator walks them.
template <Config config>
ESTOC_DEVICE void copy_queries(const Params& params, const Work& work, uint32_t to) {
  constexpr SharedTile tile = config.query_tile();
  constexpr uint32_t vectors = config.dim / 8;
  const auto q = params.q.as<const uint16_t>();
  ESTOC_NO_UNROLL
  for (uint32_t index = threadIdx.x; index < tile.lines * vectors; index += blockDim.x) {
    const auto [head, query, exists] = params.list.row(work, index / vectors);
    const int column = index % vectors * 8;
    const int inside = exists ? greater(lesser(int(q.extents[3]) - column, 8), 0) : 0;
    isa::copy_async<16>(to + tile.offset(index / vectors, column),
                        &q(work.batch, head, query, 0) + column, 2 * inside);
  }
}

/// Copies the steps of a work's keys, or of its values, one after another.
template <class Element, SharedTile tile, int Threads>
class StepCopier {
  static constexpr ThreadMap map = striped_map(tile.shape(), Threads, 8);

 public:
  ESTOC_DEVICE StepCopier(const TensorView<const void, 4>& all, const Work& work)
      : from_({&all.as<const Element>()(work.batch, work.key_head, 0, 0),
               {all.extents[2], all.extents[3]},
               {all.strides[2], 1}},
              {work.first_key, 0}) {
    from_.assume_aligned();
  }

  ESTOC_DEVICE void start(uint32_t to) {
    copy_async(from_, RegularTileIterator<Element, map, tile>(to));
    ++from_;
  }

 private:
  PredicatedTileIterator<const Element, map, 0, 8> from_;
};

/// Slice `index` of 16 columns, of a fragment that has a tensor core's map.
template <class Slice, int Slices, class Whole>
ESTOC_DEVICE Slice slice_of(const Whole& whole, int index) {
  Slice slice;
  ESTOC_UNROLL
  for (int slab = 0; slab < Slice::size / 8; ++slab)
    slice.set(8 * slab, whole.template vector<8>(8 * (slab * Slices + index)));
  return slice;
}

template <Config config>
ESTOC_DEVICE void attend_by_warps(const Params& params) {
  static_assert(accepted<config> && !config.tiling.wgmma);
  using Element = TypeOf<config.type>;
  constexpr int rows = config.tiling.rows;
  constexpr int keys = config.tiling.keys;
  constexpr int warps = config.tiling.warps;
  constexpr SharedTile query_tile = config.query_tile();
  constexpr SharedTile key_tile = config.key_tile();
  constexpr SharedTile value_tile = config.value_tile();
  constexpr int key_bytes = key_tile.bytes();
  constexpr int slices = config.dim / 16;
  constexpr bool holds_queries = Resources(config).holds_queries;
  using Scoring = TiledMma<MmaAtom<Element>, ProductShape{rows, keys, 16}, warps>;
  using Summing = TiledMma<MmaAtom<Element>, ProductShape{rows, config.value_dim, 16}, warps>;
  using Softmax = RunningSoftmax<Scoring::Sums::map>;

  isa::wait_for_previous_kernel();
  const Work work = params.list.work(blockIdx.x, keys, config.causal);
  const uint32_t queries = isa::dynamic_shared();
  CopyRing<2, key_bytes + value_tile.bytes()> ring(queries + query_tile.bytes());
  StepCopier<Element, key_tile, 32 * warps> key_copier(params.k, work);
  StepCopier<Element, value_tile, 32 * warps> value_copier(params.v, work);
  const auto copy_step = [&](uint32_t stage) {
    key_copier.start(stage);
    value_copier.start(stage + key_bytes);
  };
  const auto load_queries = [&](int slice) {
    return RegularTileIterator<Element, Scoring::A::map, query_tile>(queries, {0, slice}).load();
  };
  copy_queries<config>(params, work, queries);
  ring.fill(copy_step);

  typename Scoring::A held[holds_queries ? slices : 1] = {};
  if constexpr (holds_queries) {
    ring.close();
    ESTOC_UNROLL
    for (int slice = 0; slice < slices; ++slice) held[slice] = load_queries(slice);
  }
  typename Summing::Sums sums{};
  typename Softmax::Rows factors{};
  Softmax softmax;
  ESTOC_NO_UNROLL
  for (int key = work.first_key; key < work.stop_key; key += keys) {
    const uint32_t stage = ring.take();
    if (key + keys < work.stop_key) ring.fill(copy_step);

    typename Scoring::Sums scores{};
    RegularTileIterator<Element, Scoring::B::map, key_tile.transposed(), 0> key_slices(stage);
    ESTOC_UNROLL
    for (int slice = 0; slice < slices; ++slice, ++key_slices) {
      Scoring::multiply(scores,
                        holds_queries ? held[holds_queries ? slice : 0] : load_queries(slice),
                        key_slices.load());
    }
    mask<config.causal>(scores, params, key, work.end_key);
    if (softmax.weigh(scores, params.scale.rate, factors)) sums *= factors;

    const auto weights = convert<Element>(scores);
    RegularTileIterator<Element, Summing::B::map, value_tile, 0> value_slices(stage + key_bytes);
    ESTOC_UNROLL
    for (int slice = 0; slice < keys / 16; ++slice, ++value_slices) {
      Summing::multiply(sums, slice_of<typename Summing::A, keys / 16>(weights, slice),
                        value_slices.load());
    }
  }
  isa::allow_next_kernel();
  const bool spoiled = write_rows<config>(params, work, sums, softmax.totals());
  if (config.causal && isa::any_lane(spoiled)) repair_rows<config>(params, work);
}

}  // namespace estoc::attend
