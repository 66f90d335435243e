// Moves, packing and unpacking, comparisons, selection, and questions about a value.
#include <cmath>

#include "decoder.hpp"

namespace estoc::sim {
namespace {

Action unpack(Decoder& decoder, unsigned bits) {
  const std::vector<Slot> targets = decoder.targets();
  return [targets, source = decoder.source(), width = bits / targets.size()](Warp& warp) {
    const Row whole = warp.read(source);
    for (std::size_t part = 0; part < targets.size(); ++part) {
      warp.assign(targets[part], [&](unsigned lane) { return whole[lane] >> part * width; });
    }
  };
}

Action move(Decoder& decoder) {
  const unsigned bits = decoder.type().bytes() * 8;
  if (decoder.peek().shape == Shape::list) return unpack(decoder, bits);
  const Slot target = decoder.target();
  const std::string name = decoder.peek().values.empty() ? "" : decoder.peek().values[0].opaque;
  if (name.starts_with("%clock") || name.starts_with("%globaltimer")) {
    decoder.next();
    return [target, shift = name.ends_with("_hi") ? 32 : 0](Warp& warp) {
      warp.write_all(target, warp.grid.timer.read(warp.grid.steps) >> shift);
    };
  }
  if (decoder.peek().shape == Shape::single && decoder.peek().offset != 0) {
    return [target, address = decoder.symbol()](Warp& warp) {
      warp.assign(target, [&](unsigned lane) { return address.of(warp, lane); });
    };
  }
  const std::vector<Slot> sources = decoder.sources();
  return [target, sources, width = bits / sources.size()](Warp& warp) {
    Row whole = warp.read(sources[0]);
    for (std::size_t part = 1; part < sources.size(); ++part) {
      const Row& row = warp.read(sources[part]);
      const Word shift = part * width;
      for (unsigned lane = 0; lane < warp_size; ++lane) {
        whole[lane] = (whole[lane] & low_mask(shift)) | row[lane] << shift;
      }
    }
    warp.assign(target, [&](unsigned lane) { return whole[lane]; });
  };
}

Action select(Decoder& decoder) {
  decoder.type();
  return lanewise<3>(decoder, [](Word a, Word b, Word c) { return b ^ ((a ^ b) & (0 - (c & 1))); });
}

/// The part that `setp` and `set` share: a relation, perhaps combined with a third predicate.
class Comparison {
 public:
  Comparison(Decoder& decoder, const Type& type)
      : type_(type),
        relations_(relations_of(decoder)),
        combine_(decoder.choose({"and", "or", "xor"})),
        flush_(type.is_float() && decoder.take("ftz")),
        left_(decoder.source()),
        right_(decoder.source()),
        third_(combine_ ? decoder.predicate() : Predicate{}) {}

  /// The first result, and the second: that for the upper halves of pairs, or else the opposite.
  std::array<Lanes, 2> operator()(const Warp& warp) const {
    const Lanes first = compare(warp, 0);
    std::array results{first, type_.count == 2 ? compare(warp, type_.bits) : ~first};
    if (!combine_) return results;
    const Lanes third = warp.test(third_);
    for (Lanes& result : results) {
      result = std::array{result & third, result | third, result ^ third}[*combine_];
    }
    return results;
  }

 private:
  /// A set of the outcomes less (1), equal (2), greater (4) and unordered (8).
  static unsigned relations_of(Decoder& decoder) {
    if (const auto choice = decoder.choose({"lo", "ls", "hi", "hs"})) {
      return std::array{1U, 3U, 4U, 6U}[*choice];
    }
    return 1 + decoder.require_one({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ",
                                    "leu", "gtu", "neu", "geu"});
  }

  template <class Read>
  [[nodiscard]] Lanes compare_as(const Warp& warp, Read read) const {
    const Row& left = warp.read(left_);
    const Row& right = warp.read(right_);
    const auto holds = [&](unsigned lane) {
      const auto a = read(left[lane]);
      const auto b = read(right[lane]);
      const unsigned outcome = 3U - 3U * (a < b) - 2U * (a == b) - 1U * (a > b);
      return relations_ >> outcome & 1;
    };
    if (warp.is_uniform(left_) && warp.is_uniform(right_)) {
      return holds(first_lane(warp.active)) * all_lanes;
    }
    Lanes result = 0;
    for (const unsigned lane : each(warp.active)) result |= holds(lane) << lane;
    return result;
  }

