// Remembers the accesses to each 16 bytes of memory, and finds those that nothing orders.
#pragma once

#include <cstddef>
#include <cstring>
#include <span>

#include "fault.hpp"
#include "numbers.hpp"
#include "ordering.hpp"

namespace estoc::sim {

struct Instruction;

/// Memory is watched in chunks of this size. One bit of a `ByteMask` stands for each byte.
constexpr Word chunk_bytes = 16;
using ByteMask = std::uint16_t;

/// One access: who made it, and what a thread must know to be sure that it has ended.
struct Record {
  const Instruction* instruction = nullptr;
  ClusterIndex cluster = 0;
  Agent warp = 0;
  /// Its warp, unless it is asynchronous and something else tells of its end.
  Agent agent = 0;
  Time time = 0;
  Lanes lanes = 0;
  std::uint32_t next = 0;
  ByteMask bytes = 0;
  Reach reach = Reach::weak;
  bool by_thread : 1 = true;  ///< TMA and wgmma see such a write only after a proxy fence.
  /// Volatile, by several lanes at addresses of their own: data, and not a flag among them.
  bool in_lockstep : 1 = false;
  /// If not zero, the lanes are neighbours that divide a whole chunk, and each has this many bytes.
  unsigned share : 4 = 0;

  /// The part that the lanes at one of the chunk's bytes made.
  [[nodiscard]] Record at(unsigned byte) const {
    Record part = *this;
    if (share != 0) part.lanes = lane_bit(first_lane(lanes) + (byte >> first_lane(share)));
    return part;
  }

  [[nodiscard]] bool is_in(const Clock& clock, ClusterIndex viewer) const {
    return (cluster == viewer ? clock[agent] : clock.foreign(cluster, agent)).covers(lanes, time);
  }
};

/// An access that is being made, with what its thread knew when it issued the instruction.
struct Accessor {
  [[nodiscard]] bool follows(const Record& earlier) const { return follows(earlier, record.lanes); }

  /// For just some of its lanes.
  [[nodiscard]] bool follows(const Record& earlier, Lanes lanes) const {
    const Clock& seen = viewpoint->known.layers[Knowledge::seen];
    if (earlier.agent != record.warp || earlier.cluster != record.cluster) {
      return earlier.is_in(seen, record.cluster);
    }
    const bool alone = (lanes & (lanes - 1)) == 0 && earlier.time <= issued;
    const Lanes others = alone ? earlier.lanes & ~lanes : earlier.lanes;
    return others == 0 || viewpoint->own.covers(others, earlier.time) ||
           seen[earlier.agent].covers(others, earlier.time);
  }

  /// The same access, which ends at `time` of `agent`.
  [[nodiscard]] Accessor ending(Agent agent, Time time) const {
    Accessor result = *this;
    result.record.agent = agent;
    result.record.time = time;
    return result;
  }

  Record record;
  Time issued = 0;
  bool asynchronous_proxy = false;
  /// A matrix or a box is read whole, though part of it may be unwritten and never used.
  bool reads_blindly = false;
  unsigned warps_in_block = 1;
  const Viewpoint* viewpoint = nullptr;
  std::shared_ptr<const Viewpoint> kept{};  ///< The viewpoint of an access that is made later.
  const Accessor* partner = nullptr;        ///< Another warp that makes the same access.
};

/// A fault that involves an earlier access too.
class Conflict : public Violation {
 public:
  Conflict(Kind conflict_kind, const std::string& text, const Record& earlier_access,
           Agent later_warp)
      : Violation(conflict_kind, text), earlier(earlier_access), warp(later_warp) {}

  Record earlier;
  Agent warp;
};

/// The past of one chunk: lists of the writes and the reads that a later access could race with.
struct Cell {
  struct List {
    std::uint32_t first = 0;
    std::int32_t growth = 0;  ///< Its length, less twice what was left when it was last thinned.
  };

  List writes;
  List reads;
  ByteMask written = 0;
  ByteMask excluded = 0;  ///< The bytes that lie between shared variables.
};

/// Calls `visit(address of a chunk, its bytes)` for each chunk that the range touches.
template <class Visit>
void for_each_chunk(Word address, Word bytes, const Visit& visit) {
  const Word end = address + bytes;
  for (Word next = address; next < end;) {
    const Word chunk = next / chunk_bytes * chunk_bytes;
    const Word stop = std::min(end, chunk + chunk_bytes);
    visit(chunk, static_cast<ByteMask>((1U << (stop - chunk)) - (1U << (next - chunk))));
    next = stop;
  }
}

/// True if the memory held something else before. Storing what is there already is no change, so a
/// spin loop that does so is still seen to wait.
inline bool overwrite(std::byte* data, std::span<const std::byte> values) {
  if (std::memcmp(data, values.data(), values.size()) == 0) return false;
  std::memcpy(data, values.data(), values.size());
  return true;
}

/// The lists of the cells of one memory.
class Shadow {
 public:
  explicit Shadow(Knowledge::Layer proxy) : proxy_(proxy) {}

  /// Each throws a `Conflict` if the access races with an earlier one. `chunk` is for the message.
  void read(Cell& cell, Word chunk, ByteMask bytes, const Accessor& accessor);
  /// `present` and `incoming` point at the values of the first of `bytes`.
  void write(Cell& cell, Word chunk, ByteMask bytes, const Accessor& accessor,
             const std::byte* present, const std::byte* incoming);

  /// Calls `visit` with the bytes of each lane's access in the list.
  template <class Visit>
  void for_each_access(const Cell::List& list, const Visit& visit) const {
    for (std::uint32_t index = list.first; index != 0; index = records_[index].next) {
      const Record& record = records_[index];
      const Word share = record.share == 0 ? chunk_bytes : record.share;
      for (Word byte = 0; byte < chunk_bytes; byte += share) {
        visit(static_cast<ByteMask>(record.bytes & low_mask(share) << byte));
      }
    }
  }

 private:
  /// Whether these lanes of the accessor, but not of its partners, are ordered after `earlier`.
  [[nodiscard]] bool is_ordered(const Accessor& accessor, Lanes lanes, const Record& earlier,
                                bool earlier_writes) const;
  /// Those of `bytes` in which it is not.
  [[nodiscard]] ByteMask unordered(const Accessor& accessor, ByteMask bytes, const Record& earlier,
                                   bool earlier_writes) const;
  [[noreturn]] void report(Word chunk, ByteMask bytes, const Accessor& accessor, bool writes,
                           const Record& earlier, bool earlier_writes) const;
  /// Takes `bytes` from the record at `link`, and gives the link to the one after it.
  std::uint32_t* trim(Cell::List& list, std::uint32_t* link, ByteMask bytes);
  void add(Cell::List& list, ByteMask bytes, const Record& record, unsigned depth);
  void thin(Cell::List& list, unsigned depth);

  Knowledge::Layer proxy_;
  std::vector<Record> records_{1};  ///< Index 0 ends a list.
  std::uint32_t spare_ = 0;
};

}  // namespace estoc::sim
