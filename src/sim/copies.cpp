// Asynchronous copies: `cp.async`, and `cp.async.bulk` with or without a tensor map.
#include <algorithm>
#include <cstring>

#include "decoder.hpp"
#include "tensor_map.hpp"

namespace estoc::sim {
namespace {

/// The bytes of a box in the order of its rows.
using Image = std::vector<std::byte>;

Image gather(GlobalMemory& memory, const Box& box, const Accessor& reader) {
  Image image(box.bytes());
  std::byte* next = image.data();
  for (const BoxRow& row : box.rows) {
    if (row.bytes != 0) {
      std::memcpy(next + row.skip, memory.read(row.address, row.bytes, reader), row.bytes);
    }
    next += box.row_bytes;
  }
  return image;
}

void scatter(GlobalMemory& memory, const Box& box, const Image& image, const Accessor& writer) {
  const std::byte* next = image.data();
  for (const BoxRow& row : box.rows) {
    if (row.bytes != 0) {
      // The hardware clips a store only between chunks, so it overruns a ragged row.
      memory.write(row.address, {next + row.skip, round_up(row.bytes, chunk_bytes)}, writer);
    }
    next += box.row_bytes;
  }
}

Image read_image(SharedMemory& memory, Word offset, const Box& box, const Accessor& reader) {
  Image image(box.bytes());
  for (Word index = 0; index < image.size(); index += chunk_bytes) {
    const Word from = swizzle(offset + index, box.swizzle_bytes);
    std::memcpy(&image[index], memory.read(from, chunk_bytes, reader), chunk_bytes);
  }
  return image;
}

/// Writes an image into a block, and counts its bytes on an mbarrier there.
void deliver(const SharedPlace& to, Word swizzle_bytes, const Image& image, Mbarrier& barrier,
             const Accessor& writer) {
  SharedMemory& memory = to.block->shared();
  for (Word index = 0; index < image.size(); index += chunk_bytes) {
    memory.write(swizzle(to.offset + index, swizzle_bytes), {&image[index], chunk_bytes}, writer);
  }
  to.block->cluster.grid.watchdog.charge(image.size() / chunk_bytes);
  to.block->expect_before_exit(writer.record, writer.record);
  barrier.update(0, -static_cast<std::int64_t>(image.size()));
}

Accessor bulk_accessor(Warp& warp, unsigned lane) {
  Accessor accessor = warp.late_accessor(lane_bit(lane));
  accessor.asynchronous_proxy = accessor.reads_blindly = true;
  return accessor;
}

/// The global side of a bulk copy: a tensor map with coordinates, or an address with a size.
class GlobalSide {
 public:
  explicit GlobalSide(Decoder& decoder) {
    std::tie(address_, coordinates_) = decoder.tensor_address();
    const unsigned rank =
        decoder.take("tensor") ? 1 + decoder.require_one({"1d", "2d", "3d", "4d", "5d"}) : 0;
    decoder.take("tile");
    if (coordinates_.size() != rank) fail(Kind::malformed, "expected ", rank, " coordinates");
  }

  /// A plain copy's size comes after both addresses.
  void take_size(Decoder& decoder) {
    if (coordinates_.empty()) size_ = decoder.source();
  }

  /// An im2col load's offsets come after its barrier.
  void take_offsets(Decoder& decoder) {
    if (!decoder.take("im2col")) return;
    offsets_ = decoder.sources();
    if (offsets_.size() + 2 != coordinates_.size())
      fail(Kind::malformed, "wrong number of offsets");
  }

  [[nodiscard]] Word shared_alignment() const { return coordinates_.empty() ? chunk_bytes : 128; }

