// Floating-point arithmetic and conversions. An `.approx` result is as accurate as the host's.
#include <algorithm>
#include <cfenv>
#include <cmath>

#include "decoder.hpp"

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
    if (relu && value < 0) value = 0;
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

float to_float(Word word) { return std::bit_cast<float>(static_cast<std::uint32_t>(word)); }

/// f32 is computed as such, so that it rounds once. The 16-bit types are computed in double.
template <std::size_t Arity>
Action arithmetic(Decoder& decoder, Operation<float> single, Operation<double> wide) {
  decoder.ignore({"approx", "full"});
  const Modes modes(decoder);
  const Type type = decoder.type();
  const auto plain_single = [single](Word a, Word b = 0, Word c = 0) -> Word {
    const float result = single(to_float(a), to_float(b), to_float(c));
    return std::isnan(result) ? low_mask(31) : std::bit_cast<std::uint32_t>(result);
  };
  const auto general = [=](Word a, Word b = 0, Word c = 0) {
    Word result = 0;
    for (unsigned shift = 0; shift < type.bits * type.count; shift += type.bits) {
      const double x = modes.read(type, a >> shift);
      const double y = modes.read(type, b >> shift);
      const double z = modes.read(type, c >> shift);
      const double value = type.bits == 32 ? single(static_cast<float>(x), static_cast<float>(y),
                                                    static_cast<float>(z))
                                           : wide(x, y, z);
      result |= modes.write(type, value) << shift;
    }
    return result;
  };
  return with_host_rounding(modes.rounding, type.name == "f32" && modes.are_plain()
                                                ? lanewise<Arity>(decoder, plain_single)
                                                : lanewise<Arity>(decoder, general));
}

template <std::size_t Arity, auto Function>
Action operation(Decoder& decoder) {
  return arithmetic<Arity>(decoder, Function, Function);
}

/// Unlike the host's, these order -0 below +0.
template <bool Smaller>
Action extremum(Decoder& decoder) {
  static constexpr auto pick = [](auto a, auto b, auto) {
    if (std::isnan(a) || std::isnan(b)) return std::isnan(a) ? b : a;
    return (a == b ? std::signbit(a) : a < b) == Smaller ? a : b;
  };
  if (!decoder.take("NaN")) return operation<2, pick>(decoder);
  return operation<2, [](auto a, auto b, auto c) {
    return std::isunordered(a, b) ? a + b : pick(a, b, c);
  }>(decoder);
}

double round_to_whole(double value, Rounding rounding) {
  if (rounding == Rounding::zero) return std::trunc(value);
  if (rounding == Rounding::down) return std::floor(value);
  return rounding == Rounding::up ? std::ceil(value) : std::nearbyint(value);
}

/// Clamps a number, given as a sign and a magnitude, to an integer type.
Word saturate(const Type& type, bool negative, Word magnitude) {
  const Word largest = low_mask(type.bits - static_cast<unsigned>(type.is_signed()));
  if (!negative) return std::min(magnitude, largest);
  return type.is_signed() ? 0 - std::min(magnitude, largest + 1) : 0;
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
  const auto whole = as_rounding(decoder.choose({"rni", "rzi", "rmi", "rpi"}));
  const Modes modes(decoder);
  constexpr unsigned tf32_bits = 32 - tf32_spare_bits;
  const bool tf32 = decoder.take("tf32");
  const Type to = tf32 ? Type{"tf32", Type::Class::floating, tf32_bits, 8} : decoder.type();
  const Type from = decoder.type();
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
    if (std::isnan(value)) return to.bits == 64 || from.bits == 64 ? Word{1} << (to.bits - 1) : 0;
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
  set["fma.f"] = set["mad.f"] =
      operation<3, [](auto a, auto b, auto c) { return std::fma(a, b, c); }>;
  set["copysign.f"] = operation<2, [](auto a, auto b, auto) { return std::copysign(b, a); }>;
  set["neg.f"] = operation<1, [](auto a, auto, auto) { return -a; }>;
  set["abs.f"] = operation<1, [](auto a, auto, auto) { return std::abs(a); }>;
  set["rcp.f"] = operation<1, [](auto a, auto, auto) { return 1 / a; }>;
  set["sqrt.f"] = operation<1, [](auto a, auto, auto) { return std::sqrt(a); }>;
  set["rsqrt.f"] = operation<1, [](auto a, auto, auto) { return 1 / std::sqrt(a); }>;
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
