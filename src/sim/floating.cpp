// Floating-point arithmetic and conversions. An `.approx` float is as accurate as the host's.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "decoder.hpp"
#include "vectorised.hpp"

namespace estoc::sim {
namespace {

std::optional<Rounding> as_rounding(std::optional<unsigned> choice) {
  return choice ? std::optional(static_cast<Rounding>(*choice)) : std::nullopt;
}

/// The modifiers that say how operands are read and results are written.
struct Modes {
  explicit Modes(Decoder& decoder)
      : rounding(as_rounding(decoder.choose({"rn", "rz", "rm", "rp", "rna"}))
                     .value_or(Rounding::nearest_even)),
        flush(decoder.take("ftz")),
        clamp(decoder.take("sat")),
        relu(decoder.take("relu")),
        finite(decoder.take("satfinite")) {}

  [[nodiscard]] double read(const Type& type, Word word) const {
    return to_double(type, flush ? flush_to_zero(type, word) : word);
  }

  [[nodiscard]] Word write(const Type& type, double value) const {
    if (clamp) value = clamp_to_unit(value);
    if (relu && value <= 0) value = 0;
    const Word word = from_double(type, value, rounding, finite);
    return flush ? flush_to_zero(type, word) : word;
  }

  [[nodiscard]] bool are_plain() const { return !flush && !clamp && !relu && !finite; }

  Rounding rounding;
  bool flush;
  bool clamp;
  bool relu;
  bool finite;
};

template <class Real>
using Operation = Real (*)(Real, Real, Real);

Action with_host_rounding(Rounding rounding, Action action) {
  if (rounding == Rounding::nearest_even) return action;
  if (rounding == Rounding::nearest_away) unsupported_form();
  const int mode = std::array{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD,
                              FE_UPWARD}[static_cast<std::size_t>(rounding)];
  return [mode, inner = std::move(action)](Warp& warp) {
    const struct Restore {
      ~Restore() { std::fesetround(FE_TONEAREST); }
    } restore;
    std::fesetround(mode);
    inner(warp);
  };
}

template <class Real>
using BitsOf = std::conditional_t<sizeof(Real) == 4, std::uint32_t, Word>;

/// Applies `Function` to every lane. An f32 result that is not a number is always the same one.
template <class Real, auto Function>
[[gnu::always_inline]] inline void apply(const std::array<const Row*, 3>& rows,
                                         Row& __restrict results) {
  const Word* a = rows[0]->data();
  const Word* b = rows[1]->data();
  const Word* c = rows[2]->data();
  const auto real = [](Word word) { return std::bit_cast<Real>(static_cast<BitsOf<Real>>(word)); };
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const Real result = Function(real(a[lane]), real(b[lane]), real(c[lane]));
    const auto bits = std::bit_cast<BitsOf<Real>>(result);
    results[lane] = sizeof(Real) == 4 && std::isnan(result) ? 0x7fff'ffff : bits;
  }
}

using RowOperation = void (*)(const std::array<const Row*, 3>&, Row&);

/// One operation in each precision. f32 is computed as such, so that it rounds once.
struct Implementation {
  unsigned arity;
  Operation<float> single;
  Operation<double> wide;  ///< Also for the 16-bit types.
  RowOperation single_rows;
  RowOperation wide_rows;
};

Action plain_arithmetic(Decoder& decoder, unsigned arity, RowOperation operation) {
  const Slot target = decoder.target();
  std::array<Slot, 3> sources{};
  for (unsigned index = 0; index < 3; ++index)
    sources[index] = index < arity ? decoder.source() : sources[0];
  return [=](Warp& warp) {
    Row results;
    operation({&warp.read(sources[0]), &warp.read(sources[1]), &warp.read(sources[2])}, results);
    warp.assign(target, [&](unsigned lane) { return results[lane]; });
  };
}

Action arithmetic(Decoder& decoder, const Implementation& code) {
  decoder.choose({"approx", "full"});
  const Modes modes(decoder);
  const Type type = decoder.type();
  if (type.bits < 16 || type.name == "tf32" || modes.finite) unsupported_form();
  const auto general = [=](Word a, Word b = 0, Word c = 0) {
    Word result = 0;
    for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits) {
      const double x = modes.read(type, a >> shift);
      const double y = modes.read(type, b >> shift);
      const double z = modes.read(type, c >> shift);
      const double value =
          type.bits == 32
              ? code.single(static_cast<float>(x), static_cast<float>(y), static_cast<float>(z))
              : code.wide(x, y, z);
      result |= modes.write(type, value) << shift;
    }
    return result;
  };
  const auto action = [&] {
    if (type.bits >= 32 && type.count == 1 && modes.are_plain()) {
      return plain_arithmetic(decoder, code.arity,
                              type.bits == 32 ? code.single_rows : code.wide_rows);
    }
    if (code.arity == 1) return lanewise<1>(decoder, general);
    return code.arity == 2 ? lanewise<2>(decoder, general) : lanewise<3>(decoder, general);
  };
  return with_host_rounding(modes.rounding, action());
}

