// What differs between GPUs. An architecture is ten times the compute capability: 86, 90, 120.
#pragma once

#include "estoc/core/base.hpp"

namespace estoc {

inline constexpr int oldest_architecture = 80;

/// The one architecture that has wgmma.
inline constexpr int hopper = 90;

/// What device code is being compiled for, or zero in host code.
#ifdef __CUDA_ARCH__
inline constexpr int compiled_architecture = __CUDA_ARCH__ / 10;
#else
inline constexpr int compiled_architecture = 0;
#endif

/// Fails the build, in plain words, where an instruction that needs Ampere is used without it.
template <int Architecture = compiled_architecture>
ESTOC_HOST_DEVICE constexpr void require_ampere() {
  static_assert(Architecture == 0 || Architecture >= oldest_architecture,
                "Compile for compute capability 8.0 or later, as with -arch=sm_80.");
}

inline constexpr int sm_registers = 65536;

/// The driver keeps so much of a multiprocessor's shared memory for each block on it.
inline constexpr int reserved_shared_bytes = 1024;

/// A multiprocessor's shared memory. An architecture that is not known gets the least of any.
ESTOC_HOST_DEVICE constexpr int sm_shared_bytes(int architecture) {
  if (architecture == 80 || architecture == 87) return 164 * 1024;
  return architecture >= 90 && architecture < 120 ? 228 * 1024 : 100 * 1024;
}

}  // namespace estoc
