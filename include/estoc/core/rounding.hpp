// How one number is rounded to a format, where no single instruction does it.
#pragma once

#ifndef __CUDACC_RTC__
#include <cmath>
#endif

#include "estoc/core/limits.hpp"

namespace estoc {

enum class Rounding : unsigned char { nearest_even, nearest_away, toward_zero, down, up };

/// What becomes of an infinity, and of a number that rounds to more than the format holds.
enum class Overflow : unsigned char {
  usual,     ///< `saturate` for integers, fp8 and fp4, and `infinity` for the rest.
  saturate,  ///< The largest finite number of that sign.
  infinity,  ///< As in IEEE 754. e4m3, which has no infinity, gives NaN.
};

namespace detail {

/// Whether a directed rounding raises the magnitude of a number with that sign.
ESTOC_HOST_DEVICE constexpr bool rounds_outward(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::down : Rounding::up);
}

/// Keeps NaN.
template <class Real>
ESTOC_HOST_DEVICE Real within(Real value, Real largest) {
  value = value >= largest ? largest : value;
  return value <= -largest ? -largest : value;
}

/// The bits of the `float` next toward zero, and whether that changed the number.
struct Truncated {
  uint32_t bits;
  bool inexact;
};

ESTOC_HOST_DEVICE Truncated truncated(double value) {
  const auto nearest = float(value);
  const double size = ::fabs(value);
  const double rounded_size = ::fabs(double(nearest));
  return {bits_as<uint32_t>(nearest) - (rounded_size > size),
          rounded_size > size || rounded_size < size};
}

template <Rounding R>
ESTOC_HOST_DEVICE float round_to_float(double value) {
  if constexpr (R == Rounding::nearest_even) {
    return float(value);
  } else {
    const auto [bits, inexact] = truncated(value);
    if constexpr (R == Rounding::nearest_away) {
      const auto outer = bits_as<float>(bits + inexact);
      return value - bits_as<float>(bits) == outer - value ? outer : float(value);
    } else {
      return bits_as<float>(bits + (inexact && rounds_outward(R, value < 0)));
    }
  }
}

// `sticky_float` drops low bits, and sets the last that it keeps if any of them was set. A narrower
// format then rounds the result exactly as it would the number itself.

ESTOC_HOST_DEVICE float sticky_float(float value) { return value; }

ESTOC_HOST_DEVICE float sticky_float(double value) {
  const auto [bits, inexact] = truncated(value);
  return bits_as<float>(bits | uint32_t{inexact});
}

ESTOC_HOST_DEVICE float sticky_float(int value) {
  const bool exact = value >= -(1 << 24) && value <= 1 << 24;
  return float(exact ? value : (value | ((value & 255) + 255)) & ~255);
}

/// The sign, exponent and fraction of `value` in a floating format narrower than `float`.
template <DataType Type, Rounding R, bool Saturate>
ESTOC_HOST_DEVICE uint32_t encode(float value) {
  constexpr Limits format = limits_of(Type);
  constexpr int fraction = format.fraction_bits;
  constexpr uint32_t sign = 1U << (format.exponent_bits + fraction);
  constexpr uint32_t largest = sign - 1 - (format.has_infinity ? 1 << fraction : format.has_nan);
  constexpr uint32_t infinite = 0x7f800000;

  const bool negative = bits_as<int>(value) < 0;
  const uint32_t size = bits_as<uint32_t>(value) & 0x7fffffff;
  // With its exponent rebased, a number rounds as an integer does, and carries into the exponent.
  // One that is subnormal in the format keeps only its significand, and loses more bits.
  constexpr int first_normal = 128 - format.bias();
  const int exponent =
      first_normal == 1 ? 1 : lesser(greater(int(size >> 23), 1), int{first_normal});
  const uint32_t rebased = size - ((exponent - 1) << 23);
  const int shift = lesser(23 - fraction + first_normal - exponent, 25);
  const uint32_t half = 1U << (shift - 1);

  constexpr bool nearest = R == Rounding::nearest_even || R == Rounding::nearest_away;
  const bool outward = rounds_outward(R, negative);
  const uint32_t odd = R == Rounding::nearest_away ? 1 : rebased >> shift & 1;
  const uint32_t carry = nearest ? half - 1 + odd : outward ? 2 * half - 1 : 0;
  if (format.exponent_bits == 8 && !Saturate) {
    // With the range of a `float`, the carry alone overflows as it should.
    return value != value ? sign - 1 : (bits_as<uint32_t>(value) + carry) >> shift;
  }
  // The pattern after the largest number is infinity, or NaN in a format that has only that.
  const bool overflows = !Saturate && (nearest || outward || size == infinite);
  const uint32_t code = lesser((rebased + carry) >> shift, largest + overflows);
  return size > infinite ? sign - 1 : negative ? code | sign : code;
}

/// For a number in the range of `int`.
template <Rounding R, class Real>
ESTOC_HOST_DEVICE int round_to_int(Real value) {
  if constexpr (R == Rounding::nearest_even) {
#ifdef __CUDA_ARCH__
    return is_same<Real, float> ? __float2int_rn(float(value)) : __double2int_rn(value);
#else
    return int(::rint(value));
#endif
  } else {
    return int(R == Rounding::nearest_away ? ::round(value)
               : R == Rounding::down       ? ::floor(value)
               : R == Rounding::up         ? ::ceil(value)
                                           : value);
  }
}

/// Clamps and rounds an `int`, a `float` or a `double` to an integer format. NaN gives 0.
template <DataType Type, Rounding R, class Wide>
ESTOC_HOST_DEVICE int to_integer(Wide value) {
  static_assert(Type != DataType::i64, "int64 is only for indices, and has no conversions.");
  constexpr auto lowest = Wide(limits_of(Type).lowest);
  constexpr auto largest = int(limits_of(Type).largest);
  if constexpr (is_same<Wide, int>) {
    return lesser(greater(value, lowest), int{largest});
  } else {
    // Out of range, CUDA's casts are as undefined as those of C++. No float is the largest int.
    constexpr bool reachable = Type != DataType::i32 || is_same<Wide, double>;
    constexpr Wide top = reachable ? Wide(largest) : Wide(0x1.fffffep30);
    const Wide number = lowest == 0 || value == value ? value : 0;
    const int whole = round_to_int<R>(lesser(top, greater(lowest, number)));
    return !reachable && value > top ? largest : whole;
  }
}

}  // namespace detail
}  // namespace estoc
