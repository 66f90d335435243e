// Attention on Hopper. Two producer threads fill rings by TMA, and consumer warpgroups take turns
// to start a step's scores. Each then starts the step before's product with the values, so its
// softmax runs beside that product, and beside the others' turns.
#pragma once

#include "estoc/kernel/attention/repair.hpp"
#include "estoc/tile/regular_iterator.hpp"
#include "estoc/tile/tma.hpp"
#include "estoc/tile/wgmma.hpp"

namespace estoc::attend {

/// One thread's view of a block: its place in each ring, and in the list of works.
template <Config config>
class HopperBlock {
  static constexpr Resources needs{config};
  static constexpr int consumers = config.tiling.warps / 4;
  static constexpr int cluster = config.tiling.cluster;
  static constexpr int keys = config.tiling.keys;
  static constexpr SharedTile query_tile = config.query_tile();
  static constexpr SharedTile key_tile = config.key_tile();
  static constexpr SharedTile value_tile = config.value_tile();

  using Element = TypeOf<config.type>;
  using Scoring = Wgmma<query_tile, key_tile.transposed(), consumers>;
  using Summing =
      Wgmma<shared_tile(config.type, {config.tiling.rows, keys}), value_tile, consumers>;
  using Softmax = RunningSoftmax<Scoring::Sums::map>;
  using QueryRing = Ring<needs.query_stages, query_tile.bytes()>;
  using KeyRing = Ring<needs.key_stages, key_tile.bytes(), cluster>;
  using ValueRing = Ring<needs.value_stages, value_tile.bytes(), cluster>;

  static constexpr int keys_at = needs.query_stages * query_tile.bytes();
  static constexpr int values_at = keys_at + needs.key_stages * key_tile.bytes();
  static constexpr int query_barriers = values_at + needs.value_stages * value_tile.bytes();
  static constexpr int key_barriers = query_barriers + QueryRing::barrier_bytes;
  static constexpr int value_barriers = key_barriers + KeyRing::barrier_bytes;
  static constexpr int turn_barriers = value_barriers + ValueRing::barrier_bytes;
  static constexpr int notes_at = round_up(turn_barriers + Turns<consumers>::barrier_bytes, 16);
  static constexpr uint32_t notes = 8;
  static_assert(notes_at + notes * sizeof(Work) <= needs.shared_bytes);

 public:
  ESTOC_DEVICE HopperBlock(const TmaParams& params, uint32_t shared)
      : maps_(params),
        params_(params.common),
        warp_(isa::warp()),
        queries_(shared, shared + query_barriers),
        keys_(shared + keys_at, shared + key_barriers),
        values_(shared + values_at, shared + value_barriers),
        turns_(shared + turn_barriers, warp_ / 4) {}

  ESTOC_DEVICE void run() {
    constexpr int warps = config.tiling.warps;
    if (threadIdx.x == 0) {
      queries_.init(warps);
      keys_.init(warps);
      values_.init(warps);
      turns_.init();
      isa::fence_barrier_init();
    }
    __syncwarp();
    if constexpr (cluster > 1) {
      isa::cluster_sync();
    } else {
      __syncthreads();
    }
    if (warp_ >= warps) {
      if constexpr (consumers > 1) isa::shrink_registers<needs.producer_registers>();
      if (warp_ == warps && isa::elect()) produce<key_tile, true>(maps_.k, params_.k, keys_);
      if (warp_ == warps + 1 && isa::elect())
        produce<value_tile, false>(maps_.v, params_.v, values_);
    } else {
      if constexpr (consumers > 1) isa::grow_registers<needs.registers>();
      consume();
    }
  }

 private:
  ESTOC_DEVICE uint32_t number() const { return params_.list.number(blockIdx.x / cluster, round_); }
  ESTOC_DEVICE bool has_work() const { return number() < params_.list.works; }

  ESTOC_DEVICE Work work() const {
    return params_.list.work(number(), keys, config.causal, cluster, blockIdx.x % cluster);
  }

  /// Consumers have no registers to spare for a work, so it comes to them with its queries. They
  /// read it until the next tile has begun, and the producer is at most four tiles ahead of that.
  ESTOC_DEVICE static Work& note(uint32_t round) {
    return isa::shared_at<Work>(isa::dynamic_shared() + notes_at + round % notes * sizeof(Work));
  }

