// A block's shared memory: its bounds, its races, and which of its bytes have been written.
#pragma once

#include <optional>
#include <vector>

#include "shadow.hpp"
#include "shared_layout.hpp"

namespace estoc::sim {

/// Where a swizzle of `span` bytes (0, 32, 64 or 128) puts the byte at `address`.
constexpr Word swizzle(Word address, Word span) {
  return span == 0 ? address : address ^ (address >> 3 & (span - 16));
}

/// What unwritten shared memory holds, and the launch's first reads of any. They are no fault at
/// once, as a write that follows may show the mistake to be a race.
struct Unwritten {
  struct Read {
    Record record;
    Word offset = 0;
  };

  std::byte fill{0xff};       ///< NaN in every floating type.
  std::optional<Read> plain;  ///< A thread's load, of which no byte was written.
  std::optional<Read> blind;  ///< Any other read. It is a mistake only if a result depends on it.
};

class SharedMemory {
 public:
  static constexpr Word first = SharedLayout::first;
  static constexpr Word max_bytes = 232448;

  SharedMemory(const SharedLayout& layout, Word dynamic_offset, Word dynamic_bytes,
               Unwritten& unwritten);

  /// Checks the bounds only.
  std::byte* at(Word offset, Word bytes) {
    if (offset < begin_ || offset + bytes > bytes_.size()) report_outside(offset, bytes);
    return bytes_.data() + offset;
  }

  /// Reads and writes stay within a chunk.
  const std::byte* read(Word offset, Word bytes, const Accessor& accessor) {
    const std::byte* data = at(offset, bytes);
    const ByteMask mask = mask_of(offset, bytes);
    Cell& cell = cell_at(offset, mask);
    if (offset < first) return data;
    shadow_.read(cell, offset / chunk_bytes * chunk_bytes, mask, accessor);
    if ((mask & ~cell.written) != 0) note_if_unwritten(offset, bytes, accessor);
    return data;
  }

  /// True if the memory held something else before.
  bool write(Word offset, std::span<const std::byte> values, const Accessor& accessor) {
    std::byte* data = at(offset, values.size());
    const ByteMask mask = mask_of(offset, values.size());
    Cell& cell = cell_at(offset, mask);
    if (offset >= first) {
      shadow_.write(cell, offset / chunk_bytes * chunk_bytes, mask, accessor, data, values.data());
    }
    return overwrite(data, values);
  }

  void note_if_unwritten(Word offset, Word bytes, const Accessor& accessor);

 private:
  static ByteMask mask_of(Word offset, Word bytes) {
    return static_cast<ByteMask>(((1U << bytes) - 1) << offset % chunk_bytes);
  }
  Cell& cell_at(Word offset, ByteMask mask) {
    Cell& cell = cells_[offset / chunk_bytes];
    if ((cell.excluded & mask) != 0) report_gap(offset, lane_count(mask));
    return cell;
  }
  [[noreturn]] void report_gap(Word offset, Word bytes) const;
  [[noreturn]] void report_outside(Word offset, Word bytes) const;

  const SharedLayout& layout_;
  Word begin_;
  std::vector<std::byte> bytes_;
  std::vector<Cell> cells_;
  Shadow shadow_{Knowledge::shared_proxy};
  Unwritten& unwritten_;
};

}  // namespace estoc::sim
