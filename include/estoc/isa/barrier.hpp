// Barriers in shared memory and across a cluster, and fences. Addresses are in shared memory.
#pragma once

#include "estoc/core/base.hpp"

namespace estoc::isa {

ESTOC_DEVICE void barrier_init(uint32_t barrier, uint32_t arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals) : "memory");
}

/// Publishes this thread's `barrier_init`s to the cluster's next `cluster_sync`.
ESTOC_DEVICE void fence_barrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

ESTOC_DEVICE void barrier_arrive(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// Arrives at a barrier whose address came from `in_block`.
ESTOC_DEVICE void barrier_arrive_remote(uint32_t barrier) {
  asm volatile("mbarrier.arrive.shared::cluster.b64 _, [%0];" ::"r"(barrier) : "memory");
}

/// Either of those, if `wanted`. It makes no branch.
template <bool Remote>
ESTOC_DEVICE void barrier_arrive_if(bool wanted, uint32_t barrier) {
#define ESTOC_ARRIVE(scope)                                                                 \
  asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %1, 0;\n@p mbarrier.arrive.shared::" scope \
               ".b64 _, [%0];\n}" ::"r"(barrier),                                           \
               "r"(int{wanted})                                                             \
               : "memory")
  if constexpr (Remote) {
    ESTOC_ARRIVE("cluster");
  } else {
    ESTOC_ARRIVE("cta");
  }
#undef ESTOC_ARRIVE
}

/// Arrives, and holds the phase open until `bytes` more have landed.
ESTOC_DEVICE void barrier_arrive_expecting(uint32_t barrier, uint32_t bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
               : "memory");
}

/// Waits for the end of the phase with that parity. On a new barrier, parity 1 has ended.
ESTOC_DEVICE void barrier_wait(uint32_t barrier, uint32_t parity) {
  asm volatile(
      "{\n.reg .pred done;\nagain:\n"
      "mbarrier.try_wait.parity.shared::cta.b64 done, [%0], %1;\n"
      "@!done bra again;\n}" ::"r"(barrier),
      "r"(parity)
      : "memory");
}

/// Waits for `threads` of the block, in whole warps. `number` is 1 to 15; `__syncthreads` has 0.
ESTOC_DEVICE void sync_threads(uint32_t number, uint32_t threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(number), "r"(threads) : "memory");
}

/// Waits for every thread of the cluster. It publishes only what a fence before it has released.
ESTOC_DEVICE void cluster_sync() {
  asm volatile("barrier.cluster.arrive.relaxed.aligned;\nbarrier.cluster.wait.aligned;" ::
                   : "memory");
}

/// Orders this thread's writes to shared memory before later reads by TMA or wgmma.
ESTOC_DEVICE void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

}  // namespace estoc::isa