template <unsigned Arity, auto Function>
constexpr Implementation implementation{
    Arity, Function, Function,
    [](const auto& rows, Row& results) { vectorised<apply<float, Function>>(rows, results); },
    [](const auto& rows, Row& results) { vectorised<apply<double, Function>>(rows, results); }};

template <unsigned Arity, auto Function>
Action operation(Decoder& decoder) {
  return arithmetic(decoder, implementation<Arity, Function>);
}

/// The `.approx.ftz.f64` form sees only the upper word of its operand, and gives only that.
template <auto Function>
Action inverse_operation(Decoder& decoder) {
  if (!decoder.has("approx") || !decoder.has("ftz") || decoder.peek_type().bits != 64)
    return operation<1, Function>(decoder);
  return operation<1, [](auto a, auto, auto) -> decltype(a) {
    const auto upper = [](double x) {
      return std::bit_cast<double>(std::bit_cast<Word>(x) >> 32 << 32);
    };
    return decltype(a)(upper(Function(upper(a), 0.0, 0.0)));
  }>(decoder);
}

/// For 16-bit operands, whose product is exact. An inexact sum is made odd, so that rounding it
/// again gives what rounding once would.
double narrow_fused_multiply_add(double a, double b, double c) {
  const double product = a * b;
  const double sum = product + c;
  const double error = std::abs(product) > std::abs(c) ? product - sum + c : c - sum + product;
  if (!std::isfinite(sum) || error == 0 || std::bit_cast<Word>(sum) % 2 == 1) return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

Action fused_multiply_add(Decoder& decoder) {
  Implementation code = implementation<3, [](auto a, auto b, auto c) { return std::fma(a, b, c); }>;
  if (decoder.peek_type().bits == 16) code.wide = narrow_fused_multiply_add;
  return arithmetic(decoder, code);
}

/// Unlike the host's, this orders -0 below +0.
template <bool Smaller, bool KeepsNaN, class Real>
Real pick(Real a, Real b) {
  if (std::isnan(a) || std::isnan(b)) return std::isnan(a) == KeepsNaN ? a : b;
  return (a == b ? std::signbit(a) : a < b) == Smaller ? a : b;
}

template <bool Smaller, bool KeepsNaN>
Action extremum_of_form(Decoder& decoder) {
  if (decoder.take("xorsign")) {
    decoder.require("abs");
    return operation<2, [](auto a, auto b, auto) {
      const auto magnitude = pick<Smaller, KeepsNaN>(std::abs(a), std::abs(b));
      return std::signbit(a) == std::signbit(b) ? magnitude : -magnitude;
    }>(decoder);
  }
  Implementation code =
      implementation<2, [](auto a, auto b, auto) { return pick<Smaller, KeepsNaN>(a, b); }>;
  if (decoder.remaining() == 4) {
    code = implementation<3, [](auto a, auto b, auto c) {
      return pick<Smaller, KeepsNaN>(pick<Smaller, KeepsNaN>(a, b), c);
    }>;
  }
  return arithmetic(decoder, code);
}

template <bool Smaller>
Action extremum(Decoder& decoder) {
  return decoder.take("NaN") ? extremum_of_form<Smaller, true>(decoder)
                             : extremum_of_form<Smaller, false>(decoder);
}

Action copy_sign(Decoder& decoder) {
  const Word sign = Word{1} << (decoder.require_one({"f32", "f64"}) == 0 ? 31 : 63);
  return lanewise<2>(decoder, [sign](Word a, Word b) { return (a & sign) | (b & ~sign); });
}

double round_to_whole(double value, Rounding rounding) {
  if (rounding == Rounding::zero) return std::trunc(value);
  if (rounding == Rounding::down) return std::floor(value);
  return rounding == Rounding::up ? std::ceil(value) : std::nearbyint(value);
}

Action convert_integer(Decoder& decoder, const Type& to, const Type& from, const Modes& modes) {
  const Extend source(from);
  if (!to.is_float() && !modes.clamp) {
    return lanewise<1>(decoder,
                       [source, result = Extend(to)](Word a) { return result(source(a)); });
  }
  return lanewise<1>(decoder, [=](Word a) {
    const bool negative = from.is_signed() && source(a) >> 63 != 0;
    const Word magnitude = negative ? 0 - source(a) : source(a);
    if (!to.is_float()) return saturate(to, negative, magnitude);
    const Word word = from_integer(to, negative, magnitude, modes.rounding);
    return modes.clamp ? modes.write(to, to_double(to, word)) : word;
  });
}

Action convert(Decoder& decoder) {
  if (decoder.take("pack")) return pack_integers(decoder);
  const auto whole = as_rounding(decoder.choose({"rni", "rzi", "rmi", "rpi"}));
  const Modes modes(decoder);
  constexpr unsigned tf32_bits = 32 - tf32_spare_bits;
  const bool tf32 = decoder.take("tf32");
  const Type to = tf32 ? Type{"tf32", Type::Class::floating, tf32_bits, 8} : decoder.type();
  const Type from = decoder.type();
  if (from.count > to.count || (to.count > 1 && (!to.is_float() || !from.is_float())))
    unsupported_form();
  if (!from.is_float()) return convert_integer(decoder, to, from, modes);
  // Here .ftz applies only to the side that is f32.
  Modes input = modes;
  Modes output = modes;
  input.flush = modes.flush && from.bits == 32;
  output.flush = modes.flush && to.bits == 32;
  const auto element = [=](Word a) -> Word {
    const double exact = input.read(from, a);
    const double value = whole ? round_to_whole(exact, *whole) : exact;
    if (to.is_float()) return output.write(to, value) << (tf32 ? tf32_spare_bits : 0);
    if (std::isnan(value))
      return to.bits == 64 || from.bits == 64 ? Extend(to)(Word{1} << (to.bits - 1)) : 0;
    const double magnitude = std::abs(value);
    return saturate(to, value < 0, magnitude < 0x1p64 ? static_cast<Word>(magnitude) : ~Word{0});
  };
  if (to.count == 1) return lanewise<1>(decoder, element);
  const auto pair = [=](Word high, Word low) { return element(high) << to.bits | element(low); };
  if (from.count == 1) return lanewise<2>(decoder, pair);
  return lanewise<1>(decoder, [pair, bits = from.bits](Word a) { return pair(a >> bits, a); });
}

}  // namespace

