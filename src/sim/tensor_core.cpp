// Sums products as an H100's tensor cores do. Each term is aligned to the largest exponent in its
// sum and truncated there; the terms are added exactly; and the result is truncated again, or
// rounded if it is f16. A zero result has no sign.
#include "tensor_core.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "vectorised.hpp"

namespace estoc::sim {
namespace {

using Floats [[gnu::vector_size(32)]] = float;
using Integers [[gnu::vector_size(32)]] = std::int32_t;
using Naturals [[gnu::vector_size(32)]] = std::uint32_t;
using Words [[gnu::vector_size(32)]] = Word;

constexpr std::int32_t exponent_field = 0x7f80'0000;
constexpr int float_fraction_bits = 23;

constexpr std::int32_t bits_of(float value) { return std::bit_cast<std::int32_t>(value); }

template <class Vector>
[[gnu::always_inline]] inline void load(Vector& vector, const void* data) {
  std::memcpy(&vector, data, sizeof vector);
}

[[gnu::always_inline]] inline bool any(const Integers& mask) {
  const auto words = reinterpret_cast<Words>(mask);
  return (words[0] | words[1] | words[2] | words[3]) != 0;
}

/// A subnormal number is not normalised first: it counts with its type's lowest exponent.
[[gnu::always_inline]] inline void find_powers(Integers& powers, const Integers& values,
                                               std::int32_t smallest_normal) {
  powers = values & exponent_field;
  powers = (powers > smallest_normal ? powers : smallest_normal) & (values << 1 != 0);
}

/// One element of the result, from the bits of the old one. This defines the arithmetic.
std::uint32_t dot(const Arithmetic& arithmetic, const Strip& a, unsigned row, const Strip& b,
                  unsigned column, std::uint32_t old) {
  const Type& type = arithmetic.sum;
  const double addend = to_double(type, old);
  const double sign = arithmetic.negated ? -1 : 1;
  const auto product = [&](unsigned k) { return sign * a.values[k][row] * b.values[k][column]; };
  double plain = addend;
  double largest = 0;
  for (unsigned k = 0; k < arithmetic.depth; ++k) {
    plain += product(k);
    largest = std::max(largest, double{a.powers[k][row]} * b.powers[k][column]);
  }
  if (!std::isfinite(plain)) return static_cast<std::uint32_t>(from_double(type, plain));
  if (addend != 0) {
    const int lowest = 2 - (1 << (type.exponent_bits - 1));
    largest = std::max(largest, std::ldexp(1.0, std::max(std::ilogb(addend), lowest)));
  }
  if (largest == 0) return 0;
  const double scale = (1 << arithmetic.fraction_bits) / largest;
  auto units = static_cast<std::int64_t>(addend * scale);
  for (unsigned k = 0; k < arithmetic.depth; ++k) {
    units += static_cast<std::int64_t>(product(k) * scale);
  }
  const double sum = static_cast<double>(units) / scale;
  const bool truncates = type.bits == 32 && std::abs(sum) < 0x1p128;
  const int dropped = truncates ? std::max(float_fraction_bits - arithmetic.fraction_bits, 0) : 0;
  const Word word = from_double(type, sum, truncates ? Rounding::zero : Rounding::nearest_even) >>
                    dropped << dropped;
  return to_double(type, word) == 0 ? 0 : static_cast<std::uint32_t>(word);
}

/// `dot` for a whole row of f32 sums from moderate strips, where floats hold every step exactly.
/// False, with the sums as they were, if one of them is too large or too small for that.
[[gnu::always_inline]] inline bool dot_row(const Arithmetic& arithmetic, const Strip& a,
                                           unsigned row, const Strip& b, Integers& sums) {
  Integers powers;
  find_powers(powers, sums, bits_of(std::numeric_limits<float>::min()));
  for (unsigned first = 0; first < arithmetic.depth; first += 4) {
#pragma GCC unroll 4
    for (unsigned index = 0; index < 4; ++index) {
      Floats columns;
      load(columns, &b.powers[first + index]);
      const auto power = reinterpret_cast<Integers>(a.powers[first + index][row] * columns);
      powers = powers > power ? powers : power;
    }
  }
  powers = powers == 0 ? bits_of(1) : powers;
  const Integers unit = powers - (arithmetic.fraction_bits << float_fraction_bits);
  const auto scale = reinterpret_cast<Floats>(2 * bits_of(1) - unit);
  if (any((powers < bits_of(0x1p-100F)) | (powers > bits_of(0x1p120F)))) return false;
  const Floats product_scale = arithmetic.negated ? -scale : scale;
  // Half of the terms always fit 32 bits.
  std::array<Integers, 2> halves{
      __builtin_convertvector(reinterpret_cast<Floats>(sums) * scale, Integers)};
  for (unsigned first = 0; first < arithmetic.depth; first += 4) {
#pragma GCC unroll 4
    for (unsigned index = 0; index < 4; ++index) {
      Floats columns;
      load(columns, &b.values[first + index]);
      halves[index % 2] +=
          __builtin_convertvector(a.values[first + index][row] * columns * product_scale, Integers);
    }
  }
  const Integers rough = (halves[0] >> 1) + (halves[1] >> 1);
  if (any((rough > 0x3fff'0000) | (rough < -0x3fff'0000))) return false;
  const Integers units = halves[0] + halves[1];
  // With the first bit that a float drops cleared, rounding to nearest truncates.
  Integers magnitude = units < 0 ? -units : units;
  magnitude &= ~(magnitude >> (float_fraction_bits + 1));
  const Floats result = __builtin_convertvector(magnitude, Floats) * reinterpret_cast<Floats>(unit);
  const int dropped = std::max(float_fraction_bits - arithmetic.fraction_bits, 0);
  sums = (reinterpret_cast<Integers>(result) & -(1 << dropped)) | (units & bits_of(-0.0F));
  return true;
}

/// The products of one instruction on integers add up exactly in a float.
[[gnu::always_inline]] inline void dot_whole_row(const Arithmetic& arithmetic, const Strip& a,
                                                 unsigned row, const Strip& b, Integers& sums) {
  Floats total{};
  for (unsigned k = 0; k < arithmetic.depth; ++k) {
    Floats columns;
    load(columns, &b.values[k]);
    total += a.values[k][row] * columns;
  }
  const auto added = __builtin_convertvector(total, Integers);
  const auto wrapped = reinterpret_cast<Integers>(reinterpret_cast<Naturals>(sums) +
                                                  reinterpret_cast<Naturals>(added));
  const Integers overflows = ((sums ^ wrapped) & (added ^ wrapped)) < 0;
  const Integers limit = (sums >> 31) ^ std::numeric_limits<std::int32_t>::max();
  sums = (arithmetic.saturating ? overflows : Integers{}) ? limit : wrapped;
}

/// Lane `l` has columns `2 * (l % 4)` and the next, of row `l / 4`, in a pair of registers. The
/// pairs go through A's strips and then through B's.
[[gnu::always_inline]] inline void multiply_words(const Arithmetic& arithmetic,
                                                  std::span<const Strip> a,
                                                  std::span<const Strip> b,
                                                  std::span<Row* const> accumulator) {
  for (std::size_t pair = 0; pair < accumulator.size() / 2; ++pair) {
    const Strip& rows = a[pair % a.size()];
    const Strip& columns = b[pair / a.size()];
    for (unsigned row = 0; row < strip_width; ++row) {
      Word* even_lanes = &(*accumulator[2 * pair])[4 * row];
      Word* odd_lanes = &(*accumulator[2 * pair + 1])[4 * row];
      Words even;
      Words odd;
      load(even, even_lanes);
      load(odd, odd_lanes);
      auto sums = reinterpret_cast<Integers>((even & low_mask(32)) | odd << 32);
      if (!arithmetic.sum.is_float()) {
        dot_whole_row(arithmetic, rows, row, columns, sums);
      } else if (!rows.moderate || !columns.moderate ||
                 !dot_row(arithmetic, rows, row, columns, sums)) {
        auto each = std::bit_cast<std::array<std::uint32_t, strip_width>>(sums);
        for (unsigned column = 0; column < strip_width; ++column) {
          each[column] = dot(arithmetic, rows, row, columns, column, each[column]);
        }
        load(sums, &each);
      }
      even = reinterpret_cast<Words>(sums);
      odd = even >> 32;
      std::memcpy(even_lanes, &even, sizeof even);
      std::memcpy(odd_lanes, &odd, sizeof odd);
    }
  }
}

/// The same layout, with each pair of f16 sums in one register.
void multiply_halves(const Arithmetic& arithmetic, std::span<const Strip> a,
                     std::span<const Strip> b, std::span<Row* const> accumulator) {
  for (std::size_t pair = 0; pair < accumulator.size(); ++pair) {
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      Word& sums = (*accumulator[pair])[lane];
      const auto half = [&](unsigned index) {
        return dot(arithmetic, a[pair % a.size()], lane / 4, b[pair / a.size()],
                   lane % 4 * 2 + index, sums >> 16 * index & 0xffff);
      };
      sums = half(0) | half(1) << 16;
    }
  }
}

[[gnu::always_inline]] inline void measure_strip(Strip& strip, float smallest_normal,
                                                 unsigned depth) {
  Integers extreme{};
  for (unsigned k = 0; k < depth; ++k) {
    Integers values;
    Integers powers;
    load(values, &strip.values[k]);
    find_powers(powers, values, bits_of(smallest_normal));
    std::memcpy(&strip.powers[k], &powers, sizeof powers);
    extreme |= ((powers != 0) & (powers < bits_of(0x1p-50F))) | (powers > bits_of(0x1p50F));
  }
  strip.moderate = !any(extreme);
}

bool is_one_of(const Type& type, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, type.name) != names.end();
}

}  // namespace

