// Every number format: those of `numbers.hpp`, and tf32, fp8, fp4, 4-bit integers and complex.
#pragma once

#include <cuda_fp4.h>
#include <cuda_fp8.h>

#include "estoc/core/complex.hpp"
#include "estoc/core/numbers.hpp"

namespace estoc {

using e4m3 = __nv_fp8_e4m3;
using e5m2 = __nv_fp8_e5m2;
using e2m1 = __nv_fp4_e2m1;

/// A `float` whose last 13 bits count as zero, as they do in the tensor cores.
struct tf32 {
  uint32_t bits;

  tf32() = default;

  template <class From>
    requires is_number<From>
  ESTOC_HOST_DEVICE explicit tf32(From value);

  ESTOC_HOST_DEVICE operator float() const { return bits_as<float>(bits & ~0x1fffU); }
};

/// A 4-bit integer, in the low half of a byte when it is on its own.
template <bool Signed>
struct Nibble {
  uint8_t bits;

  Nibble() = default;

  template <class From>
    requires is_number<From>
  ESTOC_HOST_DEVICE explicit Nibble(From value) : Nibble(convert<Nibble>(value)) {}

  ESTOC_HOST_DEVICE constexpr operator int() const {
    return Signed ? int(uint32_t{bits} << 28) >> 28 : bits & 15;
  }
};

using i4 = Nibble<true>;
using u4 = Nibble<false>;

ESTOC_NAME_FORMAT(tf32, tf32);
ESTOC_NAME_FORMAT(e4m3, e4m3);
ESTOC_NAME_FORMAT(e5m2, e5m2);
ESTOC_NAME_FORMAT(e2m1, e2m1);
ESTOC_NAME_FORMAT(i4, i4);
ESTOC_NAME_FORMAT(u4, u4);

template <class From>
  requires is_number<From>
ESTOC_HOST_DEVICE tf32::tf32(From value) : tf32(convert<tf32>(value)) {}

// Without these instructions CUDA's functions go through double, and `encode` is half as long.
namespace detail {

#if __CUDA_ARCH__ >= 890
template <class T>
concept Fp8 = is_same<T, e4m3> || is_same<T, e5m2>;

template <class T>
inline constexpr __nv_fp8_interpretation_t fp8_kind = is_same<T, e4m3> ? __NV_E4M3 : __NV_E5M2;

template <Fp8 To>
struct PairInstruction<To, float> {
  ESTOC_DEVICE static Vector<To, 2> run(Vector<float, 2> from) {
    return bits_as<Vector<To, 2>>(
        __nv_cvt_float2_to_fp8x2({from[0], from[1]}, __NV_SATFINITE, fp8_kind<To>));
  }
};

template <Fp8 To>
struct PairInstruction<To, f16> {
  ESTOC_DEVICE static Vector<To, 2> run(Vector<f16, 2> from) {
    return bits_as<Vector<To, 2>>(
        __nv_cvt_halfraw2_to_fp8x2(bits_as<__half2_raw>(from), __NV_SATFINITE, fp8_kind<To>));
  }
};

template <Fp8 From>
struct PairInstruction<f16, From> {
  ESTOC_DEVICE static Vector<f16, 2> run(Vector<From, 2> from) {
    return bits_as<Vector<f16, 2>>(
        __nv_cvt_fp8x2_to_halfraw2(bits_as<uint16_t>(from), fp8_kind<From>));
  }
};
#endif

// Targets such as sm_100a and sm_120f have these, and plain sm_100 and sm_120 do not.
#if __CUDA_ARCH_FAMILY_SPECIFIC__ >= 1000
template <>
struct PairInstruction<e2m1, float> {
  ESTOC_DEVICE static Vector<e2m1, 2> run(Vector<float, 2> from) {
    return bits_as<Vector<e2m1, 2>>(
        __nv_cvt_float2_to_fp4x2({from[0], from[1]}, __NV_E2M1, cudaRoundNearest));
  }
};

template <>
struct PairInstruction<f16, e2m1> {
  ESTOC_DEVICE static Vector<f16, 2> run(Vector<e2m1, 2> from) {
    return bits_as<Vector<f16, 2>>(__nv_cvt_fp4x2_to_halfraw2(bits_as<uint8_t>(from), __NV_E2M1));
  }
};
#endif

}  // namespace detail
}  // namespace estoc
