// The slow paths of shared memory: reads of unwritten bytes, and the wording of faults.
#include "shared_memory.hpp"

#include <algorithm>

namespace estoc::sim {

SharedMemory::SharedMemory(const SharedLayout& layout, Word dynamic_offset, Word dynamic_bytes,
                           Unwritten& unwritten)
    : layout_(layout),
      begin_(layout.begin()),
      bytes_(dynamic_offset + dynamic_bytes, unwritten.fill),
      cells_(round_up(bytes_.size(), chunk_bytes) / chunk_bytes),
      unwritten_(unwritten) {
  for (Word offset = begin_; offset < SharedLayout::scratch.end; ++offset) {
    bytes_[offset] = {};
    cells_[offset / chunk_bytes].written |= mask_of(offset, 1);
  }
  const auto& variables = layout.variables();
  for (std::size_t index = 0; index < variables.size(); ++index) {
    const Word next = index + 1 < variables.size() ? variables[index + 1].begin : dynamic_offset;
    for_each_chunk(
        variables[index].end, next - variables[index].end,
        [this](Word chunk, ByteMask mask) { cells_[chunk / chunk_bytes].excluded |= mask; });
  }
}

void SharedMemory::note_if_unwritten(Word offset, Word bytes, const Accessor& accessor) {
  const Word share = accessor.record.share == 0 ? bytes : accessor.record.share;
  for (Word next = offset; next < offset + bytes; next += share) {
    const ByteMask mask = mask_of(next, share);
    const ByteMask written = cells_[next / chunk_bytes].written & mask;
    if (written == mask) continue;
    // Compilers widen loads over padding, so one that is partly written may be meant.
    auto& earliest = accessor.reads_blindly || written != 0 ? unwritten_.blind : unwritten_.plain;
    if (!earliest) earliest = {accessor.record, next};
  }
}

void SharedMemory::report_gap(Word offset, Word bytes) const {
  const auto& variables = layout_.variables();
  const auto [begin, end] = *std::prev(
      std::ranges::upper_bound(variables, offset + bytes - 1, {}, &SharedLayout::Range::begin));
  fail(Kind::out_of_bounds, bytes, " bytes at shared address ", hex(offset),
       " are outside every variable; the one before is [", hex(begin), ", ", hex(end), ")");
}

void SharedMemory::report_outside(Word offset, Word bytes) const {
  fail(Kind::out_of_bounds, bytes, " bytes at shared address ", hex(offset),
       " are outside the block's shared memory [", hex(first), ", ", hex(bytes_.size()), ")");
}

}  // namespace estoc::sim
