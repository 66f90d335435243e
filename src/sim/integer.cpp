// Integer arithmetic, logic and bit fields. Each works in 64 bits on operands widened by type.
#include <algorithm>

#include "decoder.hpp"

namespace estoc::sim {
namespace {

__extension__ using Wide = unsigned __int128;

Type scalar_type(Decoder& decoder) {
  const Type type = decoder.type();
  if (type.is_float() || type.count != 1) unsupported_form();
  return type;
}

/// An operation whose low bits do not depend on its type.
template <std::size_t Arity, auto Function>
Action plain(Decoder& decoder) {
  scalar_type(decoder);
  return lanewise<Arity>(decoder, Function);
}

std::int64_t as_signed(Word word) { return static_cast<std::int64_t>(word); }

Word high_half(const Type& type, Word a, Word b) {
  const Extend extend(type);
  if (type.bits < 64) return extend(a) * extend(b) >> type.bits;
  const auto high = static_cast<Word>(Wide{a} * b >> 64);
  return type.is_signed() ? high - (a >> 63) * b - (b >> 63) * a : high;
}

/// Applies `function(extend, a, b)` to each half of a pair of 16-bit numbers.
template <class Function>
Action pairwise(Decoder& decoder, Function function) {
  Type half = decoder.type();
  half.count = 1;
  return lanewise<2>(decoder, [function, extend = Extend(half)](Word a, Word b) {
    return function(extend, a >> 16, b >> 16) << 16 | (function(extend, a, b) & 0xffff);
  });
}

/// `left(a, b)` plus or minus the last operand, with the thread's carry flag in, out or both.
/// A subtraction adds the complement, so it sets the flag if it does not borrow.
template <std::size_t Arity, class Left>
Action with_carry(Decoder& decoder, const Type& type, bool subtracts, Left left) {
  const bool reads = decoder.mnemonic().ends_with('c');
  const bool writes = decoder.take("cc");
  const Slot target = decoder.target();
  std::array<Slot, Arity> sources{};
  for (Slot& source : sources) source = decoder.source();
  return [=, mask = low_mask(type.bits)](Warp& warp) {
    warp.assign(target, [&](unsigned lane) {
      const Wide a = left(warp.read(sources[0])[lane], warp.read(sources[1])[lane]) & mask;
      const Word b = warp.read(sources.back())[lane];
      const Word carry = reads ? warp.carry >> lane & 1 : Word{subtracts};
      const Wide result = a + ((subtracts ? ~b : b) & mask) + carry;
      if (writes)
        warp.carry = (warp.carry & ~lane_bit(lane)) | (result > mask ? lane_bit(lane) : 0);
      return static_cast<Word>(result);
    });
  };
}

template <bool Subtracts>
Action add(Decoder& decoder) {
  static constexpr auto combine = [](Word a, Word b) { return Subtracts ? a - b : a + b; };
  if (decoder.peek_type().count == 2) {
    return pairwise(decoder, [](const Extend&, Word a, Word b) { return combine(a, b); });
  }
  const Type type = scalar_type(decoder);
  if (decoder.has("cc") || decoder.mnemonic().ends_with('c')) {
    return with_carry<2>(decoder, type, Subtracts, [](Word a, Word) { return a; });
  }
  if (type.name != "s32" || !decoder.take("sat")) return lanewise<2>(decoder, combine);
  return lanewise<2>(decoder, [type, extend = Extend(type)](Word a, Word b) {
    return saturate(type, as_signed(combine(extend(a), extend(b))));
  });
}

/// `mul`, or with an addend, `mad`.
template <std::size_t Arity>
Action multiply(Decoder& decoder) {
  const bool high = decoder.require_one({"lo", "wide", "hi"}) == 2;
  const Type type = scalar_type(decoder);
  if (Arity == 3 && (decoder.has("cc") || decoder.mnemonic() == "madc")) {
    return with_carry<3>(decoder, type, false,
                         [=](Word a, Word b) { return high ? high_half(type, a, b) : a * b; });
  }
  if (high) {
    return lanewise<Arity>(
        decoder, [type](Word a, Word b, auto... c) { return (high_half(type, a, b) + ... + c); });
  }
  return lanewise<Arity>(decoder, [extend = Extend(type)](Word a, Word b, auto... c) {
    return ((extend(a) * extend(b)) + ... + c);
  });
}

/// `mul24` and `mad24`.
template <std::size_t Arity>
Action multiply_short(Decoder& decoder) {
  const unsigned shift = 16 * decoder.require_one({"lo", "hi"});
  const Extend extend({"", scalar_type(decoder).category, 24});
  return lanewise<Arity>(decoder, [=](Word a, Word b, auto... c) {
    return ((extend(a) * extend(b) >> shift) + ... + c);
  });
}

Action add_absolute_difference(Decoder& decoder) {
  return lanewise<3>(decoder, [extend = Extend(scalar_type(decoder))](Word a, Word b, Word c) {
    return c + (extend.key(a) < extend.key(b) ? b - a : a - b);
  });
}

/// PTX leaves division by zero unspecified; the hardware gives all ones and does not trap.
Action divide(Decoder& decoder) {
  const bool remainder = decoder.mnemonic() == "rem";
  const Type type = scalar_type(decoder);
  return lanewise<2>(decoder,
                     [=, extend = Extend(type), is_signed = type.is_signed()](
                         Word dividend, Word divisor) -> Word {
                       const Word a = extend(dividend);
                       const Word b = extend(divisor);
                       if (b == 0) return ~Word{0};
                       if (!is_signed) return remainder ? a % b : a / b;
                       if (as_signed(b) == -1) return remainder ? 0 : 0 - a;
                       return static_cast<Word>(remainder ? as_signed(a) % as_signed(b)
                                                          : as_signed(a) / as_signed(b));
                     });
}

Action extremum(Decoder& decoder) {
  const auto pick = [smaller = decoder.mnemonic() == "min", relu = decoder.take("relu")](
                        const Extend& extend, Word a, Word b) {
    const Word result = (extend.key(a) < extend.key(b)) == smaller ? a : b;
    return relu && extend.key(result) < extend.key(0) ? 0 : result;
  };
  if (decoder.peek_type().count == 2) return pairwise(decoder, pick);
  return lanewise<2>(decoder, [pick, extend = Extend(scalar_type(decoder))](Word a, Word b) {
    return pick(extend, a, b);
  });
}

Action absolute(Decoder& decoder) {
  return lanewise<1>(decoder, [extend = Extend(scalar_type(decoder))](Word a) {
    return as_signed(extend(a)) < 0 ? 0 - a : a;
  });
}

Word shift_count(Word word) { return static_cast<std::uint32_t>(word); }

Action shift_right(Decoder& decoder) {
  const Type type = scalar_type(decoder);
  const Extend extend(type);
  if (type.is_signed()) {
    return lanewise<2>(decoder, [extend](Word a, Word b) {
      return static_cast<Word>(as_signed(extend(a)) >> std::min<Word>(shift_count(b), 63));
    });
  }
  return lanewise<2>(decoder, [extend](Word a, Word b) {
    return shift_count(b) < 64 ? extend(a) >> shift_count(b) : 0;
  });
}

Word concatenate(Word low, Word high) { return high << 32 | (low & low_mask(32)); }

/// A count of bits that wraps or stops at 32.
auto bit_count_of(Decoder& decoder) {
  return [clamp = decoder.require_one({"wrap", "clamp"}) == 1](Word count) {
    return clamp ? std::min<Word>(shift_count(count), 32) : count & 31;
  };
}

Action funnel_shift(Decoder& decoder) {
  const bool left = decoder.require_one({"r", "l"}) == 1;
  decoder.require("b32");
  return lanewise<3>(decoder, [left, count = bit_count_of(decoder)](Word a, Word b, Word c) {
    return concatenate(a, b) >> (left ? 32 - count(c) : count(c));
  });
}

Word permute_bytes(Word a, Word b, Word selectors) {
  Word result = 0;
  for (unsigned index = 0; index < 4; ++index, selectors >>= 4) {
    Word byte = concatenate(a, b) >> (selectors & 7) * 8 & 0xff;
    if ((selectors & 8) != 0) byte = (byte >> 7) * 0xff;
    result |= byte << index * 8;
  }
  return result;
}

/// Each named mode picks one of four sets of selectors.
Action permute(Decoder& decoder) {
  static constexpr std::array<Word, 6> modes{0x6543'5432'4321'3210, 0x0123'7012'6701'5670,
                                             0x3333'2222'1111'0000, 0x3333'3222'3211'3210,
                                             0x3210'2210'1110'0000, 0x3232'1010'3232'1010};
  decoder.require("b32");
  const auto mode = decoder.choose({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  if (!mode)
    return lanewise<3>(decoder, [](Word a, Word b, Word c) { return permute_bytes(a, b, c); });
  return lanewise<3>(decoder, [selectors = modes[*mode]](Word a, Word b, Word c) {
    return permute_bytes(a, b, selectors >> (c & 3) * 16);
  });
}

Action bit_mask(Decoder& decoder) {
  decoder.require("b32");
  return lanewise<2>(decoder, [count = bit_count_of(decoder)](Word position, Word width) {
    return low_mask(count(width)) << count(position);
  });
}

Action extend_field(Decoder& decoder) {
  return lanewise<2>(decoder,
                     [count = bit_count_of(decoder), type = scalar_type(decoder)](Word a, Word b) {
                       const auto bits = static_cast<unsigned>(count(b));
                       return bits == 0 ? 0 : Extend({"", type.category, bits})(a);
                     });
}

/// `fns`: the position of the set bit that is `offset` such bits up or down from `base`.
Word find_set_bit(Word mask, Word base, Word offset) {
  const std::int64_t count = static_cast<std::int32_t>(offset);
  std::int64_t rest = std::abs(count);
  for (Word position = shift_count(base); position < 32; position += count > 0 ? 1 : ~Word{0}) {
    if ((mask >> position & 1) != 0 && --rest <= 0) return position;
    if (count == 0) break;
  }
  return ~Word{0};
}

Word look_up_bits(Word a, Word b, Word c, Word table) {
  Word result = 0;
  for (unsigned entry = 0; entry < 8; ++entry) {
    const auto match = [entry](Word word, unsigned bit) {
      return (entry & bit) != 0 ? word : ~word;
    };
    if ((table >> entry & 1) != 0) result |= match(a, 4) & match(b, 2) & match(c, 1);
  }
  return result;
}

Action extract_field(Decoder& decoder) {
  const Type type = scalar_type(decoder);
  return lanewise<3>(decoder, [type](Word a, Word b, Word c) -> Word {
    const Word position = b & 0xff;
    const Word length = c & 0xff;
    if (length == 0) return 0;
    const Word top = std::min<Word>(position + length, type.bits);
    const Word fill = type.is_signed() ? 0 - (a >> (top - 1) & 1) : 0;
    if (position >= top) return fill;
    const Word mask = low_mask(top - position);
    return (a >> position & mask) | (fill & ~mask);
  });
}

Word insert_field(Word field, Word base, Word position, Word length) {
  position &= 0xff;
  if (position >= 64) return base;
  const Word mask = low_mask(length & 0xff) << position;
  return (base & ~mask) | (field << position & mask);
}

Word count_ones(Word a, unsigned /*bits*/) { return static_cast<Word>(std::popcount(a)); }

Word count_leading_zeros(Word a, unsigned bits) {
  return bits - static_cast<Word>(std::bit_width(a));
}

Word reverse_bits(Word a, unsigned bits) {
  Word result = 0;
  for (unsigned bit = 0; bit < bits; ++bit) result = result << 1 | (a >> bit & 1);
  return result;
}

/// A function of all the bits of one operand, and of no more.
template <auto Function>
Action over_bits(Decoder& decoder) {
  return lanewise<1>(decoder, [bits = scalar_type(decoder).bits](Word a) {
    return Function(a & low_mask(bits), bits);
  });
}

Action find_top_bit(Decoder& decoder) {
  const bool as_shift = decoder.take("shiftamt");
  const Type type = scalar_type(decoder);
  return lanewise<1>(decoder, [=](Word a) {
    const Word value = Extend(type)(a);
    const auto width = static_cast<Word>(
        std::bit_width(type.is_signed() && as_signed(value) < 0 ? ~value : value));
    return as_shift && width != 0 ? type.bits - width : width - 1;
  });
}

}  // namespace

void add_integer_instructions(InstructionSet& set) {
  set["add"] = set["addc"] = add<false>;
  set["sub"] = set["subc"] = add<true>;
  set["neg"] = plain<1, [](Word a) { return 0 - a; }>;
  set["and"] = plain<2, [](Word a, Word b) { return a & b; }>;
  set["or"] = plain<2, [](Word a, Word b) { return a | b; }>;
  set["xor"] = plain<2, [](Word a, Word b) { return a ^ b; }>;
  set["not"] = plain<1, [](Word a) { return ~a; }>;
  set["shl"] = plain<2, [](Word a, Word b) { return shift_count(b) < 64 ? a << (b & 63) : 0; }>;
  set["prmt"] = permute;
  set["bmsk"] = bit_mask;
  set["szext"] = extend_field;
  set["fns"] = plain<3, find_set_bit>;
  set["cnot"] = over_bits<[](Word a, unsigned) -> Word { return a == 0; }>;
  set["sad"] = add_absolute_difference;
  set["mul24"] = multiply_short<2>;
  set["mad24"] = multiply_short<3>;
  set["lop3"] = plain<4, look_up_bits>;
  set["bfi"] = plain<4, insert_field>;
  set["mul"] = multiply<2>;
  set["mad"] = set["madc"] = multiply<3>;
  set["div"] = set["rem"] = divide;
  set["min"] = set["max"] = extremum;
  set["abs"] = absolute;
  set["shr"] = shift_right;
  set["shf"] = funnel_shift;
  set["bfe"] = extract_field;
  set["popc"] = over_bits<count_ones>;
  set["clz"] = over_bits<count_leading_zeros>;
  set["brev"] = over_bits<reverse_bits>;
  set["bfind"] = find_top_bit;
}

}  // namespace estoc::sim
