// Stream K's hand-over of unfinished sums from one block to a later one, through the workspace.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/schedule.hpp"
#include "estoc/kernel/gemm/sums.hpp"

namespace estoc {

/// Each warp has a slot for each piece: its sums in register order, then a flag. The workspace
/// needs no clearing, because a raised flag is one 64-bit pattern, which its reader wipes. A block
/// waits only for blocks that were launched before it and never wait, so they need not all be
/// resident.
template <GemmConfig config>
class StreamPartials {
  using Sums = GemmSums<config>;
  using T = typename Sums::Element;
  static constexpr int length = 16 / sizeof(T);
  static constexpr int runs = Sums::size / length;
  using Run = Vector<T, length>;
  static constexpr GemmResources needs{config};
  static constexpr uint64_t raised = 0xfff5c3e17fb96d2bUL;  // Signalling NaN: never a sum.

 public:
  ESTOC_DEVICE StreamPartials(const ScheduleParams& params, void* workspace, uint32_t warp)
      : params_(params),
        first_(static_cast<char*>(workspace) +
               (isa::rank_in_cluster() * needs.tile_warps + warp) * needs.partial_bytes) {}

  /// Hands on the sums of a tile that a later block finishes, or else makes them whole.
  ESTOC_DEVICE bool complete(const Work& work, Sums& sums) const {
    if (work.end_step != int(params_.steps.value)) return publish(slot_of(work.part), sums), false;
    const int tiles = params_.stream.tiles.value;
    ESTOC_NO_UNROLL
    for (int piece = work.part - tiles; piece >= 0; piece -= tiles) collect(slot_of(piece), sums);
    return true;
  }

 private:
  ESTOC_DEVICE char* slot_of(uint32_t piece) const {
    const uint32_t blocks =
        is_fitted(config) ? params_.fit.blocks() : config.cluster.m * config.cluster.n;
    return first_ + piece * blocks * needs.tile_warps * needs.partial_bytes;
  }

  /// Whether the tile has that run's columns.
  ESTOC_DEVICE bool has(int run) const {
    const int column = Sums::patch_offset(run)[1];
    return !is_fitted(config) || column < narrowest(config) || column < int(params_.fit.width);
  }

  ESTOC_DEVICE void publish(char* slot, const Sums& sums) const {
    ESTOC_UNROLL
    for (int run = 0; run < runs; ++run) {
      if (has(run)) at(slot, run) = sums.template vector<length>(run * length);
    }
    __syncwarp();
    if (isa::lane() == 0) isa::store_release(flag(slot), raised);
  }

  ESTOC_DEVICE void collect(char* slot, Sums& sums) const {
    while (isa::load_acquire(flag(slot)) != raised) {
    }
    ESTOC_UNROLL
    for (int run = 0; run < runs; ++run) {
      sums.set(run * length, add_parts<config>(sums.template vector<length>(run * length),
                                               has(run) ? at(slot, run) : Run{}));
    }
    __syncwarp();
    if (isa::lane() == 0) *flag(slot) = 0;
  }

  ESTOC_DEVICE static Run& at(char* slot, int run) {
    return reinterpret_cast<Run*>(slot)[run * 32 + isa::lane()];
  }

  ESTOC_DEVICE static uint64_t* flag(char* slot) {
    return reinterpret_cast<uint64_t*>(slot + runs * 32 * sizeof(Run));
  }

  const ScheduleParams& params_;
  char* first_;
};

}  // namespace estoc