Arithmetic::Arithmetic(const Type& sum_type, const Type& a_type, const Type& b_type, unsigned k)
    : sum(sum_type), a(a_type), b(b_type), depth(k) {
  const auto both = [&](std::initializer_list<std::string_view> names) {
    return is_one_of(a_type, names) && is_one_of(b_type, names);
  };
  const bool exists = (sum.name == "s32" && (both({"s8", "u8"}) || both({"s4", "u4"}))) ||
                      (sum.name == "f32" && (both({"bf16"}) || both({"tf32"}))) ||
                      (is_one_of(sum, {"f32", "f16"}) && (both({"f16"}) || both({"e4m3", "e5m2"})));
  if (!exists) {
    fail(Kind::unsupported, "the simulator lacks ", sum.name, " sums of ", a_type.name, " times ",
         b_type.name);
  }
}

void Strip::measure(const Encoding& encoding, unsigned depth) {
  vectorised<measure_strip>(*this, encoding.smallest_normal, depth);
}

void multiply(const Arithmetic& arithmetic, std::span<const Strip> a, std::span<const Strip> b,
              std::span<Row* const> accumulator) {
  if (arithmetic.sum.bits == 16) {
    multiply_halves(arithmetic, a, b, accumulator);
  } else {
    vectorised<multiply_words>(arithmetic, a, b, accumulator);
  }
}

}  // namespace estoc::sim
