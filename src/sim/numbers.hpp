// PTX's data types, and exact conversions between their bit patterns and numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace estoc::sim {

/// What one thread holds in one register. A reader ignores the bits above its own type.
using Word = std::uint64_t;

constexpr Word low_mask(Word bits) { return bits >= 64 ? ~Word{0} : (Word{1} << bits) - 1; }

constexpr std::uint64_t round_up(std::uint64_t value, std::uint64_t multiple) {
  return (value + multiple - 1) / multiple * multiple;
}

/// A tf32 number is an f32 whose lowest bits do not count.
constexpr unsigned tf32_spare_bits = 13;

struct Type {
  enum class Class : std::uint8_t { bits, unsigned_integer, signed_integer, floating };

  std::string_view name;
  Class category = Class::bits;
  unsigned bits = 0;  ///< Of one element.
  unsigned exponent_bits = 0;
  unsigned count = 1;  ///< Two for a packed pair.

  [[nodiscard]] bool is_float() const { return category == Class::floating; }
  [[nodiscard]] bool is_signed() const { return category == Class::signed_integer; }
  [[nodiscard]] unsigned bytes() const { return bits * count / 8; }
};

std::optional<Type> find_type(std::string_view name);

/// Widens a value of a type to 64 bits, with its sign if it is a signed integer.
class Extend {
 public:
  explicit Extend(const Type& type)
      : mask_(low_mask(Word{type.bits} * type.count)),
        sign_(type.is_signed() ? Word{1} << (type.bits - 1) : 0),
        order_(type.is_signed() ? Word{1} << 63 : 0) {}

  Word operator()(Word value) const { return ((value & mask_) ^ sign_) - sign_; }

  /// Keys compare, unsigned, as the integers that they stand for do.
  [[nodiscard]] Word key(Word value) const { return (*this)(value) ^ order_; }

 private:
  Word mask_;
  Word sign_;
  Word order_;
};

enum class Rounding : std::uint8_t { nearest_even, zero, down, up, nearest_away };

/// The number in the low element of `word`. Every floating type fits a double exactly.
double to_double(const Type& type, Word word);

/// With `saturate`, what would be infinite becomes the largest finite number.
Word from_double(const Type& type, double value, Rounding rounding = Rounding::nearest_even,
                 bool saturate = false);

Word from_integer(const Type& type, bool negative, Word magnitude, Rounding rounding);

/// Clamps a number, given as a sign and a magnitude, to an integer type.
Word saturate(const Type& type, bool negative, Word magnitude);

inline Word saturate(const Type& type, std::int64_t value) {
  return saturate(type, value < 0,
                  value < 0 ? 0 - static_cast<Word>(value) : static_cast<Word>(value));
}

/// Replaces a subnormal number by a zero of its sign.
Word flush_to_zero(const Type& type, Word word);

/// Adds each element, rounding to nearest.
Word add_floats(const Type& type, Word a, Word b, bool flush = false);

/// The `.sat` of floating instructions: clamps to [0, 1], and NaN becomes 0.
inline double clamp_to_unit(double value) {
  if (value > 1) return 1;
  return value > 0 ? value : 0;
}

}  // namespace estoc::sim
