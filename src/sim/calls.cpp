// Calls and returns, and the instructions that move the top of a thread's stack.
#include <algorithm>
#include <cstring>

#include "decoder.hpp"
#include "system_calls.hpp"

namespace estoc::sim {
namespace {

/// The values of a list of parameters or results, one after another.
using Packet = std::vector<std::byte>;

std::byte* bytes_of(Warp& warp, unsigned lane, const Carrier& carrier, Word& word) {
  if (!carrier.in_memory) return reinterpret_cast<std::byte*>(&word);
  return warp.stacks[lane].at(warp.read(carrier.slot)[lane], carrier.bytes);
}

/// Reads `from`, as values for `to`.
Packet pack(Warp& warp, unsigned lane, const std::vector<Carrier>& from,
            const std::vector<Carrier>& to) {
  if (from.size() != to.size()) {
    fail(Kind::misuse, "a call passes ", from.size(), " values where ", to.size(), " are taken");
  }
  Packet packet;
  for (std::size_t index = 0; index < from.size(); ++index) {
    const Word bytes = to[index].bytes;
    if (from[index].in_memory ? from[index].bytes != bytes : bytes > sizeof(Word)) {
      fail(Kind::misuse, "a call passes ", from[index].bytes, " bytes where ", bytes, " are taken");
    }
    Word word = warp.read(from[index].slot)[lane];
    const std::byte* data = bytes_of(warp, lane, from[index], word);
    packet.insert(packet.end(), data, data + bytes);
  }
  return packet;
}

void unpack(Warp& warp, unsigned lane, const Packet& packet, const std::vector<Carrier>& to) {
  const std::byte* next = packet.data();
  for (const Carrier& carrier : to) {
    Word word = 0;
    std::copy_n(next, carrier.bytes, bytes_of(warp, lane, carrier, word));
    if (!carrier.in_memory) warp.write(carrier.slot)[lane] = word;
    next += carrier.bytes;
  }
}

void enter(Warp& warp, unsigned lane, const Routine& routine, const std::vector<Carrier>& arguments,
           const std::vector<Carrier>& results, std::uint32_t return_to) {
  Stack& stack = warp.stacks[lane];
  if (stack.calls.size() == Stack::max_calls) {
    fail(Kind::out_of_bounds, "calls nest more than ", Stack::max_calls, " deep");
  }
  const Packet packet = pack(warp, lane, arguments, routine.parameters);
  Frame frame{&routine, &results, return_to, stack.size(), {}};
  if (std::ranges::find(stack.calls, &routine, &Frame::routine) != stack.calls.end()) {
    for (const Slot slot : routine.slots) frame.saved.push_back(warp.read(slot)[lane]);
  }
  const Word base = stack.allocate(routine.frame_bytes, routine.frame_alignment);
  // Saved registers count towards the stack's limit.
  stack.allocate(frame.saved.size() * sizeof(Word), 1);
  stack.calls.push_back(std::move(frame));
  for (const auto& [slot, offset] : routine.locals) warp.write(slot)[lane] = base + offset;
  unpack(warp, lane, packet, routine.parameters);
  warp.jump(lane_bit(lane), routine.entry);
}

void leave(Warp& warp, unsigned lane) {
  Stack& stack = warp.stacks[lane];
  const Frame frame = std::move(stack.calls.back());
  stack.calls.pop_back();
  const Packet packet = pack(warp, lane, frame.routine->results, *frame.results);
  stack.shrink(frame.previous_size);
  for (std::size_t index = 0; index < frame.saved.size(); ++index) {
    warp.write(frame.routine->slots[index])[lane] = frame.saved[index];
  }
  unpack(warp, lane, packet, *frame.results);
  warp.jump(lane_bit(lane), frame.return_to);
}

std::vector<Carrier> carriers(Decoder& decoder, bool written) {
  if (!decoder.more() || decoder.peek().shape != Shape::list) return {};
  std::vector<Carrier> list;
  for (const Value& value : decoder.next().values) {
    if (!value.opaque.empty()) fail(Kind::unsupported, "the simulator lacks ", value.opaque);
    if (!value.labels.empty() || (written && !value.local_bytes && value.register_bits == 0)) {
      fail(Kind::malformed, "a call's operands must be parameters or registers");
    }
    list.push_back(value.carrier());
  }
  return list;
}

Action call_system(const std::string& name, const std::vector<Carrier>& arguments,
                   const std::vector<Carrier>& results) {
  const SystemCall function = find_system_call(name);
  std::vector<Carrier> taken;
  taken.reserve(function.parameter_bytes.size());
  for (const Word bytes : function.parameter_bytes) taken.push_back({0, bytes, false});
  if (results.size() > 1 || (results.size() == 1 && results[0].bytes > sizeof(Word))) {
    fail(Kind::malformed, name, " has no such result");
  }
  return [=](Warp& warp) {
    for (const unsigned lane : each(warp.active)) {
      const Packet packet = pack(warp, lane, arguments, taken);
      std::vector<Word> values;
      const std::byte* next = packet.data();
      for (const Word bytes : function.parameter_bytes) {
        std::memcpy(&values.emplace_back(), next, bytes);
        next += bytes;
      }
      const auto result =
          std::bit_cast<std::array<std::byte, sizeof(Word)>>(function.run(warp, lane, values));
      unpack(warp, lane, {result.begin(), result.end()}, results);
    }
  };
}

Action call(Decoder& decoder) {
  decoder.take("uni");
  const std::vector<Carrier> results = carriers(decoder, true);
  const Operand& callee = decoder.next();
  if (callee.shape != Shape::single || !callee.values[0].labels.empty()) {
    fail(Kind::malformed, "a call needs a function");
  }
  const std::vector<Carrier> arguments = carriers(decoder, false);
  if (decoder.more()) decoder.next();  // An indirect call's prototype, or its possible targets.
  const Value& value = callee.values[0];
  if (!value.opaque.empty()) return call_system(value.opaque, arguments, results);
  return [results, arguments, address = value.slot](Warp& warp) {
    const std::uint32_t return_to = warp.next();
    const auto& routines = warp.grid.kernel.routines;
    for (const unsigned lane : each(warp.active)) {
      const Word target = warp.read(address)[lane];
      const auto found = routines.find(target);
      if (found == routines.end()) {
        fail(Kind::out_of_bounds, "a call to ", hex(target), ", which is no function's address");
      }
      enter(warp, lane, found->second, arguments, results, return_to);
    }
    warp.account();
  };
}

Action return_or_exit(Decoder& decoder) {
  decoder.take("uni");
  return [](Warp& warp) {
    if (warp.stacks[first_lane(warp.active)].calls.empty()) return warp.exit();
    for (const unsigned lane : each(warp.active)) leave(warp, lane);
  };
}

Action allocate(Decoder& decoder) {
  decoder.require_one({"u32", "u64"});
  const Slot target = decoder.target();
  const Slot size = decoder.source();
  const Word alignment = decoder.more() ? decoder.constant() : 8;
  if (!std::has_single_bit(alignment) || alignment > Stack::max_bytes) {
    fail(Kind::malformed, "an alignment must be a power of two");
  }
  return [=](Warp& warp) {
    warp.assign(target, [&](unsigned lane) {
      return warp.stacks[lane].allocate(static_cast<std::uint32_t>(warp.read(size)[lane]),
                                        alignment);
    });
    warp.account();
  };
}

Action save_stack(Decoder& decoder) {
  decoder.require_one({"u32", "u64"});
  return [target = decoder.target()](Warp& warp) {
    warp.assign(target, [&](unsigned lane) { return warp.stacks[lane].size(); });
  };
}

Action restore_stack(Decoder& decoder) {
  decoder.require_one({"u32", "u64"});
  return [source = decoder.source()](Warp& warp) {
    for (const unsigned lane : each(warp.active)) {
      warp.stacks[lane].shrink(static_cast<std::uint32_t>(warp.read(source)[lane]));
    }
  };
}

}  // namespace

void add_call_instructions(InstructionSet& set) {
  set["call"] = call;
  set["ret"] = return_or_exit;
  set["alloca"] = allocate;
  set["stacksave"] = save_stack;
  set["stackrestore"] = restore_stack;
}

}  // namespace estoc::sim
