// Branches, exits, exchanges within a warp, and the instructions that only affect timing.
#include "combine.hpp"

namespace estoc::sim {
namespace {

std::vector<std::uint32_t> labels(Decoder& decoder) {
  const Operand& operand = decoder.next();
  if (operand.shape != Shape::single || operand.values[0].labels.empty()) {
    fail(Kind::malformed, "a branch needs a label");
  }
  return operand.values[0].labels;
}

Action branch(Decoder& decoder) {
  decoder.take("uni");
  return [target = labels(decoder).front()](Warp& warp) { warp.jump(warp.active, target); };
}

Action indexed_branch(Decoder& decoder) {
  decoder.require("idx");
  decoder.take("uni");
  const Slot index = decoder.source();
  return [index, targets = labels(decoder)](Warp& warp) {
    for (const unsigned lane : each(warp.active)) {
      const auto choice = static_cast<std::uint32_t>(warp.read(index)[lane]);
      if (choice >= targets.size()) {
        fail(Kind::out_of_bounds, "branch index ", choice, " in a table of ", targets.size());
      }
      warp.jump(lane_bit(lane), targets[choice]);
    }
  };
}

Action leave(Decoder& /*decoder*/) { return &Warp::exit; }

/// Takes the member mask, which is the last operand. `exchange(warp)` runs once for each group of
/// lanes that name each other, when all of them have come, with just those lanes active.
Action collective(Decoder& decoder, Action exchange) {
  decoder.require("sync");
  return [mask = decoder.source(), exchange = std::move(exchange)](Warp& warp) {
    for (Lanes rest = warp.active; rest != 0;) {
      const unsigned lane = first_lane(rest);
      const auto members = static_cast<Lanes>(warp.read(mask)[lane]);
      if ((members & lane_bit(lane)) == 0) {
        fail(Kind::misuse, "lane ", lane, " is not in its own member mask ", hex(members));
      }
      warp.active = rest & members;
      rest &= ~members;
      if (warp.converge(members)) exchange(warp);
    }
  };
}

Action shuffle(Decoder& decoder) {
  const unsigned mode = decoder.require_one({"up", "down", "bfly", "idx"});
  decoder.require("b32");
  const std::vector<Slot> targets = decoder.targets();
  const std::array sources{decoder.source(), decoder.source(), decoder.source()};
  return collective(decoder, [=](Warp& warp) {
    const Row values = warp.read(sources[0]);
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
      out[lane] = (warp.active & lane_bit(from)) != 0 ? values[from] : poison_word;
      if (valid) in_range |= lane_bit(lane);
    }
    if (targets.size() > 1) warp.write_bits(targets[1], in_range);
  });
}

Action vote(Decoder& decoder) {
  const unsigned mode = decoder.require_one({"all", "any", "uni", "ballot"});
  decoder.type();
  const Slot target = decoder.target();
  const Predicate predicate = decoder.predicate();
  return collective(decoder, [=](Warp& warp) {
    const Lanes ayes = warp.test(predicate) & warp.active;
    const bool all = ayes == warp.active;
    warp.write_all(target, std::array<Word, 4>{all, ayes != 0, all || ayes == 0, ayes}[mode]);
  });
}

Action reduce(Decoder& decoder) {
  const Combine combine(decoder);
  const Slot target = decoder.target();
  const Slot source = decoder.source();
  return collective(decoder, [=](Warp& warp) {
    Word result = warp.uniform(source);
    for (const unsigned lane : each(warp.active & (warp.active - 1))) {
      result = combine(result, warp.read(source)[lane], 0);
    }
    warp.write_all(target, result);
  });
}

Action elect(Decoder& decoder) {
  const std::vector<Slot> targets = decoder.targets();
  if (targets.size() != 2) unsupported_form();
  return collective(decoder, [targets](Warp& warp) {
    warp.write_all(targets[0], first_lane(warp.active));
    warp.write_bits(targets[1], lane_bit(first_lane(warp.active)));
  });
}

Action active_mask(Decoder& decoder) {
  decoder.require("b32");
  return [target = decoder.target()](Warp& warp) { warp.write_all(target, warp.active); };
}

Action sleep(Decoder& decoder) {
  decoder.require("u32");
  decoder.source();
  return do_nothing;
}

Action set_register_limit(Decoder& decoder) {
  decoder.require_one({"inc", "dec"});
  decoder.ignore({"sync", "aligned", "u32"});
  const Word count = decoder.constant();
  if (count < 24 || count > 256 || count % 8 != 0) {
    fail(Kind::misuse, count, " registers is not a multiple of 8 from 24 to 256");
  }
  return [](Warp& warp) { warp.converge(); };
}

/// Kernels run one after another, so the one before has always finished.
Action grid_dependency(Decoder& decoder) {
  if (decoder.require_one({"wait", "launch_dependents"}) != 0) return do_nothing;
  return [](Warp& warp) { warp.cluster.waited_for_previous_kernel = true; };
}

Action trap(Decoder& /*decoder*/) {
  return [](Warp& warp) { fail(Kind::misuse, "lane ", first_lane(warp.active), " trapped"); };
}

}  // namespace

void add_control_instructions(InstructionSet& set) {
  set["bra"] = branch;
  set["brx"] = indexed_branch;
  set["exit"] = leave;
  set["trap"] = trap;
  set["shfl"] = shuffle;
  set["vote"] = vote;
  set["redux"] = reduce;
  set["elect"] = elect;
  set["activemask"] = active_mask;
  set["nanosleep"] = sleep;
  set["setmaxnreg"] = set_register_limit;
  set["griddepcontrol"] = grid_dependency;
}

}  // namespace estoc::sim