  Box box(Warp& warp, unsigned lane, Access access) const {
    const Word address = address_.of(warp, lane);
    if (coordinates_.empty()) {
      const Word bytes = static_cast<std::uint32_t>(warp.read(size_)[lane]);
      require_aligned(address, chunk_bytes, "global address");
      require_aligned(bytes, chunk_bytes, "size");
      return {bytes, 0, {{address, 0, bytes}}};
    }
    require_aligned(address, 64, "tensor map address");
    std::vector<std::int64_t> corner;
    for (const Slot slot : coordinates_) {
      corner.push_back(static_cast<std::int32_t>(warp.read(slot)[lane]));
      if (access == Access::write && corner.back() < 0) {
        fail(Kind::misuse, "a store cannot start at the negative coordinate ", corner.back());
      }
    }
    std::vector<std::int64_t> offsets(offsets_.size());
    std::ranges::transform(offsets_, offsets.begin(), [&](Slot slot) {
      return static_cast<std::uint16_t>(warp.read(slot)[lane]);
    });
    return box_at(warp.grid.memory.at(address, TensorMapBytes::extent, Access::read), corner,
                  offsets);
  }

 private:
  Address address_;
  std::vector<Slot> coordinates_;
  std::vector<Slot> offsets_;
  Slot size_ = 0;
};

void start_load(const SharedPlace& to, Word barrier_offset, const Box& box,
                const Accessor& issuer) {
  to.block->shared().at(to.offset, box.bytes());
  to.block->mbarrier(barrier_offset, issuer);
  to.block->cluster.later([=] {
    Mbarrier& barrier = to.block->mbarrier(barrier_offset);
    const Accessor accessor = barrier.counting(issuer);
    deliver(to, box.swizzle_bytes, gather(to.block->cluster.grid.memory, box, accessor), barrier,
            accessor);
  });
}

Action bulk_load(Decoder& decoder, Space space) {
  decoder.require("mbarrier::complete_tx::bytes");
  const Address destination = decoder.address();
  GlobalSide source(decoder);
  source.take_size(decoder);
  const Address barrier_address = decoder.address();
  source.take_offsets(decoder);
  const auto mask =
      decoder.take("multicast::cluster") ? std::optional(decoder.source()) : std::nullopt;
  return [=](Warp& warp) {
    for (const unsigned lane : each(warp.active)) {
      const Accessor issuer = bulk_accessor(warp, lane);
      require_previous_kernel_finished(warp, issuer);
      const SharedPlace to = locate_shared(warp, space, destination.of(warp, lane));
      const SharedPlace barrier = locate_shared(warp, space, barrier_address.of(warp, lane));
      require_aligned(to.offset, source.shared_alignment(), "shared address");
      if (!mask) require_same_block(to, barrier);
      const Box box = source.box(warp, lane, Access::read);
      const Word ranks = mask ? warp.read(*mask)[lane] & 0xffff : Word{1} << to.block->rank;
      for (const unsigned rank : each(static_cast<Lanes>(ranks))) {
        start_load({&warp.cluster.block_at(rank), to.offset}, barrier.offset, box, issuer);
      }
    }
  };
}

/// From this block's shared memory to another's.
Action bulk_send(Decoder& decoder) {
  decoder.require("mbarrier::complete_tx::bytes");
  const Address destination = decoder.address();
  const Address source = decoder.address();
  const Slot size = decoder.source();
  return [=, barrier_address = decoder.address()](Warp& warp) {
    for (const unsigned lane : each(warp.active)) {
      const SharedPlace to = locate_shared(warp, Space::cluster, destination.of(warp, lane));
      const SharedPlace from = locate_shared(warp, Space::shared, source.of(warp, lane));
      const SharedPlace place = locate_shared(warp, Space::cluster, barrier_address.of(warp, lane));
      const Box box{static_cast<std::uint32_t>(warp.read(size)[lane]), 0, {{}}};
      require_aligned(to.offset | from.offset | box.bytes(), chunk_bytes, "an address or the size");
      require_same_block(to, place);
      from.block->shared().at(from.offset, box.bytes());
      const Accessor issuer = bulk_accessor(warp, lane);
      to.block->mbarrier(place.offset, issuer);
      warp.cluster.later([=] {
        Mbarrier& barrier = to.block->mbarrier(place.offset);
        const Accessor accessor = barrier.counting(issuer);
        from.block->expect_before_exit(accessor.record, accessor.record);
        deliver(to, 0, read_image(from.block->shared(), from.offset, box, accessor), barrier,
                accessor);
      });
    }
  };
}

/// A store runs when its thread waits for its reads. Its writes end at the count of its group.
Action bulk_store(Decoder& decoder) {
  decoder.require("bulk_group");
  GlobalSide destination(decoder);
  const Address source = decoder.address();
  destination.take_size(decoder);
  return [=](Warp& warp) {
    if (!warp.stores.agent) warp.stores.agent = warp.cluster.new_agent();
    for (const unsigned lane : each(warp.active)) {
      const Accessor writer =
          bulk_accessor(warp, lane).ending(*warp.stores.agent, warp.stores.committed(lane) + 1);
      require_previous_kernel_finished(warp, writer);
      const Word offset = locate_shared(warp, Space::shared, source.of(warp, lane)).offset;
      require_aligned(offset, destination.shared_alignment(), "shared address");
      const auto copier = [&warp, offset, writer, box = destination.box(warp, lane, Access::write)](
                              Lanes, Time now) {
        const Accessor reader = writer.ending(warp.order.agent(), now);
        warp.grid.watchdog.charge(box.bytes() / chunk_bytes);
        scatter(warp.grid.memory, box, read_image(warp.block.memory, offset, box, reader), writer);
      };
      warp.stores.add(lane_bit(lane), warp.grid.site, copier);
    }
  };
}

void wait_for_stores(Warp& warp, std::int64_t spared, bool reads_only) {
  warp.stores.wait(warp.grid, warp.active, spared, warp.order.now());
  if (reads_only || !warp.stores.agent) return;
  for (const unsigned lane : each(warp.active)) {
    const std::int64_t ended = warp.stores.committed(lane) - spared;
    if (ended <= 0) continue;
    warp.order.learn(lane_bit(lane), *warp.stores.agent, Progress::of(lane_bit(lane), ended));
  }
}

Action bulk_prefetch(Decoder& decoder) {
  decoder.ignore({"L2", "global"});
  GlobalSide source(decoder);
  source.take_size(decoder);
  return [source](Warp& warp) {
    for (const unsigned lane : each(warp.active)) source.box(warp, lane, Access::read);
  };
}

Action bulk_copy(Decoder& decoder) {
  if (decoder.take("commit_group")) {
    return [](Warp& warp) { warp.stores.commit(warp.active); };
  }
  if (decoder.take("wait_group")) {
    return [reads_only = decoder.take("read"),
            spared = static_cast<std::uint32_t>(decoder.constant())](Warp& warp) {
      wait_for_stores(warp, spared, reads_only);
    };
  }
  if (decoder.take("prefetch")) return bulk_prefetch(decoder);
  const Space to = decoder.space();
  const Space from = decoder.space();
  if (to == Space::global && from == Space::shared) return bulk_store(decoder);
  if (to == Space::cluster && from == Space::shared) return bulk_send(decoder);
  if (from != Space::global || (to != Space::shared && to != Space::cluster)) unsupported_form();
  return bulk_load(decoder, to);
}

/// One `cp.async` of a warp. Each lane copies `bytes`, of which those past its `kept` are zeros.
struct SmallCopy {
  void operator()(Lanes lanes, Time now) const {
    CopyGroups& copies = warp->copies;
    Accessor accessor = copies.agent ? issuer.ending(*copies.agent, issuer.issued)
                                     : issuer.ending(issuer.record.agent, now);
    copies.latest_landed = std::max(copies.latest_landed, issuer.issued);
    for (const unsigned lane : each(lanes)) {
      accessor.record.lanes = lane_bit(lane);
      std::array<std::byte, chunk_bytes> data{};
      if (kept[lane] != 0) {
        std::memcpy(&data, warp->grid.memory.read(from[lane], kept[lane], accessor), kept[lane]);
      }
      warp->block.shared().write(to[lane], {data.data(), bytes}, accessor);
    }
  }

