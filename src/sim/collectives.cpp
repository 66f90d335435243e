// Exchanges within a warp: shuffles, votes, matches and reductions.
#include "combine.hpp"

namespace estoc::sim {
namespace {

/// Gives the active lanes their results, from the value that each of `members` brought.
using Delivery = std::function<void(Warp&, const Row& values, Lanes members)>;

/// Takes the active lanes, which are not all of `named`, through an exchange. Exchanges are kept in
/// the order in which they began, so each lane belongs to the first that has yet to serve it.
void meet(Warp& warp, Lanes named, const Row& values, const Delivery& deliver) {
  const std::string_view opcode = warp.grid.site.instruction->opcode;
  Lanes rest = warp.active;
  for (std::size_t index = 0; rest != 0; ++index) {
    if (index == warp.exchanges.size()) warp.exchanges.push_back({opcode, named});
    Exchange& exchange = warp.exchanges[index];
    if (exchange.named != named || exchange.opcode != opcode) continue;
    warp.active = rest & ~exchange.served;
    rest &= exchange.served;
    for (const unsigned lane : each(warp.active)) exchange.values[lane] = values[lane];
    exchange.arrived |= warp.active;
    if (const Lanes missing = named & warp.live & ~exchange.arrived; missing != 0) {
      warp.stall(warp.active,
                 [missing] { return join("lanes ", hex(missing), " of the same warp"); });
    } else if (warp.active != 0) {
      deliver(warp, exchange.values, exchange.arrived);
      exchange.served |= warp.active;
    }
  }
  std::erase_if(warp.exchanges, [](const Exchange& each) { return each.served == each.arrived; });
}

/// Takes the member mask, which is the last operand. Lanes that name each other wait until all of
/// them have come, to this instruction or to another with the same opcode.
Action collective(Decoder& decoder, Predicate brought, Delivery deliver) {
  decoder.require("sync");
  return [brought, mask = decoder.source(), deliver = std::move(deliver)](Warp& warp) {
    Row values = warp.read(brought.slot);
    if (brought.negated) {
      for (Word& value : values) value = ~value;
    }
    for (Lanes rest = warp.active; rest != 0;) {
      const unsigned lane = first_lane(rest);
      const auto named = static_cast<Lanes>(warp.read(mask)[lane]);
      if ((named & lane_bit(lane)) == 0) {
        fail(Kind::misuse, "lane ", lane, " is not in its own member mask ", hex(named));
      }
      warp.active = rest & named;
      rest &= ~named;
      if (warp.active == (named & warp.live) && warp.exchanges.empty()) {
        deliver(warp, values, warp.active);
      } else {
        meet(warp, named, values, deliver);
      }
    }
  };
}

Action shuffle(Decoder& decoder) {
  const unsigned mode = decoder.require_one({"up", "down", "bfly", "idx"});
  decoder.require("b32");
  const std::vector<Slot> targets = decoder.targets();
  const std::array sources{decoder.source(), decoder.source(), decoder.source()};
  return collective(decoder, {sources[0]}, [=](Warp& warp, const Row& values, Lanes members) {
    const Row& operands = warp.read(sources[1]);
    const Row& limits = warp.read(sources[2]);
    Row& out = warp.write(targets[0]);
    Lanes in_range = 0;
    for (const unsigned lane : each(warp.active)) {
      const auto self = static_cast<int>(lane);
      const auto operand = static_cast<int>(operands[lane] & 31);
      const auto segment = static_cast<int>(limits[lane] >> 8 & 31);
      const int limit = (self & segment) | (static_cast<int>(limits[lane] & 31) & ~segment);
      const int other = std::array{self - operand, self + operand, self ^ operand,
                                   (self & segment) | (operand & ~segment)}[mode];
      const bool valid = mode == 0 ? other >= limit : other <= limit;
      const unsigned from = valid ? static_cast<unsigned>(other) : lane;
      out[lane] = (members & lane_bit(from)) != 0 ? values[from] : poison_word;
      if (valid) in_range |= lane_bit(lane);
    }
    if (targets.size() > 1) warp.write_bits(targets[1], in_range);
  });
}

/// The members whose values equal `wanted` in the bits of `mask`.
Lanes holders(const Row& values, Lanes members, Word wanted, Word mask) {
  Lanes result = 0;
  for (const unsigned lane : each(members)) {
    if (((values[lane] ^ wanted) & mask) == 0) result |= lane_bit(lane);
  }
  return result;
}

Action vote(Decoder& decoder) {
  const unsigned mode = decoder.require_one({"all", "any", "uni", "ballot"});
  decoder.require(mode == 3 ? "b32" : "pred");
  const Slot target = decoder.target();
  return collective(
      decoder, decoder.predicate(), [=](Warp& warp, const Row& values, Lanes members) {
        const Lanes ayes = holders(values, members, 1, 1);
        const bool all = ayes == members;
        warp.write_all(target, std::array<Word, 4>{all, ayes != 0, all || ayes == 0, ayes}[mode]);
      });
}

Action match(Decoder& decoder) {
  const bool all = decoder.require_one({"any", "all"}) == 1;
  const Word mask = low_mask(32U << decoder.require_one({"b32", "b64"}));
  const std::vector<Slot> targets = decoder.targets();
  return collective(decoder, {decoder.source()}, [=](Warp& warp, const Row& values, Lanes members) {
    // The destructor of `cuda::pipeline` relies on this, to let one lane leave for the others.
    warp.order.synchronise(members & warp.live);
    const bool agreed = holders(values, members, values[first_lane(members)], mask) == members;
    warp.assign(targets[0], [&](unsigned lane) {
      return all && !agreed ? 0 : holders(values, members, values[lane], mask);
    });
    if (targets.size() > 1) warp.write_all(targets[1], agreed ? 1 : 0);
  });
}

Action reduce(Decoder& decoder) {
  const Combine combine(decoder);
  const Slot target = decoder.target();
  return collective(decoder, {decoder.source()}, [=](Warp& warp, const Row& values, Lanes members) {
    Word result = values[first_lane(members)];
    for (const unsigned lane : each(members & (members - 1)))
      result = combine(result, values[lane], 0);
    warp.write_all(target, result);
  });
}

Action elect(Decoder& decoder) {
  const std::vector<Slot> targets = decoder.targets();
  if (targets.size() != 2) unsupported_form();
  return collective(decoder, {targets[1]}, [targets](Warp& warp, const Row&, Lanes members) {
    warp.write_all(targets[0], first_lane(members));
    warp.write_bits(targets[1], lane_bit(first_lane(members)));
  });
}

Action active_mask(Decoder& decoder) {
  decoder.require("b32");
  return [target = decoder.target()](Warp& warp) { warp.write_all(target, warp.active); };
}

}  // namespace

void add_collective_instructions(InstructionSet& set) {
  set["shfl"] = shuffle;
  set["vote"] = vote;
  set["match"] = match;
  set["redux"] = reduce;
  set["elect"] = elect;
  set["activemask"] = active_mask;
}

}  // namespace estoc::sim
