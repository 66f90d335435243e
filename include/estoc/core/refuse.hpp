// How a constexpr function says no: at compile time, on the host and on the device.
#pragma once

#include "estoc/core/base.hpp"

#ifndef __CUDA_ARCH__
#include "estoc/core/error.hpp"
#endif

// For functions that would take minutes to compile if each caller had its own copy.
#if defined(__CUDA_ARCH__)
#define ESTOC_HOST_DEVICE_CALL __host__ __device__ __noinline__
#elif defined(__CUDACC__)
#define ESTOC_HOST_DEVICE_CALL __host__ __device__ inline
#else
#define ESTOC_HOST_DEVICE_CALL inline
#endif

namespace estoc {

/// Throws `Error` on the host, and traps on the device. It is not constexpr, so at compile time it
/// fails the build, and the compiler quotes the call. Keep each call on one line for that reason.
/// `character` is a place in the caller's text, counted from 1.
[[noreturn]] ESTOC_HOST_DEVICE void refuse_with([[maybe_unused]] const char* sentence,
                                                [[maybe_unused]] int64_t character = 0) {
#ifdef __CUDA_ARCH__
  __trap();
  __builtin_unreachable();
#else
  if (character == 0) throw Error(sentence);
  throw_error("At character %ld: %s", character, sentence);
#endif
}

inline constexpr int64_t max_int64 = 0x7fff'ffff'ffff'ffff;

/// The operands and results of these two lie within `max_int64` of zero, so each can be negated.
ESTOC_HOST_DEVICE constexpr int64_t checked_sum(int64_t a, int64_t b) {
  if (b < 0 ? a < -max_int64 - b : a > max_int64 - b) {
    refuse_with("A size or an offset does not fit in 64 bits.");
  }
  return a + b;
}

ESTOC_HOST_DEVICE constexpr bool product_fits(int64_t a, int64_t b) {
  const uint64_t left = a < 0 ? 0 - uint64_t(a) : a;
  const uint64_t right = b < 0 ? 0 - uint64_t(b) : b;
  return (left | right) >> 31 == 0 || right == 0 || left <= max_int64 / right;
}

ESTOC_HOST_DEVICE constexpr int64_t checked_product(int64_t a, int64_t b) {
  if (!product_fits(a, b)) refuse_with("A size or an offset does not fit in 64 bits.");
  return a * b;
}

}  // namespace estoc