void add_floating_instructions(InstructionSet& set) {
  set["add.f"] = operation<2, [](auto a, auto b, auto) { return a + b; }>;
  set["sub.f"] = operation<2, [](auto a, auto b, auto) { return a - b; }>;
  set["mul.f"] = operation<2, [](auto a, auto b, auto) { return a * b; }>;
  set["div.f"] = operation<2, [](auto a, auto b, auto) { return a / b; }>;
  set["fma.f"] = set["mad.f"] = fused_multiply_add;
  set["copysign.f"] = copy_sign;
  set["neg.f"] = operation<1, [](auto a, auto, auto) { return -a; }>;
  set["abs.f"] = operation<1, [](auto a, auto, auto) { return std::abs(a); }>;
  set["rcp.f"] = inverse_operation<[](auto a, auto, auto) { return 1 / a; }>;
  set["sqrt.f"] = operation<1, [](auto a, auto, auto) { return std::sqrt(a); }>;
  set["rsqrt.f"] = inverse_operation<[](auto a, auto, auto) { return 1 / std::sqrt(a); }>;
  set["ex2.f"] = operation<1, [](auto a, auto, auto) { return std::exp2(a); }>;
  set["lg2.f"] = operation<1, [](auto a, auto, auto) { return std::log2(a); }>;
  set["sin.f"] = operation<1, [](auto a, auto, auto) { return std::sin(a); }>;
  set["cos.f"] = operation<1, [](auto a, auto, auto) { return std::cos(a); }>;
  set["tanh.f"] = operation<1, [](auto a, auto, auto) { return std::tanh(a); }>;
  set["min.f"] = extremum<true>;
  set["max.f"] = extremum<false>;
  set["cvt"] = convert;
}

}  // namespace estoc::sim
