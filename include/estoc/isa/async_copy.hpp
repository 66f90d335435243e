// A thread's asynchronous copies from global to shared memory (`cp.async`).
#pragma once

#include "estoc/core/architecture.hpp"

namespace estoc::isa {

/// Only a copy of 16 bytes can pass L1 by.
template <int Bytes>
inline constexpr char copy_form[] = "ca.shared.global";
template <>
inline constexpr char copy_form<16>[] = "cg.shared.global.L2::128B";

/// If `wanted`, starts to fill 4, 8 or 16 bytes at a shared address: the first `available` from
/// `from`, and the rest with zeros. Both addresses are multiples of `Bytes`. It makes no branch,
/// and is one instruction if `available` is plainly either all or none.
template <int Bytes>
ESTOC_DEVICE void copy_async(uint32_t to, const void* from, uint32_t available = Bytes,
                             bool wanted = true) {
  require_ampere();
  asm volatile(
      "{\n.reg .pred p;\nsetp.ne.b32 p, %3, 0;\n@p cp.async.%4 [%0], [%1], %5, %2;\n}" ::"r"(to),
      "l"(from), "r"(available), "r"(int{wanted}), "C"(copy_form<Bytes>), "n"(Bytes)
      : "memory");
}

/// Makes a group of the copies that this thread has started since the last one.
ESTOC_DEVICE void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

/// Arrives at a barrier once this thread's copies so far have landed. It is one of those counted.
ESTOC_DEVICE void barrier_arrive_after_copies(uint32_t barrier) {
  asm volatile("cp.async.mbarrier.arrive.noinc.shared::cta.b64 [%0];" ::"r"(barrier) : "memory");
}

/// Waits until at most `Pending` of this thread's groups are unfinished.
template <int Pending>
ESTOC_DEVICE void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(Pending) : "memory");
}

}  // namespace estoc::isa
