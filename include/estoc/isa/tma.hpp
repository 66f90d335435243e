// The copy engine (TMA), which moves a box of a tensor between global and shared memory.
// Coordinates start with the contiguous axis.
#pragma once

#include "estoc/core/coord.hpp"
#include "estoc/core/tensor_map.hpp"

namespace estoc::isa {

ESTOC_DEVICE void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map));
}

/// Brings a box into L2.
ESTOC_DEVICE void tma_prefetch(const TensorMap& map, Coord<4, int> at, uint64_t policy) {
  asm volatile(
      "cp.async.bulk.prefetch.tensor.4d.L2.global.L2::cache_hint [%0, {%1, %2, %3, %4}], %5;" ::"l"(
          &map),
      "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "l"(policy));
}

/// Starts a load that counts its bytes on `barrier`.
ESTOC_DEVICE void tma_load(uint32_t to, const TensorMap& map, Coord<4, int> at, uint32_t barrier,
                           uint64_t policy) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1, {%2, %3, %4, %5}], [%6], %7;" ::"r"(to),
      "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(barrier), "l"(policy)
      : "memory");
}

/// The same load, into the same place of each block whose rank's bit is set in `blocks`.
ESTOC_DEVICE void tma_multicast(uint32_t to, const TensorMap& map, Coord<4, int> at,
                                uint32_t barrier, uint16_t blocks, uint64_t policy) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster.L2::cache_hint [%0], [%1, {%2, %3, %4, %5}], [%6], %7, %8;" ::"r"(to),
      "l"(&map), "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(barrier), "h"(blocks),
      "l"(policy)
      : "memory");
}

/// A load through an im2col map: some channels of each of a run of windows, at one `tap`. `corner`
/// is the first window's image and position. Of three spatial axes, it takes the last `Axes`.
template <int Axes, bool Multicast>
ESTOC_DEVICE void tma_load_windows(uint32_t to, const TensorMap& map, int channel,
                                   Coord<4, int> corner, Coord<4, int> tap, uint32_t barrier,
                                   uint16_t blocks, uint64_t policy) {
#define ESTOC_WINDOWS(rank, form, positions, taps, mask)                                         \
  asm volatile("cp.async.bulk.tensor." rank                                                      \
               ".shared::cluster.global.im2col"                                                  \
               ".mbarrier::complete_tx::bytes" form ".L2::cache_hint [%0], [%1, {%2, " positions \
               ", %6}], [%7], {" taps "}" mask ", %12;" ::"r"(to),                               \
               "l"(&map), "r"(channel), "r"(corner[3]), "r"(corner[2]), "r"(corner[1]),          \
               "r"(corner[0]), "r"(barrier), "h"(uint16_t(tap[3])), "h"(uint16_t(tap[2])),       \
               "h"(uint16_t(tap[1])), "h"(blocks), "l"(policy)                                   \
               : "memory")
#define ESTOC_EACH_RANK(form, mask)                                             \
  if constexpr (Axes == 1) ESTOC_WINDOWS("3d", form, "%3", "%8", mask);         \
  if constexpr (Axes == 2) ESTOC_WINDOWS("4d", form, "%3, %4", "%8, %9", mask); \
  if constexpr (Axes == 3) ESTOC_WINDOWS("5d", form, "%3, %4, %5", "%8, %9, %10", mask)
  if constexpr (Multicast) {
    ESTOC_EACH_RANK(".multicast::cluster", ", %11");
  } else {
    ESTOC_EACH_RANK("", "");
  }
#undef ESTOC_EACH_RANK
#undef ESTOC_WINDOWS
}

/// These two move contiguous bytes. The addresses and the size are multiples of 16.
ESTOC_DEVICE void bulk_load(uint32_t to, const void* from, uint32_t bytes, uint32_t barrier,
                            uint64_t policy) {
  asm volatile(
      "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes.L2::cache_hint"
      " [%0], [%1], %2, [%3], %4;" ::"r"(to),
      "l"(from), "r"(bytes), "r"(barrier), "l"(policy)
      : "memory");
}

ESTOC_DEVICE void bulk_prefetch(const void* from, uint32_t bytes, uint64_t policy) {
  asm volatile("cp.async.bulk.prefetch.L2.global.L2::cache_hint [%0], %1, %2;" ::"l"(from),
               "r"(bytes), "l"(policy));
}

/// Starts a store, clipped to the tensor, as a group of its own.
ESTOC_DEVICE void tma_store(const TensorMap& map, Coord<4, int> at, uint32_t from) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%1, %2, %3, %4}], [%5];\n"
      "cp.async.bulk.commit_group;" ::"l"(&map),
      "r"(at[0]), "r"(at[1]), "r"(at[2]), "r"(at[3]), "r"(from)
      : "memory");
}

/// A group with no store in it.
ESTOC_DEVICE void tma_store_commit() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

/// Waits until at most `Pending` of this thread's stores still read shared memory.
template <int Pending>
ESTOC_DEVICE void tma_store_wait() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(Pending) : "memory");
}

}  // namespace estoc::isa
