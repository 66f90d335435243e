// The slow paths of shared memory: reads of unwritten bytes, and the wording of faults.
#include "shared_memory.hpp"

#include <algorithm>

namespace estoc::sim {

SharedMemory::SharedMemory(const SharedLayout& layout, Word end, Unwritten& unwritten)
    : layout_(layout),
      bytes_(end, unwritten.fill),
      cells_(round_up(end, chunk_bytes) / chunk_bytes),
      unwritten_(unwritten) {
  for (const auto& [offset, bytes] : layout.gaps()) {
    for_each_chunk(offset, bytes, [this](Word chunk, ByteMask mask) {
      cells_[chunk / chunk_bytes].excluded |= mask;
    });
  }
}

void SharedMemory::note_if_unwritten(Word offset, Word bytes, const Accessor& accessor) {
  const ByteMask mask = mask_of(offset, bytes);
  const ByteMask written = cells_[offset / chunk_bytes].written & mask;
  if (written == mask) return;
  // Compilers widen loads over padding, so one that is partly written may be meant.
  auto& earliest = accessor.reads_blindly || written != 0 ? unwritten_.blind : unwritten_.plain;
  if (!earliest) earliest = {accessor.record, offset};
}

void SharedMemory::report_gap(Word offset, Word bytes) const {
  const auto gap = std::ranges::find_if(layout_.gaps(), [&](const SharedLayout::Gap& each) {
    return offset < each.offset + each.bytes;
  });
  fail(Kind::out_of_bounds, bytes, " bytes at shared address ", hex(offset),
       " are outside every variable: one ends at ", hex(gap->offset),
       ", and the next may start at ", hex(gap->offset + gap->bytes));
}

void SharedMemory::report_outside(Word offset, Word bytes) const {
  fail(Kind::out_of_bounds, bytes, " bytes at shared address ", hex(offset),
       " are outside the block's shared memory [", hex(first), ", ", hex(bytes_.size()), ")");
}

}  // namespace estoc::sim
