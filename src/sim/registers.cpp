// A block's budget of registers, which `setmaxnreg` moves between its warpgroups.
#include <algorithm>

#include "decoder.hpp"

namespace estoc::sim {
namespace {

constexpr unsigned multiprocessor_registers = 1 << 16;

/// A warp that asks for more waits until others have given them up.
void set_count(Warp& warp, unsigned count, bool grows) {
  if (!warp.converge() || warp.registers == 0) return;
  if (grows ? count < warp.registers : count > warp.registers) {
    fail(Kind::misuse, "a thread with ", warp.registers, " registers cannot ",
         grows ? "grow" : "shrink", " to ", count);
  }
  const std::int64_t more = std::int64_t{count} - warp.registers;
  std::int64_t& spare = warp.block.spare_registers;
  if (more > spare) {
    if (warp.grid.diagnosing) {
      fail(Kind::misuse, "the block's registers do not suffice: a warp asks for ", more,
           " more for each thread, but the others have left it ", spare);
    }
    return warp.stall(warp.active, [] { return "registers"; });
  }
  spare -= more;
  warp.registers = count;
  ++warp.grid.changes;
}

Action set_register_count(Decoder& decoder) {
  const bool grows = decoder.require_one({"dec", "inc"}) == 1;
  decoder.ignore({"sync", "aligned", "u32"});
  const Word count = decoder.constant();
  if (count < 24 || count > 256 || count % 8 != 0) {
    fail(Kind::misuse, count, " registers is not a multiple of 8 from 24 to 256");
  }
  return [=](Warp& warp) { set_count(warp, static_cast<unsigned>(count), grows); };
}

}  // namespace

unsigned registers_at_launch(const Kernel& kernel) {
  const auto stated = [&](const char* name) -> Word {
    const auto found = kernel.attributes.find(name);
    return found == kernel.attributes.end() ? 0 : volume(found->second);
  };
  if (const Word count = stated(".maxnreg")) return static_cast<unsigned>(round_up(count, 8));
  const Word threads = round_up(std::max(stated(".maxntid"), stated(".reqntid")), 4 * warp_size);
  if (threads == 0) return 0;
  const Word share =
      multiprocessor_registers / threads / std::max<Word>(stated(".minnctapersm"), 1);
  return static_cast<unsigned>(std::min<Word>(share / 8 * 8, 256));
}

void add_register_instructions(InstructionSet& set) { set["setmaxnreg"] = set_register_count; }

}  // namespace estoc::sim
