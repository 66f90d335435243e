// Integer types, function annotations and small arithmetic, for host compilers, nvcc and NVRTC.
// Device headers include no standard header, because each would double NVRTC's compile time.
#pragma once

#if __cplusplus < 202002L
#error "Estoc needs C++20. Compile with -std=c++20."
#endif

#ifndef __CUDACC_RTC__
#include <cstdint>
#include <cstring>
#endif

#ifdef __CUDACC__
#define ESTOC_HOST_DEVICE __host__ __device__ __forceinline__
#define ESTOC_DEVICE __device__ __forceinline__
#else
#define ESTOC_HOST_DEVICE inline
#endif

#ifdef __CUDA_ARCH__
#define ESTOC_UNROLL _Pragma("unroll")
#define ESTOC_NO_UNROLL _Pragma("unroll 1")
#else
#define ESTOC_UNROLL
#define ESTOC_NO_UNROLL
#endif

namespace estoc {

#ifdef __CUDACC_RTC__
using int8_t = signed char;
using uint8_t = unsigned char;
using int16_t = short;
using uint16_t = unsigned short;
using int32_t = int;
using uint32_t = unsigned int;
using uint64_t = unsigned long;
using int64_t = long;
#else
using std::int16_t;
using std::int32_t;
using std::int64_t;
using std::int8_t;
using std::uint16_t;
using std::uint32_t;
using std::uint64_t;
using std::uint8_t;
#endif

template <class A, class B>
inline constexpr bool is_same = false;
template <class A>
inline constexpr bool is_same<A, A> = true;

template <bool First, class A, class B>
struct EitherOf {
  using type = A;
};
template <class A, class B>
struct EitherOf<false, A, B> {
  using type = B;
};
template <bool First, class A, class B>
using Either = typename EitherOf<First, A, B>::type;

/// The same bytes as another type.
template <class To, class From>
ESTOC_HOST_DEVICE To bits_as(const From& from) {
  static_assert(sizeof(To) == sizeof(From), "bits_as needs two types of the same size.");
  // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): memcpy loads bytes on a GPU.
  const From whole = from;
  To to;
  memcpy(static_cast<void*>(&to), static_cast<const void*>(&whole), sizeof(To));
  return to;
}

template <class T>
ESTOC_HOST_DEVICE constexpr T ceil_div(T value, T divisor) {
  return (value + divisor - 1) / divisor;
}

template <class T>
ESTOC_HOST_DEVICE constexpr T round_up(T value, T multiple) {
  return ceil_div(value, multiple) * multiple;
}

template <class T>
ESTOC_HOST_DEVICE constexpr T lesser(T a, T b) {
  return b < a ? b : a;
}

template <class T>
ESTOC_HOST_DEVICE constexpr T greater(T a, T b) {
  return a < b ? b : a;
}

}  // namespace estoc
