// Branches, exits, and the instructions that only affect timing.
#include "decoder.hpp"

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

Action count_event(Decoder& decoder) {
  decoder.take("mask");
  decoder.constant();
  return do_nothing;
}

Action sleep(Decoder& decoder) {
  decoder.require("u32");
  decoder.source();
  return do_nothing;
}

/// Kernels run one after another, so the one before has always finished.
Action grid_dependency(Decoder& decoder) {
  if (decoder.require_one({"wait", "launch_dependents"}) != 0) return do_nothing;
  return [](Warp& warp) { warp.order.learn(warp.active, warp.cluster.previous_kernel, {1}); };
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
  set["pmevent"] = count_event;
  set["nanosleep"] = sleep;
  set["griddepcontrol"] = grid_dependency;
}

}  // namespace estoc::sim