  [[nodiscard]] Lanes compare(const Warp& warp, unsigned shift) const {
    if (!type_.is_float()) {
      return compare_as(warp, [extend = Extend(type_)](Word word) { return extend.key(word); });
    }
    return compare_as(warp, [&](Word word) {
      return to_double(type_, flush_ ? flush_to_zero(type_, word >> shift) : word >> shift);
    });
  }

  Type type_;
  unsigned relations_;
  std::optional<unsigned> combine_;
  bool flush_;
  Slot left_;
  Slot right_;
  Predicate third_;
};

Action set_predicates(Decoder& decoder) {
  const Type type = decoder.type();
  const std::vector<Slot> targets = decoder.targets();
  if (targets.size() > 2) unsupported_form();
  return [targets, comparison = Comparison(decoder, type)](Warp& warp) {
    const auto results = comparison(warp);
    for (std::size_t index = 0; index < targets.size(); ++index) {
      warp.write_bits(targets[index], results[index]);
    }
  };
}

Action set_value(Decoder& decoder) {
  const Type to = decoder.type();
  const Type from = decoder.type();
  if (from.count == 2 && (from.bits != 16 || to.bytes() != 4)) unsupported_form();
  const Slot target = decoder.target();
  const Word truth = to.is_float() ? from_double(to, 1) : low_mask(to.bits / from.count);
  const Word upper_truth = from.count == 2 ? truth << from.bits : 0;
  return [=, comparison = Comparison(decoder, from)](Warp& warp) {
    warp.assign(target, [&, halves = comparison(warp)](unsigned lane) {
      return (halves[0] >> lane & 1) * truth | (halves[1] >> lane & 1) * upper_truth;
    });
  };
}

Action test_property(Decoder& decoder) {
  const unsigned property =
      decoder.require_one({"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  const Type type = decoder.type();
  if (!type.is_float()) unsupported_form();
  return lanewise<1>(decoder, [=](Word a) -> Word {
    const double value = to_double(type, a);
    const bool subnormal = value != 0 && to_double(type, flush_to_zero(type, a)) == 0;
    return std::array{std::isfinite(value),
                      std::isinf(value),
                      !std::isnan(value),
                      std::isnan(value),
                      std::isfinite(value) && !subnormal,
                      subnormal}[property];
  });
}

/// `slct` picks by the sign of its third operand.
Action select_by_sign(Decoder& decoder) {
  decoder.type();
  const bool floating = decoder.require_one({"s32", "f32"}) == 1;
  return lanewise<3>(decoder, [floating](Word a, Word b, Word c) {
    const auto bits = static_cast<std::int32_t>(c);
    return (floating ? std::bit_cast<float>(bits) >= 0 : bits >= 0) ? a : b;
  });
}

Action is_in_space(Decoder& decoder) {
  const Space space = decoder.space();
  const Slot target = decoder.target();
  return [space, target, source = decoder.source()](Warp& warp) {
    const auto space_of = [&warp](Word address) {
      const Word window = address & ~low_mask(32);
      if (window == local_window) return Space::local;
      if (window == shared_window) {
        return (address - window) >> Block::rank_shift == warp.block.rank ? Space::shared
                                                                          : Space::cluster;
      }
      if (warp.grid.parameters.holds(address)) return Space::parameter;
      const Word offset = address - warp.grid.variables.storage().address();
      for (const ModuleVariable& variable : warp.grid.program.variables) {
        if (offset - variable.offset < variable.bytes) return variable.space;
      }
      return Space::global;
    };
    warp.assign(target, [&](unsigned lane) -> Word {
      const Space found = space_of(warp.read(source)[lane]);
      return found == space || (found == Space::shared && space == Space::cluster) ||
             (found == Space::parameter && space == Space::global);
    });
  };
}

Action rank_of_address(Decoder& decoder) {
  decoder.take("shared::cluster");
  decoder.require_one({"u32", "u64"});
  return lanewise<1>(decoder,
                     [](Word address) { return (address & low_mask(32)) >> Block::rank_shift; });
}

}  // namespace

void add_move_instructions(InstructionSet& set) {
  set["mov"] = move;
  set["selp"] = select;
  set["setp"] = set_predicates;
  set["set"] = set_value;
  set["slct"] = select_by_sign;
  set["isspacep"] = is_in_space;
  set["getctarank"] = rank_of_address;
  set["testp"] = test_property;
}

}  // namespace estoc::sim
