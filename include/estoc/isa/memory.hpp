// Loads and stores that C++ cannot spell: by shared address, across a cluster, or ordered.
#pragma once

#include "estoc/core/vector.hpp"

namespace estoc::isa {

ESTOC_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

/// The address of the block's dynamic shared memory, a multiple of 1024.
ESTOC_DEVICE uint32_t dynamic_shared() {
  extern __shared__ __align__(1024) char shared_memory[];
  return shared_address(shared_memory);
}

/// The object at a shared address of this block.
template <class T>
ESTOC_DEVICE T& shared_at(uint32_t address) {
  return *static_cast<T*>(__cvta_shared_to_generic(address));
}

/// The same place in the shared memory of the cluster's block `rank`.
ESTOC_DEVICE uint32_t in_block(uint32_t address, uint32_t rank) {
  uint32_t remote;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(remote) : "r"(address), "r"(rank));
  return remote;
}

/// Stores into another block, and counts the bytes on a barrier of that block.
ESTOC_DEVICE void store_remote(uint32_t address, Vector<float, 4> value, uint32_t barrier) {
  asm volatile(
      "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.v4.f32 "
      "[%0], {%1, %2, %3, %4}, [%5];" ::"r"(address),
      "f"(value[0]), "f"(value[1]), "f"(value[2]), "f"(value[3]), "r"(barrier)
      : "memory");
}

/// Loads from global memory, or gives zero bits. Unlike an `if`, it makes no branch, and a hundred
/// branches in an unrolled epilogue would double the time to compile it.
template <class T>
ESTOC_DEVICE T load_if(bool wanted, const T* address) {
#define ESTOC_LOAD_IF(bits, constraint)                                                      \
  asm volatile("{\n.reg .pred p;\nsetp.ne.b32 p, %2, 0;\n@p ld.global." bits " %0, [%1];\n}" \
               : constraint(value)                                                           \
               : "l"(address), "r"(int{wanted}))
  static_assert(sizeof(T) <= 8, "An epilogue loads numbers of up to 8 bytes.");
  Either<sizeof(T) <= 2, uint16_t, Either<sizeof(T) == 4, uint32_t, uint64_t>> value = 0;
  if constexpr (sizeof(T) == 1) ESTOC_LOAD_IF("u8", "+h");
  if constexpr (sizeof(T) == 2) ESTOC_LOAD_IF("b16", "+h");
  if constexpr (sizeof(T) == 4) ESTOC_LOAD_IF("b32", "+r");
  if constexpr (sizeof(T) == 8) ESTOC_LOAD_IF("b64", "+l");
#undef ESTOC_LOAD_IF
  return bits_as<T>(Either<sizeof(T) == 1, uint8_t, decltype(value)>(value));
}

ESTOC_DEVICE void store_release(uint64_t* address, uint64_t value) {
  asm volatile("st.release.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(value) : "memory");
}

ESTOC_DEVICE uint64_t load_acquire(const uint64_t* address) {
  uint64_t value;
  asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address) : "memory");
  return value;
}

/// Other blocks see all 64 bits at once, and nothing else is ordered.
ESTOC_DEVICE void store_relaxed(uint64_t* address, uint64_t value) {
  asm volatile("st.relaxed.gpu.global.u64 [%0], %1;" ::"l"(address), "l"(value));
}

ESTOC_DEVICE uint64_t load_relaxed(const uint64_t* address) {
  uint64_t value;
  asm volatile("ld.relaxed.gpu.global.u64 %0, [%1];" : "=l"(value) : "l"(address));
  return value;
}

ESTOC_DEVICE void prefetch_l2(const void* address) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

/// A cache policy for data that is read once, or for data that others will read too. The latter is
/// not `evict_normal`, which stops L2 from merging requests for a line and doubles its traffic.
ESTOC_DEVICE uint64_t l2_policy(bool read_once) {
  uint64_t once;
  uint64_t shared;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(once));
  asm("createpolicy.fractional.L2::evict_unchanged.b64 %0, 1.0;" : "=l"(shared));
  return read_once ? once : shared;
}

}  // namespace estoc::isa
