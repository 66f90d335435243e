// The rules for when two accesses race, and the upkeep that keeps their lists short.
#include "shadow.hpp"

#include <algorithm>

#include "program.hpp"

namespace estoc::sim {
namespace {

/// How many unordered accesses a byte is sure to remember. Shared memory has room for a read by
/// each warp of a block; global memory may be read by any number of blocks.
constexpr unsigned shared_read_depth = 32;
constexpr unsigned short_depth = 4;
constexpr std::int32_t growth_before_thinning = 12;

/// A count for each byte of a chunk, up to a power of two. Each mask holds one binary digit of all.
struct ByteCounts {
  void add(ByteMask carry) {
    for (unsigned digit = 0; digit < first_lane(limit); ++digit) {
      carry &= std::exchange(digits[digit], digits[digit] ^ carry);
    }
    full |= carry;
  }

  unsigned limit;
  std::array<ByteMask, first_lane(shared_read_depth)> digits{};
  ByteMask full = 0;
};

/// Whether both are atomic, volatile or ordered, each with a scope that holds the other's thread.
bool are_strong(const Accessor& accessor, const Record& earlier) {
  const Record& later = accessor.record;
  if (later.reach == Reach::weak || earlier.reach == Reach::weak) return false;
  if (later.in_lockstep && earlier.in_lockstep && later.warp == earlier.warp &&
      later.cluster == earlier.cluster) {
    return false;
  }
  const Reach narrower = std::min(later.reach, earlier.reach);
  if (narrower == Reach::grid) return true;
  return later.cluster == earlier.cluster &&
         (narrower == Reach::cluster ||
          later.warp / accessor.warps_in_block == earlier.warp / accessor.warps_in_block);
}

/// A loop of compare-and-swap starts from a plain read, whose value the swap then checks.
bool is_swap(const Record& write) { return write.instruction->opcode.contains(".cas"); }

/// An atomic reads too, so it matters to it whether even an equal write comes first.
bool is_atomic(const Record& write) {
  return write.instruction->opcode.starts_with("atom") ||
         write.instruction->opcode.starts_with("red");
}

bool are_equal(ByteMask which, ByteMask bytes, const std::byte* first, const std::byte* second) {
  for (const unsigned index : each(which >> first_lane(bytes))) {
    if (first[index] != second[index]) return false;
  }
  return true;
}

/// Whether the two differ at most in their time, their instruction, and which lanes and bytes.
bool is_same_agent(const Record& first, const Record& second) {
  return first.agent == second.agent && first.cluster == second.cluster &&
         first.reach == second.reach && first.share == second.share &&
         (first.share == 0 || first.lanes == second.lanes);
}

}  // namespace

inline bool Shadow::is_ordered(const Accessor& accessor, Lanes lanes, const Record& earlier,
                               bool earlier_writes) const {
  const bool needs_fence = earlier_writes && earlier.by_thread && accessor.asynchronous_proxy;
  return accessor.follows(earlier, lanes) &&
         (!needs_fence ||
          earlier.is_in(accessor.viewpoint->known.layers[proxy_], accessor.record.cluster));
}

inline ByteMask Shadow::unordered(const Accessor& accessor, ByteMask bytes, const Record& earlier,
                                  bool earlier_writes) const {
  const Record& later = accessor.record;
  if (bytes == 0 || are_strong(accessor, earlier) ||
      is_ordered(accessor, later.lanes, earlier, earlier_writes)) {
    return 0;
  }
  if (later.share == 0 && earlier.share == 0) return bytes;
  const bool same_threads = later.share == earlier.share && later.lanes == earlier.lanes &&
                            later.warp == earlier.agent && later.cluster == earlier.cluster;
  ByteMask racing = 0;
  for (const unsigned byte : each(same_threads ? 0 : bytes)) {
    if (!is_ordered(accessor, later.at(byte).lanes, earlier.at(byte), earlier_writes)) {
      racing |= 1U << byte;
    }
  }
  return racing;
}

inline std::uint32_t* Shadow::trim(Cell::List& list, std::uint32_t* link, ByteMask bytes) {
  Record& record = records_[*link];
  record.bytes &= ~bytes;
  if (record.bytes != 0) return &record.next;
  const std::uint32_t after = std::exchange(record.next, spare_);
  spare_ = std::exchange(*link, after);
  list.growth = list.first == 0 ? 0 : list.growth - 1;
  return link;
}

inline void Shadow::add(Cell::List& list, ByteMask bytes, const Record& record, unsigned depth) {
  if (Record& latest = records_[list.first]; list.first != 0 && is_same_agent(latest, record)) {
    const bool together = latest.instruction == record.instruction && latest.time == record.time;
    if (together && (latest.bytes == bytes || latest.lanes == record.lanes)) {
      latest.lanes |= record.lanes;
      latest.bytes |= bytes;
      return;
    }
  }
  std::uint32_t index = spare_;
  if (index == 0) {
    index = static_cast<std::uint32_t>(records_.size());
    records_.emplace_back();
  }
  Record& added = records_[index];
  spare_ = added.next;
  added = record;
  added.bytes = bytes;
  added.next = std::exchange(list.first, index);
  if (++list.growth > growth_before_thinning) thin(list, depth);
}

/// From the latest access back, drops the bytes that the same lanes touched again, and then the
/// accesses whose bytes all have `depth` later ones.
void Shadow::thin(Cell::List& list, unsigned depth) {
  constexpr std::size_t buckets = 32;
  constexpr std::size_t bucket_size = 8;
  std::array<std::array<const Record*, bucket_size>, buckets> later;
  std::array<unsigned, buckets> sizes{};
  std::array<ByteCounts, 2> counts{ByteCounts{depth}, ByteCounts{depth}};
  std::int32_t kept = 0;
  for (std::uint32_t* link = &list.first; *link != 0;) {
    const Record& record = records_[*link];
    const std::size_t bucket = (record.agent + record.cluster * 7) % buckets;
    ByteCounts& count = counts[record.reach == Reach::weak ? 1 : 0];
    ByteMask dropped = count.full;
    for (const Record* other :
         std::span(later[bucket]).first(std::min<std::size_t>(sizes[bucket], bucket_size))) {
      const bool supersedes = is_same_agent(*other, record) && other->time >= record.time &&
                              (record.lanes & ~other->lanes) == 0;
      if (supersedes) dropped |= other->bytes;
    }
    link = trim(list, link, dropped);
    if (record.bytes == 0) continue;
    ++kept;
    later[bucket][sizes[bucket]++ % bucket_size] = &record;
    count.add(record.bytes);
  }
  list.growth = -kept;
}

void Shadow::read(Cell& cell, Word chunk, ByteMask bytes, const Accessor& accessor) {
  for (std::uint32_t index = cell.writes.first; index != 0; index = records_[index].next) {
    const Record& earlier = records_[index];
    for (const Accessor* reader = &accessor; reader != nullptr; reader = reader->partner) {
      const ByteMask racing = unordered(*reader, earlier.bytes & bytes, earlier, true);
      if (racing != 0 && !is_swap(earlier)) report(chunk, racing, *reader, false, earlier, true);
    }
  }
  add(cell.reads, bytes, accessor.record,
      proxy_ == Knowledge::shared_proxy ? shared_read_depth : short_depth);
}

void Shadow::write(Cell& cell, Word chunk, ByteMask bytes, const Accessor& accessor,
                   const std::byte* present, const std::byte* incoming) {
  for (Cell::List* list : {&cell.writes, &cell.reads}) {
    const bool writes = list == &cell.writes;
    for (std::uint32_t* link = &list->first; *link != 0;) {
      const Record& earlier = records_[*link];
      const ByteMask overlap = earlier.bytes & bytes;
      const ByteMask racing = unordered(accessor, overlap, earlier, writes);
      const auto is_harmless = [&] {
        if (!writes) return is_swap(accessor.record);
        return !is_atomic(earlier) && !is_atomic(accessor.record) &&
               are_equal(racing, bytes, present, incoming);
      };
      if (racing != 0 && !is_harmless()) report(chunk, racing, accessor, true, earlier, writes);
      // A later atomic need not follow this one, so a strong write hides nothing that came before.
      link = trim(*list, link, accessor.record.reach == Reach::weak ? overlap & ~racing : 0);
    }
  }
  cell.written |= bytes;
  add(cell.writes, bytes, accessor.record, short_depth);
}

void Shadow::report(Word chunk, ByteMask bytes, const Accessor& accessor, bool writes,
                    const Record& earlier, bool earlier_writes) const {
  const unsigned byte = first_lane(bytes);
  const bool shared = proxy_ == Knowledge::shared_proxy;
  std::string text = join(writes ? "a write" : "a read", " of ", shared ? "shared" : "global",
                          " address ", hex(chunk + byte));
  if (accessor.follows(earlier.at(byte), accessor.record.at(byte).lanes)) {
    text += " follows a thread's write with no fence.proxy.async between them";
  } else {
    text += join(" is not ordered with another ", earlier_writes ? "write" : "read");
    if (accessor.record.reach != Reach::weak && earlier.reach != Reach::weak) {
      text += earlier.in_lockstep && accessor.record.in_lockstep
                  ? "; volatile does not keep a warp's lanes in step"
                  : ", as their scopes do not hold both threads";
    }
  }
  throw Conflict(Kind::race, text, earlier, accessor.record.warp);
}

}  // namespace estoc::sim
