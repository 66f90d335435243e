// Integer instructions on the bytes or halves of a word.
#include <algorithm>

#include "decoder.hpp"

namespace estoc::sim {
namespace {

/// The numbers of `bits` bits in a word of that type, which says only whether they have signs.
struct Parts {
  Parts(const Type& type, unsigned part_bits) : bits(part_bits), extend({"", type.category, bits}) {
    if (type.name != "u32" && type.name != "s32") unsupported_form();
  }

  std::int64_t operator()(Word word, Word index) const {
    return static_cast<std::int64_t>(extend(word >> index * bits));
  }

  unsigned bits;
  Extend extend;
};

/// `dp4a`, and `dp2a`, which takes two halves and two of the four bytes.
Action dot_product(Decoder& decoder) {
  const unsigned count = decoder.mnemonic() == "dp4a" ? 4 : 2;
  const unsigned first = count == 2 ? 2 * decoder.require_one({"lo", "hi"}) : 0;
  const Parts left(decoder.type(), 32 / count);
  const Parts right(decoder.type(), 8);
  return lanewise<3>(decoder, [=](Word a, Word b, Word sum) {
    for (unsigned index = 0; index < count; ++index) {
      sum += static_cast<Word>(left(a, index) * right(b, first + index));
    }
    return sum;
  });
}

using Operation = std::function<std::int64_t(std::int64_t, std::int64_t)>;

/// The video instructions such as `vadd4`, in their forms with no selectors.
Action video(Decoder& decoder, const Operation& operation, bool compares = false) {
  const unsigned bits = decoder.mnemonic().ends_with('4') ? 8 : 16;
  const Type result{"", compares ? Type::Class::bits : decoder.type().category, bits};
  const Parts left(decoder.type(), bits);
  const Parts right(decoder.type(), bits);
  const bool sums = decoder.take("add");
  const bool saturates = !sums && decoder.take("sat");
  return lanewise<3>(decoder, [=](Word a, Word b, Word c) {
    Word word = sums ? c : 0;
    for (unsigned index = 0; index < 32 / bits; ++index) {
      const std::int64_t exact = operation(left(a, index), right(b, index));
      const Word value = saturates ? saturate(result, exact) : static_cast<Word>(exact);
      word += sums ? value : (value & low_mask(bits)) << index * bits;
    }
    return word;
  });
}

template <auto Function>
Action video_arithmetic(Decoder& decoder) {
  return video(decoder, Function);
}

Action video_comparison(Decoder& decoder) {
  const unsigned relation = decoder.require_one({"lt", "le", "eq", "ne", "ge", "gt"});
  return video(
      decoder,
      [relation](std::int64_t a, std::int64_t b) {
        return std::array{a<b, a <= b, a == b, a != b, a >= b, a> b}[relation];
      },
      true);
}

}  // namespace

Action pack_integers(Decoder& decoder) {
  decoder.require("sat");
  const Type to = decoder.type();
  decoder.require("s32");
  if (to.is_float() || to.bits > 16) unsupported_form();
  const auto pack = [to](Word a, Word b, Word rest = 0) {
    const auto part = [to](Word word) {
      return saturate(to, static_cast<std::int32_t>(word)) & low_mask(to.bits);
    };
    return (rest << to.bits | part(a)) << to.bits | part(b);
  };
  return decoder.take("b32") ? lanewise<3>(decoder, pack) : lanewise<2>(decoder, pack);
}

void add_packed_integer_instructions(InstructionSet& set) {
  using Part = std::int64_t;
  set["dp4a"] = set["dp2a"] = dot_product;
  set["vadd2"] = set["vadd4"] = video_arithmetic<[](Part a, Part b) { return a + b; }>;
  set["vsub2"] = set["vsub4"] = video_arithmetic<[](Part a, Part b) { return a - b; }>;
  set["vmin2"] = set["vmin4"] = video_arithmetic<[](Part a, Part b) { return std::min(a, b); }>;
  set["vmax2"] = set["vmax4"] = video_arithmetic<[](Part a, Part b) { return std::max(a, b); }>;
  set["vabsdiff2"] = set["vabsdiff4"] =
      video_arithmetic<[](Part a, Part b) { return std::abs(a - b); }>;
  set["vavrg2"] = set["vavrg4"] =
      video_arithmetic<[](Part a, Part b) { return (a + b + (a + b < 0 ? -1 : 1)) / 2; }>;
  set["vset2"] = set["vset4"] = video_comparison;
}

}  // namespace estoc::sim
