// The 16-bit formats, and conversion between any two formats. `formats.hpp` adds the other types.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "estoc/core/rounding.hpp"
#include "estoc/core/vector.hpp"

namespace estoc {

using f16 = __half;
using bf16 = __nv_bfloat16;

ESTOC_NAME_FORMAT(f16, f16);
ESTOC_NAME_FORMAT(bf16, bf16);

namespace detail {

/// The same number as an `int`, a `float` or a `double`.
template <class T>
ESTOC_HOST_DEVICE auto widened(T value) {
  constexpr DataType type = data_type_of<T>;
  static_assert(type != DataType::i64, "int64 is only for indices, and has no conversions.");
  if constexpr (is_integer(type)) {
    return int(value);
  } else if constexpr (bits_of(type) <= 8) {
    // The fields go where float16 has them, and a power of two makes up for the other bias.
    constexpr Limits format = limits_of(type);
    constexpr uint32_t sign = 1U << (bits_of(type) - 1);
    const uint32_t code = bits_as<uint8_t>(value);
    const uint32_t size = code & (sign - 1);
    const uint32_t half = format.has_nan && size == sign - 1
                              ? 0x7fff
                              : size << (10 - format.fraction_bits) | (code & sign)
                                                                          << (16 - bits_of(type));
    return float(bits_as<f16>(uint16_t(half))) * float(1 << (15 - format.bias()));
  } else {
    return Either<type == DataType::f64, double, float>(value);
  }
}

/// The number as a `float` that any narrower format rounds as it would the number.
template <class T>
ESTOC_HOST_DEVICE float narrowable(T value) {
  if constexpr (bits_in<T> < 32) {
    return float(widened(value));
  } else {
    return sticky_float(widened(value));
  }
}

template <class To, Rounding R, bool Saturate>
ESTOC_HOST_DEVICE To narrowed(float value) {
  constexpr DataType type = data_type_of<To>;
#ifdef __CUDA_ARCH__
  if constexpr (bits_of(type) == 16 && R != Rounding::nearest_away) {
    constexpr auto largest = float(limits_of(type).largest);
    if (Saturate) value = within(value, largest);
    if constexpr (type == DataType::f16) {
      return R == Rounding::nearest_even  ? __float2half_rn(value)
             : R == Rounding::toward_zero ? __float2half_rz(value)
             : R == Rounding::down        ? __float2half_rd(value)
                                          : __float2half_ru(value);
    } else {
      return R == Rounding::nearest_even  ? __float2bfloat16_rn(value)
             : R == Rounding::toward_zero ? __float2bfloat16_rz(value)
             : R == Rounding::down        ? __float2bfloat16_rd(value)
                                          : __float2bfloat16_ru(value);
    }
  } else
#endif
  {
    using Bits = Either<sizeof(To) == 4, uint32_t, Either<sizeof(To) == 2, uint16_t, uint8_t>>;
    return bits_as<To>(Bits(encode<type, R, Saturate>(value) << (sizeof(To) == 4 ? 13 : 0)));
  }
}

template <class To, Rounding R, bool Saturate, class From>
ESTOC_HOST_DEVICE To convert_one(From from) {
  constexpr DataType type = data_type_of<To>;
  if constexpr (is_complex(type)) {
    using Part = decltype(To::real);
    if constexpr (is_complex(data_type_of<From>)) {
      return {convert_one<Part, R, Saturate>(from.real), convert_one<Part, R, Saturate>(from.imag)};
    } else {
      return {convert_one<Part, R, Saturate>(from), 0};
    }
  } else if constexpr (is_integer(type)) {
    const int whole = to_integer<type, R>(widened(from));
    if constexpr (bits_of(type) == 4) {
      return bits_as<To>(uint8_t(whole & 15));
    } else {
      return To(whole);
    }
  } else if constexpr (type == DataType::f32 || type == DataType::f64) {
    constexpr auto largest = To(limits_of(type).largest);
    constexpr bool rounds = type == DataType::f32 && R != Rounding::nearest_even &&
                            (is_same<From, double> || is_same<From, int>);
    const To value = rounds ? To(round_to_float<R>(widened(from))) : To(widened(from));
    return Saturate ? within(value, largest) : value;
  } else {
    return narrowed<To, R, Saturate>(narrowable(from));
  }
}

/// A specialisation, on the GPUs that have one, is the instruction that converts two lanes to
/// nearest, ties to even, with the usual overflow.
template <class To, class From>
struct PairInstruction {};

template <class To, class From>
inline constexpr bool has_pair_instruction = requires { PairInstruction<To, From>::run; };

#ifdef __CUDA_ARCH__
template <>
struct PairInstruction<f16, float> {
  ESTOC_DEVICE static Vector<f16, 2> run(Vector<float, 2> from) {
    const __half2 pair = __floats2half2_rn(from[0], from[1]);
    return {pair.x, pair.y};
  }
};

template <>
struct PairInstruction<bf16, float> {
  ESTOC_DEVICE static Vector<bf16, 2> run(Vector<float, 2> from) {
    const __nv_bfloat162 pair = __floats2bfloat162_rn(from[0], from[1]);
    return {pair.x, pair.y};
  }
};
#endif

template <class To, Rounding R, bool Saturate, class From>
ESTOC_HOST_DEVICE Vector<To, 2> convert_pair(const Vector<From, 2>& from) {
  constexpr bool usual = R == Rounding::nearest_even && Saturate == (bits_in<To> <= 8);
  if constexpr (usual && has_pair_instruction<To, From>) {
    return PairInstruction<To, From>::run(from);
  } else if constexpr (bits_in<From> <= 8 && has_pair_instruction<f16, From>) {
    return convert_pair<To, R, Saturate>(PairInstruction<f16, From>::run(from));
  } else if constexpr (usual && has_pair_instruction<To, float>) {
    return PairInstruction<To, float>::run({narrowable(from[0]), narrowable(from[1])});
  } else {
    return {convert_one<To, R, Saturate>(from[0]), convert_one<To, R, Saturate>(from[1])};
  }
}

}  // namespace detail

/// Converts a number, or each lane of a `Vector`, with one rounding. The host and every GPU give
/// the same bits, except for those of a NaN. NaN stays NaN; it gives 6 in e2m1 and 0 in an integer.
template <class To, Rounding R = Rounding::nearest_even, Overflow O = Overflow::usual, class V>
ESTOC_HOST_DEVICE WithElement<V, To> convert(V from) {
  using From = ElementOf<V>;
  if constexpr (is_same<To, From> && O == Overflow::usual) {
    return from;
  } else if constexpr (!is_number<To> || !is_number<From>) {
    static_assert(is_number<To> && is_number<From>,
                  "convert takes the element types that DataType names, as in convert<f16>(x).");
  } else {
    constexpr DataType type = data_type_of<To>;
    static_assert(is_complex(type) || !is_complex(data_type_of<From>),
                  "A complex number cannot become a real one; take its real part or its abs.");
    static_assert(O != Overflow::infinity || limits_of(type).has_nan,
                  "Integers and e2m1 have neither infinity nor NaN, so they can only saturate.");
    constexpr bool saturate =
        O == Overflow::saturate || (O == Overflow::usual && bits_of(type) <= 8);
    constexpr int lanes = lanes_in<V>;
    if constexpr (lanes == 2) {
      return detail::convert_pair<To, R, saturate>(from);
    } else if constexpr (lanes % 2 == 0) {
      const auto pairs = bits_as<Vector<Vector<From, 2>, lanes / 2>>(from);
      return bits_as<Vector<To, lanes>>(lanewise(
          [=](Vector<From, 2> pair) { return detail::convert_pair<To, R, saturate>(pair); },
          pairs));
    } else {
      return lanewise(
          [=](From lane) -> To {
            const auto pair = detail::convert_pair<To, R, saturate>(Vector<From, 2>{lane, lane});
            return pair[0];
          },
          from);
    }
  }
}

}  // namespace estoc
