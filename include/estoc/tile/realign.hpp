// Moves 16 bytes to or from an address that is not a multiple of 16, by way of aligned accesses.
#pragma once

#include "estoc/core/vector.hpp"

namespace estoc {

using Words = Vector<uint32_t, 4>;

/// How many bytes an address lies past a multiple of 16.
ESTOC_DEVICE uint32_t past_16(const void* address) {
  return reinterpret_cast<uint64_t>(address) % 16;
}

/// The 16 bytes that start fewer than 16 `bytes` into `low` and go on into `high`.
ESTOC_DEVICE Words shifted(Words low, Words high, uint32_t bytes) {
  uint32_t words[8] = {low[0], low[1], low[2], low[3], high[0], high[1], high[2], high[3]};
  ESTOC_UNROLL
  for (int index = 0; index < 6; ++index)
    words[index] = bytes & 8 ? words[index + 2] : words[index];
  ESTOC_UNROLL
  for (int index = 0; index < 5; ++index)
    words[index] = bytes & 4 ? words[index + 1] : words[index];
  ESTOC_UNROLL
  for (int index = 0; index < 4; ++index) {
    low[index] = __funnelshift_r(words[index], words[index + 1], bytes * 8);
  }
  return low;
}

}  // namespace estoc
