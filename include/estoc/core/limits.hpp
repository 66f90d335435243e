// The fields and the range of each number format, as values.
#pragma once

#include "estoc/core/data_type.hpp"

namespace estoc {

ESTOC_HOST_DEVICE constexpr bool is_integer(DataType type) {
  using D = DataType;
  return type == D::i8 || type == D::u8 || type == D::i4 || type == D::u4 || type == D::i32 ||
         type == D::i64;
}

/// Each number here is exact, but for the largest int64. Those of a complex format describe one
/// part.
struct Limits {
  int exponent_bits = 0;  ///< Zero for an integer.
  int fraction_bits = 0;
  bool has_infinity = false;
  bool has_nan = false;
  double largest = 0;  ///< The greatest finite number.
  double lowest = 0;   ///< The least finite number.
  double smallest_normal = 1;
  double smallest = 1;  ///< The least positive number.
  double epsilon = 1;   ///< The step from 1 to the next number.

  ESTOC_HOST_DEVICE constexpr int bias() const { return (1 << exponent_bits) / 2 - 1; }
};

namespace detail {

ESTOC_HOST_DEVICE constexpr Limits floating_limits(int exponent_bits, int fraction_bits,
                                                   double largest, double smallest_normal,
                                                   bool has_infinity = true, bool has_nan = true) {
  const double epsilon = 1.0 / double(uint64_t{1} << fraction_bits);
  return {exponent_bits, fraction_bits, has_infinity,    has_nan,
          largest,       -largest,      smallest_normal, smallest_normal * epsilon,
          epsilon};
}

}  // namespace detail

ESTOC_HOST_DEVICE constexpr Limits limits_of(DataType type) {
  using D = DataType;
  using detail::floating_limits;
  if (is_integer(type)) {
    const double count = 2 * double(uint64_t{1} << (bits_of(type) - 1));
    const double lowest = type == D::u8 || type == D::u4 ? 0 : -count / 2;
    return {.largest = lowest + count - 1, .lowest = lowest};
  }
  if (type == D::f16) return floating_limits(5, 10, 65504, 0x1p-14);
  if (type == D::bf16) return floating_limits(8, 7, 0x1.fep127, 0x1p-126);
  if (type == D::tf32) return floating_limits(8, 10, 0x1.ffcp127, 0x1p-126);
  if (type == D::e4m3) return floating_limits(4, 3, 448, 0x1p-6, false);
  if (type == D::e5m2) return floating_limits(5, 2, 57344, 0x1p-14);
  if (type == D::e2m1) return floating_limits(2, 1, 6, 1, false, false);
  if (type == D::f32 || type == D::c64) return floating_limits(8, 23, 0x1.fffffep127, 0x1p-126);
  return floating_limits(11, 52, 0x1.fffffffffffffp1023, 0x1p-1022);
}

}  // namespace estoc
