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
  using Patch = Vector<float, 4>;
  static constexpr GemmResources needs{config};
  static constexpr uint64_t raised = 0xffa5c3e17fb96d2bUL;  // Two signalling NaNs: never a sum.

 public:
  ESTOC_DEVICE StreamPartials(void* workspace, uint32_t warp)
      : own_(static_cast<char*>(workspace) +
             (blockIdx.x * needs.tile_warps + warp) * needs.partial_bytes) {}

  ESTOC_DEVICE void publish(const Sums& sums) const {
    ESTOC_UNROLL
    for (int patch = 0; patch < Sums::patches; ++patch) at(own_, patch) = sums.patch(patch);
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
      for (int patch = 0; patch < Sums::patches; ++patch)
        sums.set(4 * patch, add_parts<config>(sums.patch(patch), at(slot, patch)));
      __syncwarp();
      if (isa::lane() == 0) *flag(slot) = 0;
    }
  }

 private:
  ESTOC_DEVICE static Patch& at(char* slot, int patch) {
    return reinterpret_cast<Patch*>(slot)[patch * 32 + isa::lane()];
  }

  ESTOC_DEVICE static uint64_t* flag(char* slot) {
    return reinterpret_cast<uint64_t*>(slot + Sums::patches * 32 * sizeof(Patch));
  }

  char* own_;
};

}  // namespace estoc
