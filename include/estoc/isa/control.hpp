// A thread's place in its warp and cluster, its registers, and the order of dependent kernels.
// Before Hopper, a block is its own cluster and kernels never overlap.
#pragma once

#include "estoc/core/architecture.hpp"

namespace estoc::isa {

ESTOC_DEVICE uint32_t lane() { return threadIdx.x % 32; }

/// That lane's value. The whole warp calls it. The compiler then knows that the value is uniform,
/// so it can use uniform registers.
template <class T>
ESTOC_DEVICE T from_lane(T value, uint32_t lane = 0) {
  return __shfl_sync(~0U, value, lane);
}

ESTOC_DEVICE uint32_t warp() { return from_lane(threadIdx.x / 32); }

/// The value of the lane whose number differs from this one's in `bits`. The whole warp calls it.
template <class T>
ESTOC_DEVICE T exchange(T value, int bits) {
  uint32_t words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof(T));
  ESTOC_UNROLL
  for (uint32_t& word : words) word = __shfl_xor_sync(~0U, word, bits);
  memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}

/// Whether it holds in any lane. The whole warp calls it.
ESTOC_DEVICE bool any_lane(bool holds) { return __any_sync(~0U, holds) != 0; }

/// True in one lane of the warp, the same each time.
ESTOC_DEVICE bool elect() {
  uint32_t chosen = lane() == 0;
  if constexpr (compiled_architecture >= hopper) {
    asm volatile("{\n.reg .pred p;\nelect.sync _|p, 0xffffffff;\nselp.b32 %0, 1, 0, p;\n}"
                 : "=r"(chosen));
  }
  return chosen != 0;
}

ESTOC_DEVICE uint32_t cluster_index() {
  uint32_t index = blockIdx.x;
  if constexpr (compiled_architecture >= hopper) asm("mov.u32 %0, %%clusterid.x;" : "=r"(index));
  return index;
}

ESTOC_DEVICE uint32_t rank_in_cluster() {
  uint32_t rank = 0;
  if constexpr (compiled_architecture >= hopper) asm("mov.u32 %0, %%cluster_ctarank;" : "=r"(rank));
  return rank;
}

template <int Count>
ESTOC_DEVICE void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(Count));
}

template <int Count>
ESTOC_DEVICE void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(Count));
}

/// Waits until the stream's previous kernel has finished. Only prefetches may come before it.
ESTOC_DEVICE void wait_for_previous_kernel() {
  if constexpr (compiled_architecture >= hopper) asm volatile("griddepcontrol.wait;" ::: "memory");
}

/// The stream's next kernel may start once every block has said so.
ESTOC_DEVICE void allow_next_kernel() {
  if constexpr (compiled_architecture >= hopper) asm volatile("griddepcontrol.launch_dependents;");
}

}  // namespace estoc::isa
