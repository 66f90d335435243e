// One decoder and one rounding routine for every floating format.
#include "numbers.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>

namespace estoc::sim {
namespace {

using enum Type::Class;

constexpr auto types = std::to_array<Type>({
    {"pred", bits, 1},
    {"b8", bits, 8},
    {"b16", bits, 16},
    {"b32", bits, 32},
    {"b64", bits, 64},
    {"u4", unsigned_integer, 4},
    {"u8", unsigned_integer, 8},
    {"u16", unsigned_integer, 16},
    {"u32", unsigned_integer, 32},
    {"u64", unsigned_integer, 64},
    {"s4", signed_integer, 4},
    {"s8", signed_integer, 8},
    {"s16", signed_integer, 16},
    {"s32", signed_integer, 32},
    {"s64", signed_integer, 64},
    {"u16x2", unsigned_integer, 16, 0, 2},
    {"s16x2", signed_integer, 16, 0, 2},
    {"f16", floating, 16, 5},
    {"bf16", floating, 16, 8},
    {"f32", floating, 32, 8},
    {"f64", floating, 64, 11},
    {"f16x2", floating, 16, 5, 2},
    {"bf16x2", floating, 16, 8, 2},
    {"f32x2", floating, 32, 8, 2},
    {"tf32", floating, 32, 8},
    {"e4m3", floating, 8, 4},
    {"e5m2", floating, 8, 5},
    {"e4m3x2", floating, 8, 4, 2},
    {"e5m2x2", floating, 8, 5, 2},
});

/// The fields of a floating type.
struct Format {
  explicit Format(const Type& type)
      : fraction_bits(static_cast<int>(type.bits - 1 - type.exponent_bits)),
        bias((1 << (type.exponent_bits - 1)) - 1),
        sign(Word{1} << (type.bits - 1)),
        // e4m3 has no infinity: only its last code is not a number.
        infinity(type.exponent_bits == 4 ? sign - 1
                                         : low_mask(type.exponent_bits) << fraction_bits) {}

  int fraction_bits;
  int bias;
  Word sign;
  Word infinity;  ///< The first code after the finite numbers.
};

/// Rounds `significand * 2^exponent`.
Word round_to(const Format& format, bool negative, Word significand, int exponent,
              Rounding rounding, bool saturate) {
  const Word sign = negative ? format.sign : 0;
  if (significand == 0) return sign;
  const int scale = std::max(63 - std::countl_zero(significand) + exponent, 1 - format.bias);
  const int dropped = scale - format.fraction_bits - exponent;
  const bool nearest = rounding == Rounding::nearest_even || rounding == Rounding::nearest_away;
  const bool outward = rounding == (negative ? Rounding::down : Rounding::up);
  Word kept = outward ? 1 : 0;
  if (dropped <= 0) {
    kept = significand << -dropped;
  } else if (dropped < 64) {
    kept = significand >> dropped;
    const Word rest = significand & low_mask(static_cast<Word>(dropped));
    const Word half = Word{1} << (dropped - 1);
    const Word tie_goes_up = rounding == Rounding::nearest_away ? 1 : kept & 1;
    kept += static_cast<Word>(nearest ? rest + tie_goes_up > half : outward && rest != 0);
  }
  // The leading bit of `kept` adds the last one to the exponent field.
  const Word code = (static_cast<Word>(scale + format.bias - 1) << format.fraction_bits) + kept;
  const bool may_overflow = !saturate && (nearest || outward);
  return sign | std::min(code, may_overflow ? format.infinity : format.infinity - 1);
}

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  const auto* found = std::ranges::find(types, name, &Type::name);
  return found == types.end() ? std::nullopt : std::optional(*found);
}

double to_double(const Type& type, Word word) {
  if (type.bits == 64) return std::bit_cast<double>(word);
  if (type.exponent_bits == 8) {
    return std::bit_cast<float>(static_cast<std::uint32_t>(word << (32 - type.bits)));
  }
  const Format format(type);
  const Word code = word & (format.sign - 1);
  double magnitude = std::numeric_limits<double>::infinity();
  if (code > format.infinity || code == format.sign - 1) {
    magnitude = std::numeric_limits<double>::quiet_NaN();
  } else if (code < format.infinity) {
    // The same fields in a double stand for a number that is off by the difference of the biases.
    magnitude = std::bit_cast<double>(code << (52 - format.fraction_bits)) *
                std::bit_cast<double>(static_cast<Word>(2046 - format.bias) << 52);
  }
  return (word & format.sign) != 0 ? -magnitude : magnitude;
}

Word from_double(const Type& type, double value, Rounding rounding, bool saturate) {
  const Word word = std::bit_cast<Word>(value);
  if (type.bits == 64) return word;
  const Format format(type);
  if (std::isnan(value)) return format.sign - 1;
  if (std::isinf(value)) return (value < 0 ? format.sign : 0) | (format.infinity - Word{saturate});
  const int field = static_cast<int>(word >> 52 & 0x7ff);
  const Word significand = (word & low_mask(52)) | (field == 0 ? 0 : Word{1} << 52);
  return round_to(format, std::signbit(value), significand, std::max(field, 1) - 1075, rounding,
                  saturate);
}

Word from_integer(const Type& type, bool negative, Word magnitude, Rounding rounding) {
  return round_to(Format(type), negative, magnitude, 0, rounding, false);
}

Word saturate(const Type& type, bool negative, Word magnitude) {
  const Word largest = low_mask(type.bits - static_cast<unsigned>(type.is_signed()));
  if (!negative) return std::min(magnitude, largest);
  return type.is_signed() ? 0 - std::min(magnitude, largest + 1) : 0;
}

Word flush_to_zero(const Type& type, Word word) {
  const Format format(type);
  return (word & (format.sign - 1)) >> format.fraction_bits == 0 ? word & format.sign : word;
}

Word add_floats(const Type& type, Word a, Word b, bool flush) {
  const auto kept = [&](Word word) { return flush ? flush_to_zero(type, word) : word; };
  Word result = 0;
  for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits) {
    const double sum = to_double(type, kept(a >> shift)) + to_double(type, kept(b >> shift));
    result |= kept(from_double(type, sum)) << shift;
  }
  return result;
}

}  // namespace estoc::sim