  /// Keys and values each have a producer, so that neither waits for the other's stages.
  template <SharedTile tile, bool WithQueries, class StageRing>
  ESTOC_DEVICE void produce(const TensorMap& map, const TensorView<const void, 4>& view,
                            StageRing& ring) {
    constexpr int bytes = tile.bytes();
    const auto corner = [&](const Work& work, int key) {
      // A map has one matrix along an axis that is broadcast.
      return TileCorner{key, 0, view.strides[1] != 0 ? work.key_head : 0,
                        view.strides[0] != 0 ? work.batch : 0};
    };
    if constexpr (WithQueries) isa::prefetch_map(maps_.q);
    isa::prefetch_map(map);
    // While the previous kernel ends, the first steps come into L2. Lengths may not be read yet.
    constexpr int prefetched_keys = 256;
    if (cluster == 1 && params_.list.lengths == nullptr) {
      const Work first = work();
      const int stop = lesser(first.first_key + prefetched_keys, first.stop_key);
      ESTOC_NO_UNROLL
      for (int key = first.first_key; key < stop; key += keys)
        tma_prefetch<tile>(map, corner(first, key), maps_.read_once);
    }
    isa::wait_for_previous_kernel();
    for (; has_work(); ++round_) {
      const Work next = work();
      if constexpr (WithQueries) {
        note(round_) = next;
        const int rows = params_.list.tile_queries * params_.list.pack.value;
        tma_load<query_tile>(maps_.q, {next.head, 0, next.query, next.batch},
                             queries_.acquire(rows * config.dim * sizeof(Element)), 0, true);
      }
      ESTOC_NO_UNROLL
      for (int key = next.first_key; key < next.stop_key; key += keys) {
        if constexpr (cluster > 1) {
          tma_multicast<tile, cluster>(map, corner(next, key), ring.acquire(bytes));
        } else {
          tma_load<tile>(map, corner(next, key), ring.acquire(bytes), 0, maps_.read_once);
        }
      }
    }
    isa::allow_next_kernel();
    ring.close();
  }

  /// The steps of all of a block's tiles form one pipeline: a tile's last product with the values
  /// goes with the next tile's first scores.
  ESTOC_DEVICE void consume() {
    typename Scoring::Held held{};
    typename Scoring::Sums scores{};
    typename Summing::Held weights{};
    typename Summing::Sums sums{};
    typename Softmax::Rows factors{};
    Softmax softmax;
    uint32_t query_stage = 0;
    bool adds = false;
    bool spoiled = false;
    int key = 0;
    int stop_key = 0;
    int end_key = 0;
    isa::wait_for_previous_kernel();

    const auto take_queries = [&] {
      query_stage = queries_.take();
      key = isa::from_lane(note(round_).first_key);
      stop_key = isa::from_lane(note(round_).stop_key);
      end_key = isa::from_lane(note(round_).end_key);
      if constexpr (needs.holds_queries) {
        held = RegularTileIterator<Element, Scoring::A::map, query_tile>(query_stage).load();
      }
    };
    // Only a product that has used the held queries proves that their loads have ended.
    const auto release_held = [&] {
      if constexpr (needs.holds_queries) queries_.release();
    };
    const auto start_scores = [&] {
      const uint32_t stage = keys_.take();
      if constexpr (consumers > 1) turns_.wait();
      if constexpr (needs.holds_queries) {
        Scoring::start(scores, held, stage, false);
      } else {
        Scoring::start(scores, query_stage, stage, false, warp_ / 4);
      }
      if constexpr (consumers > 1) turns_.pass();
    };
    const auto start_both = [&] {
      start_scores();
      Summing::start(sums, weights, values_.take(), adds);
      Scoring::template finish<1>(scores);
    };
    const auto weigh = [&] {
      keys_.release();
      mask<config.causal>(scores, params_, key, end_key);
      key += keys;
      if (!needs.holds_queries && key == stop_key) queries_.release();
      return softmax.weigh(scores, params_.scale.rate, factors);
    };
    const auto finish_sums = [&] {
      Summing::wait(sums);
      values_.release();
    };

    take_queries();
    start_scores();
    Scoring::wait(scores);
    release_held();
    weigh();
    weights = convert<Element>(scores);
    for (bool more = true; more; adds = false) {
      ESTOC_NO_UNROLL
      while (key < stop_key) {
        start_both();
        const bool rescales = weigh();
        // The branch also keeps ptxas from moving the next wait up before the exponentials.
        if (rescales) {
          Summing::wait(sums);
          sums *= factors;
        }
        finish_sums();
        weights = convert<Element>(scores);
        adds = true;
      }
      ++round_;
      more = has_work();
      const auto totals = softmax.totals();
      if (more) {
        take_queries();
        start_both();
        release_held();
        softmax = {};
        weigh();
        finish_sums();
        weights = convert<Element>(scores);
      } else {
        Summing::start(sums, weights, values_.take(), adds);
        finish_sums();
      }
      spoiled |= write_rows<config>(params_, note(round_ - 1), sums, totals);
    }
    if (config.causal && isa::any_lane(spoiled)) {
      for (round_ = 0; has_work(); ++round_) repair_rows<config>(params_, work());
    }
  }

  const TmaParams& maps_;
  const Params& params_;
  uint32_t warp_;
  QueryRing queries_;
  KeyRing keys_;
  ValueRing values_;
  Turns<consumers> turns_;
  uint32_t round_ = 0;
};

/// `params` must be the kernel's `__grid_constant__` parameter. Every block must have a work.
template <Config config>
ESTOC_DEVICE void attend_by_warpgroups(const TmaParams& params) {
  if constexpr (accepted<config>) HopperBlock<config>(params, isa::dynamic_shared()).run();
}

}  // namespace estoc::attend
