// Stream K's hand-over of unfinished sums from one block to a later one, through the workspace.
#pragma once

#include "estoc/isa/control.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/schedule.hpp"
#include "estoc/kernel/gemm/sums.hpp"

namespace estoc {

/// Each warp has a slot: its sums in register order, then a flag. The workspace needs no clearing,
/// because a raised flag is one 64-bit pattern, which its reader wipes.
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
  ESTOC_DEVICE StreamPartials(void* workspace, uint32_t warp)
      : own_(static_cast<char*>(workspace) +
             (blockIdx.x * needs.tile_warps + warp) * needs.partial_bytes) {}

  /// Hands on the sums of a tile that a later block finishes, or else makes them whole.
  ESTOC_DEVICE bool complete(const Work& work, uint32_t steps, Sums& sums) const {
    if (work.end_step != int(steps)) return publish(sums), false;
    collect(sums, work.part);
    return true;
  }

 private:
  ESTOC_DEVICE void publish(const Sums& sums) const {
    ESTOC_UNROLL
    for (int run = 0; run < runs; ++run) at(own_, run) = sums.template vector<length>(run * length);
    __syncwarp();
    if (isa::lane() == 0) isa::store_release(flag(own_), raised);
  }

  /// Adds the sums of the same warp and rank in the `count` clusters before this one.
  ESTOC_DEVICE void collect(Sums& sums, int count) const {
    char* slot = own_;
    ESTOC_NO_UNROLL
    for (; count > 0; --count) {
      slot -= config.cluster.m * config.cluster.n * needs.tile_warps * needs.partial_bytes;
      while (isa::load_acquire(flag(slot)) != raised) {
      }
      ESTOC_UNROLL
      for (int run = 0; run < runs; ++run) {
        sums.set(run * length,
                 add_parts<config>(sums.template vector<length>(run * length), at(slot, run)));
      }
      __syncwarp();
      if (isa::lane() == 0) *flag(slot) = 0;
    }
  }

  ESTOC_DEVICE static Run& at(char* slot, int run) {
    return reinterpret_cast<Run*>(slot)[run * 32 + isa::lane()];
  }

  ESTOC_DEVICE static uint64_t* flag(char* slot) {
    return reinterpret_cast<uint64_t*>(slot + runs * 32 * sizeof(Run));
  }

  char* own_;
};

}  // namespace estoc