  Warp* warp;
  Word bytes;
  Accessor issuer{};
  Row to{};
  Row from{};
  std::array<std::uint8_t, warp_size> kept{};
};

Action small_copy(Decoder& decoder) {
  decoder.require_one({"ca", "cg"});
  if (decoder.space() != Space::shared || decoder.space() != Space::global) unsupported_form();
  const Address destination = decoder.address();
  const Address source = decoder.address();
  const Word bytes = decoder.constant();
  if (bytes != 4 && bytes != 8 && bytes != 16) fail(Kind::malformed, "the size must be 4, 8 or 16");
  std::optional<Predicate> ignored;
  std::optional<Slot> size;
  if (decoder.more() && decoder.peek().is_predicate()) ignored = decoder.predicate();
  if (decoder.more()) size = decoder.source();
  return [=](Warp& warp) {
    SmallCopy copy{&warp, bytes};
    Lanes reading = ignored ? warp.active & ~warp.test(*ignored) : warp.active;
    for (const unsigned lane : each(warp.active)) {
      const Word kept = size ? static_cast<std::uint32_t>(warp.read(*size)[lane]) : bytes;
      if (kept > bytes) fail(Kind::misuse, "a source size of ", kept, " in a copy of ", bytes);
      if (kept == 0) reading &= ~lane_bit(lane);
      copy.to[lane] = locate_shared(warp, Space::shared, destination.of(warp, lane)).offset;
      require_aligned(copy.to[lane], bytes, "shared address");
      if ((reading & lane_bit(lane)) == 0) continue;
      copy.from[lane] = source.of(warp, lane);
      copy.kept[lane] = static_cast<std::uint8_t>(kept);
      require_aligned(copy.from[lane], bytes, "global address");
    }
    const Site& site = warp.grid.site;
    warp.grid.traffic.count_shared(*site.instruction, warp.active, copy.to, bytes);
    warp.grid.traffic.count_global(*site.instruction, reading, copy.from, bytes);
    warp.order.for_each_group(warp.active, [&](Lanes group) {
      copy.issuer = warp.late_accessor(group);
      if ((group & reading) != 0) require_previous_kernel_finished(warp, copy.issuer);
      warp.copies.add(group, site, copy);
    });
  };
}

void wait_for_small_copies(Warp& warp, std::int64_t spared) {
  CopyGroups& copies = warp.copies;
  copies.wait(warp.grid, warp.active, spared, warp.order.now());
  if (!copies.agent) return;
  warp.order.learn(warp.active, *copies.agent, Progress::of(warp.active, copies.latest_landed));
}

Action arrive_after_copies(Decoder& decoder) {
  decoder.require("arrive");
  decoder.require("b64");
  const bool counted = decoder.take("noinc");
  const Space space = decoder.space();
  return [=, address = decoder.address()](Warp& warp) {
    if (!warp.copies.agent) warp.copies.agent = warp.cluster.new_agent();
    const auto arrive = [&](Lanes lanes) {
      const SharedPlace place = locate_shared(warp, space, address.of(warp, first_lane(lanes)));
      const Accessor arriver = warp.accessor(lanes);
      Mbarrier& barrier = place.block->mbarrier(place.offset, arriver);
      const std::int64_t count = lane_count(lanes);
      if (!counted) barrier.update(-count, 0);
      Knowledge told;
      warp.order.release(lanes, told);
      told.layers[Knowledge::seen].at(*warp.copies.agent).join(Progress::of(lanes, arriver.issued));
      warp.cluster.later([=, &warp, &barrier] {
        warp.copies.wait(warp.grid, lanes, CopyGroups::every_copy, never);
        place.block->mbarrier(place.offset).arriving.join(told);
        barrier.update(count, 0);
      });
    };
    warp.for_each_party(warp.is_uniform(address.base), arrive);
  };
}

Action copy(Decoder& decoder) {
  if (decoder.take("reduce")) unsupported_form();
  decoder.require("async");
  decoder.cache_hints();
  if (decoder.take("bulk")) return bulk_copy(decoder);
  if (decoder.take("mbarrier")) return arrive_after_copies(decoder);
  if (decoder.take("commit_group")) return [](Warp& warp) { warp.copies.commit(warp.active); };
  const auto wait = decoder.choose({"wait_all", "wait_group"});
  if (!wait) return small_copy(decoder);
  const std::int64_t spared =
      *wait == 0 ? CopyGroups::every_copy : static_cast<std::uint32_t>(decoder.constant());
  return [spared](Warp& warp) { wait_for_small_copies(warp, spared); };
}

}  // namespace

void add_copy_instructions(InstructionSet& set) { set["cp"] = copy; }

}  // namespace estoc::sim
