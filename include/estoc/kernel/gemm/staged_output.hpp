// Takes a tile's finished sums through the epilogue and shared memory to D.
#pragma once

#include "estoc/kernel/gemm/fused_tile.hpp"
#include "estoc/kernel/gemm/stream_partials.hpp"

namespace estoc {

/// Takes its place where the sums are not floats. Such a kernel includes `wide.hpp`.
template <GemmConfig config, class Params>
class WideOutput;

/// Each warp moves its own rows, a chunk at a time, so warps never wait for one another. Where
/// registers allow, the rounded results stay in them and leave one chunk for each step of the next
/// tile, while the tensor cores are busy.
template <GemmConfig config, class Params>
class StagedOutput {
  static constexpr GemmConfig shown = result_config(config);
  using Sums = GemmSums<config>;
  using T = TypeOf<config.d.type>;
  static constexpr GemmResources needs{config};
  using Chunks =
      Either<config.d.store == Store::rows, RowChunks<shown>,
             Either<config.d.store == Store::columns, ColumnChunks<shown>, BoxChunks<shown>>>;
  using Epilogue = decltype(Params::epilogue);
  static constexpr bool fused = is_fused<Epilogue>;
  static constexpr bool stores = !requires { requires Epilogue::staged < 0; };
  static constexpr bool defers = stores && needs.defers_stores;
  static constexpr bool by_tma = stores && stores_by_tma(config);
  static constexpr int load_registers = load_registers_of<Epilogue>;
  static_assert(load_registers == 0 ||
                    needs.sum_registers + needs.working_registers <= needs.consumer_registers,
                "The tile's sums leave too few registers for an epilogue. Take a smaller tile.");

  static_assert(!fused || !is_fitted(config), "A fitted tile takes no fused epilogue.");

  struct Unfused {
    ESTOC_DEVICE Unfused(const Epilogue& /*epilogue*/, uint32_t /*buffer*/, uint32_t /*warp*/) {}
  };

  /// Whether each chunk leaves as soon as it is finished, while the epilogue works on the next.
  ESTOC_HOST_DEVICE static constexpr bool interleaves() {
    // With block scales, ptxas would then wait for those between the products of a step.
    if constexpr (fused && by_tma && !defers && needs.store_buffers > 1 &&
                  !has_block_scales(config))
      return FusedTile<config, Epilogue>::goes_by_chunks;
    return false;
  }

 public:
  static constexpr int barrier_bytes = 0;
  /// Whether consumers that share a tile of few steps multiply it in turn, to hide their epilogues.
  static constexpr bool staggers = fused && estoc::staggers(config);

  /// `warp` counts the block's consumer warps.
  ESTOC_DEVICE StagedOutput(const Params& params, uint32_t shared, uint32_t /*barriers*/,
                            uint32_t warp)
      : params_(params),
        warp_(warp % needs.tile_warps),
        chunks_(buffer(shared, warp)),
        tile_(params.epilogue, buffer(shared, warp), warp) {}

  ESTOC_DEVICE void init() const {
    if constexpr (by_tma) isa::prefetch_map(params_.output.map);
  }

  ESTOC_DEVICE void begin(const Work& work) {
    if constexpr (fused) tile_.begin(result(work.group_end), corner(work));
    using Rehearsal = OutputFragment<config.swap ? 2 : 3, true>;
    if constexpr (load_registers > 0 && requires(Rehearsal some) { params_.epilogue(some); }) {
      rehearse_tile<32 * needs.tile_warps>(result(work.group_end), work.origin,
                                           warp_ * 32 + isa::lane(), params_.epilogue);
    }
  }

  /// Whether this warpgroup's rows all lie past their group's end, and nothing waits for them.
  ESTOC_DEVICE bool needless(const Work& work) const {
    if constexpr (config.groups == Groups::rows && !config.swap && needs.tile_warps > 4) {
      const int first = work.origin[2] + GemmSums<shown>::origin(warp_ / 4 * 128)[0];
      return Epilogue::folds == 0 && first >= work.group_end;
    }
    return false;
  }

  /// Called once a step, while that step multiplies. A tile's last step takes all that is left.
  ESTOC_DEVICE void overlap(bool last_step) {
    if constexpr (defers) {
      // Without this, each step would pay for the set-up of the stores that threads make.
      if (is_fitted(config) && next_chunk_ == Chunks::count) return;
      store_until(last_step ? Chunks::count : lesser<uint32_t>(next_chunk_ + 1, Chunks::count));
    }
  }

  /// Called after a tile's last step has started.
  ESTOC_DEVICE void prepare(const Work& work) {
    if constexpr (aims_rows(config)) chunks_.aim(result(work.group_end), corner(work)[2]);
    if constexpr (fused) {
      if constexpr (decltype(tile_)::uses_buffer) {
        if constexpr (by_tma) isa::tma_store_wait<0>();
        __syncwarp();
        tile_.prepare(result(work.group_end), corner(work));
      }
    }
  }

  ESTOC_DEVICE void accept(const Work& work, Sums& sums) {
    if constexpr (config.split == Split::stream) {
      const StreamPartials<config> partials(params_.schedule, params_.output.partials, warp_);
      memset(results_, 0, sizeof(results_));  // They have left; this frees their registers.
      if (!partials.complete(work, sums)) return;
    }
    if constexpr (interleaves()) {
      finish_and_store(work, sums);
      if constexpr (needs.consumer_registers - needs.sum_registers <= 64) sums = {};
      return;
    } else if constexpr (fused) {
      tile_.finish(result(work.group_end), work, corner(work), sums, results_);
    } else {
      round(work, sums);
    }
    origin_ = corner(work);
    if constexpr (config.split == Split::workspace) {
      origin_[0] = work.part;
      origin_[1] = work.matrix;
    }
    group_end_ = work.group_end;
    next_chunk_ = 0;
    if constexpr (stores && !defers) store_until(Chunks::count);
    // The next wgmma names the sums as inputs. Unless cleared, they keep their registers meanwhile.
    if constexpr (stores && (!defers || load_registers > 0 || fused)) sums = {};
  }

  ESTOC_DEVICE void close() {
    if constexpr (fused) {
      tile_.close(blockIdx.x -
                  params_.schedule.first_cluster * config.cluster.m * config.cluster.n);
    }
    if constexpr (defers) store_until(Chunks::count);
    if constexpr (by_tma) isa::tma_store_wait<0>();
  }

 private:
  ESTOC_DEVICE static uint32_t buffer(uint32_t shared, uint32_t warp) {
    return shared + needs.output_offset + warp * needs.warp_buffer_bytes();
  }

  ESTOC_DEVICE TileResult<shown> result(int group_end) const {
    return {params_.output.d, group_end};
  }

  /// Of this warp's share of the result's tile.
  ESTOC_DEVICE Coord<4, int> corner(const Work& work) const {
    const Place own = GemmSums<shown>::origin(warp_ * 32);
    return {work.origin[0], work.origin[1], work.origin[2] + own[0], work.origin[3] + own[1]};
  }

  /// Rounds the patches from `first` to `end` of one line. Leaving out those beyond D also ends the
  /// basic block, which stops ptxas from starting more of the epilogue's loads than registers hold.
  template <class LineFragment>
  ESTOC_DEVICE void round_line(const Sums& sums, LineFragment fragment, int slab, int half,
                               int first, int end) {
    fragment.shift = 8 * first;
    ESTOC_UNROLL
    for (int patch = first; patch < end; ++patch) results_[slab][patch][half] = {};
    if (load_registers > 0 && !fragment.inside()) return;
    ESTOC_UNROLL
    for (int patch = first; patch < end; ++patch, fragment.shift += 8) {
      fragment.values = sums.pair(slab, patch, half);
      results_[slab][patch][half] =
          bits_as<RoundedPair<T>>(convert<T>(estoc::apply(params_.epilogue, fragment)));
    }
  }

  ESTOC_DEVICE void round(const Work& work, const Sums& sums) {
    constexpr int spare_registers = needs.consumer_registers - needs.sum_registers > 64 ? 32 : 16;
    constexpr int group = spare_registers / greater(load_registers, 1);
    ESTOC_UNROLL
    for (int line = 0; line < 2 * Sums::slabs; ++line) {
      const auto fragment =
          fragment_at<config.swap>(result(work.group_end), Sums::line_start(corner(work), line));
      ESTOC_UNROLL
      for (int first = 0; first < Sums::slab_patches; first += group) {
        round_line(sums, fragment, line / 2, line % 2, first,
                   lesser(first + group, Sums::slab_patches));
      }
    }
  }

  ESTOC_DEVICE void finish_and_store(const Work& work, Sums& sums) {
    const TileResult<shown> d = result(work.group_end);
    tile_.template finish_chunks<Chunks::width>(d, corner(work), sums, results_, [&]<int Chunk>() {
      if constexpr (FusedTile<config, Epilogue>::uses_buffer && Chunk + 1 < Chunks::count) {
        chunks_.reclaim_last();
      } else {
        chunks_.reclaim();
      }
      __syncwarp();
      chunks_.template stage<Chunk>(results_);
      chunks_.send(Chunk, params_.output.map, d, corner(work));
    });
  }

  ESTOC_DEVICE void store_until(uint32_t end) {
    ESTOC_NO_UNROLL
    for (; next_chunk_ < end; ++next_chunk_) {
      if (is_fitted(config) && Chunks::columns_before(next_chunk_) >= params_.schedule.fit.width)
        continue;
      chunks_.reclaim();
      __syncwarp();
      stage<0, Chunks::count>();
      chunks_.send(next_chunk_, params_.output.map, result(group_end_), origin_);
    }
  }

  /// Registers cannot be indexed at run time, so this branches to the next chunk's own code.
  template <int First, int End>
  ESTOC_DEVICE void stage() const {
    constexpr int middle = (First + End) / 2;
    if constexpr (middle == First) {
      chunks_.template stage<First>(results_);
    } else if (next_chunk_ < middle) {
      stage<First, middle>();
    } else {
      stage<middle, End>();
    }
  }

  const Params& params_;
  uint32_t warp_;
  Chunks chunks_;
  Either<fused, FusedTile<config, Epilogue>, Unfused> tile_;
  uint32_t next_chunk_ = Chunks::count;
  // These are of the tile before. Left unset at first, ptxas takes the present tile's for them.
  Coord<4, int> origin_{};
  int group_end_ = 0;
  RoundedSums<shown> results_;
};

template <GemmConfig config, class Params>
using TileOutput =
    Either<is_wide(config.d.type), WideOutput<config, Params>, StagedOutput<config, Params>>;

}  // namespace estoc
