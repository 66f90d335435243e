// Addresses, and the loads, stores and atomics that take effect at once.
#include <algorithm>
#include <cstring>

#include "combine.hpp"

namespace estoc::sim {
namespace {

constexpr Word window_mask = low_mask(32);

bool in_window(Word address, Word window) { return (address & ~window_mask) == window; }

/// A size that the compiler can see makes a copy one instruction.
Word load_word(const std::byte* data, unsigned bytes) {
  const auto load = [data]<class Integer>(Integer value) -> Word {
    std::memcpy(&value, data, sizeof value);
    return value;
  };
  if (bytes == 4) return load(std::uint32_t{});
  if (bytes == 2) return load(std::uint16_t{});
  return bytes == 8 ? load(Word{}) : load(std::uint8_t{});
}

Word window_of(Space space) {
  if (space == Space::shared || space == Space::cluster) return shared_window;
  return space == Space::local ? local_window : 0;
}

/// Code may keep only the low 32 bits of the address of a parameter or of a constant.
Word widen(const Grid& grid, Space space, Word address) {
  if (space != Space::parameter && space != Space::constant) return address;
  const Word base =
      (space == Space::parameter ? grid.parameters : grid.variables.storage()).address();
  return base + static_cast<Word>(static_cast<std::int32_t>(address - base));
}

/// A block's shared memory is there only once the block has started.
void require_started(const Warp& warp, const Block& other, const Accessor& accessor) {
  const Clock& seen = accessor.viewpoint->known.layers[Knowledge::seen];
  const auto is_seen = [&](const Warp& each) {
    return seen[each.order.agent()].all != 0 || seen[each.order.agent()].some != 0;
  };
  if (warp.block.passed.empty() && std::ranges::none_of(other.warps, is_seen)) {
    fail(Kind::race, "the shared memory of ", other.name(),
         " may be touched before that block has started");
  }
}

/// One instruction's accesses to memory, each of the same `bytes`: a power of two up to 32.
class Accesses {
 public:
  Accesses(Warp& warp, Space space, Word bytes, const Semantics& semantics = {})
      : warp_(warp), space_(space), bytes_(bytes), semantics_(semantics) {}

  /// Those of the active lanes among `lanes`.
  Accesses(Warp& warp, Space space, const Address& address, Word bytes,
           const Semantics& semantics = {}, Lanes lanes = all_lanes)
      : warp_(warp),
        space_(space),
        bytes_(bytes),
        semantics_(semantics),
        in_lockstep_(semantics.is_volatile && !warp.is_uniform(address.base)) {
    const Row& bases = warp.read(address.base);
    for (const unsigned lane : each(warp.active & lanes)) {
      add(lane, (bases[lane] + address.offset) & address.mask);
    }
  }

  void add(unsigned lane, Word address) {
    require_aligned(address, bytes_, "address");
    addresses_[lane] = widen(warp_.grid, space_, address);
    const Word window = space_ == Space::generic ? address & ~window_mask : window_of(space_);
    if (window == shared_window) shared_ |= lane_bit(lane);
    if (window == local_window) local_ |= lane_bit(lane);
    if (window != shared_window && window != local_window) global_ |= lane_bit(lane);
  }

  [[nodiscard]] Word address(unsigned lane) const { return addresses_[lane]; }
  [[nodiscard]] bool is_global(unsigned lane) const { return is_in(global_, lane); }

  void count_traffic(bool paired = false) const {
    Grid& grid = warp_.grid;
    grid.traffic.count_shared(*grid.site.instruction, shared_, addresses_, bytes_, paired);
    if (space_ == Space::parameter || space_ == Space::constant) return;
    grid.traffic.count_global(*grid.site.instruction, global_, addresses_, bytes_);
  }

  /// The bytes at the address of `lane`, with a check of their bounds only.
  [[nodiscard]] std::byte* find(unsigned lane, Access access) const {
    if (is_in(shared_, lane)) {
      const auto [block, offset] = locate_shared(warp_, space_, addresses_[lane]);
      return block->shared().at(offset, bytes_);
    }
    if (is_in(global_, lane)) return warp_.grid.memory.at(addresses_[lane], bytes_, access);
    return warp_.stacks[lane].at(addresses_[lane] & window_mask, bytes_);
  }

  /// The lanes from `lane` on that one record can hold: several, if they fill a chunk in their
  /// order.
  [[nodiscard]] Lanes run_from(unsigned lane) const {
    const Word count = chunk_bytes >> first_lane(bytes_);
    const Word run = low_mask(count) << lane;
    const Word able =
        (is_in(shared_, lane) ? shared_ : global_) & warp_.order.viewpoint(lane).lanes;
    if (count < 2 || semantics_.reach != Reach::weak || addresses_[lane] % chunk_bytes != 0 ||
        (run & ~able) != 0) {
      return lane_bit(lane);
    }
    for (unsigned next = 1; next < count; ++next) {
      if (addresses_[lane + next] != addresses_[lane] + next * bytes_) return lane_bit(lane);
    }
    return static_cast<Lanes>(run);
  }

  /// Who makes an access: lanes that share a viewpoint, and either one address or a whole chunk.
  struct Party {
    Lanes lanes;
    bool is_run = false;
  };

  /// Calls `visit(first lane, party)` for all the active lanes.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    for (Lanes rest = warp_.active; rest != 0;) {
      const unsigned lane = first_lane(rest);
      const Lanes run = run_from(lane);
      rest &= ~run;
      visit(lane, Party{run, run != lane_bit(lane)});
    }
  }

  /// At the address of `lane`.
  [[nodiscard]] const std::byte* read(unsigned lane, Party readers, bool blindly = false) const {
    if (is_in(local_, lane)) return find(lane, Access::read);
    Accessor accessor = accessor_of(readers);
    accessor.reads_blindly = blindly;
    if (is_in(global_, lane)) {
      return global(lane, accessor).read(addresses_[lane], bytes_of(readers), accessor);
    }
    const auto [block, offset] = shared(lane, accessor);
    return block->shared().read(offset, bytes_of(readers), accessor);
  }

  void write(unsigned lane, Party writers, const void* data) const {
    const std::span values(static_cast<const std::byte*>(data), bytes_of(writers));
    const Accessor accessor = accessor_of(writers);
    bool changed = false;
    if (is_in(shared_, lane)) {
      const auto [block, offset] = shared(lane, accessor);
      changed = block->shared().write(offset, values, accessor);
    } else if (is_in(global_, lane)) {
      changed = global(lane, accessor).write(addresses_[lane], values, accessor);
    } else {
      changed = overwrite(find(lane, Access::write), values);
    }
    if (changed) ++warp_.grid.changes;
  }

  void note_if_unwritten(unsigned lane) const {
    if (!is_in(shared_, lane)) return;
    const auto [block, offset] = locate_shared(warp_, space_, addresses_[lane]);
    block->memory.note_if_unwritten(offset, bytes_, warp_.accessor(lane_bit(lane)));
  }

  /// What a strong access takes from its flag, and gives to it.
  void acquire(unsigned lane, Lanes readers) const {
    if (is_flag(lane)) heed_signal(warp_, readers, flag(lane), semantics_);
  }
  void release(unsigned lane) const {
    if (is_flag(lane)) signal(warp_, lane_bit(lane), flag(lane), semantics_);
  }

 private:
  static bool is_in(Lanes lanes, unsigned lane) { return (lanes & lane_bit(lane)) != 0; }

  [[nodiscard]] Word bytes_of(Party party) const { return party.is_run ? chunk_bytes : bytes_; }

  [[nodiscard]] Accessor accessor_of(Party party) const {
    Accessor accessor = warp_.accessor(party.lanes, semantics_.reach);
    accessor.record.in_lockstep = in_lockstep_;
    if (party.is_run) accessor.record.share = bytes_;
    return accessor;
  }

  [[nodiscard]] bool is_flag(unsigned lane) const {
    return semantics_.reach != Reach::weak && !is_in(local_, lane);
  }

  [[nodiscard]] Word flag(unsigned lane) const {
    return is_in(shared_, lane) ? (addresses_[lane] & window_mask) | shared_window
                                : addresses_[lane];
  }

  [[nodiscard]] SharedPlace shared(unsigned lane, const Accessor& accessor) const {
    const SharedPlace place = locate_shared(warp_, space_, addresses_[lane]);
    if (place.block != &warp_.block) {
      require_started(warp_, *place.block, accessor);
      place.block->expect_before_exit(accessor.record, accessor.record);
    }
    return place;
  }

  [[nodiscard]] GlobalMemory& global(unsigned lane, const Accessor& accessor) const {
    if (!warp_.grid.owns(addresses_[lane])) require_previous_kernel_finished(warp_, accessor);
    return warp_.grid.memory;
  }

  Warp& warp_;
  Space space_;
  Word bytes_;
  Semantics semantics_;
  bool in_lockstep_ = false;
  Row addresses_;
  Lanes shared_ = 0;
  Lanes global_ = 0;
  Lanes local_ = 0;
};

/// A read that may be how its warp waits: it is one if it sees what it has seen before.
void note_poll(Warp& warp, Space space, Word address, Slot result) {
  constexpr std::size_t remembered = 4096;
  Word digest = reinterpret_cast<Word>(warp.grid.site.instruction) ^ scramble(address);
  for (const unsigned lane : each(warp.active)) digest = scramble(digest + warp.read(result)[lane]);
  if (warp.polled.size() == remembered) warp.polled.clear();
  if (warp.polled.insert(digest).second) return;
  const bool global =
      space == Space::global || (space == Space::generic && !in_window(address, shared_window));
  warp.cluster.waits_on_global |= global;
  warp.yield([&] {
    return join(global ? "global" : "shared", " address ", hex(address), " to change from ",
                hex(warp.uniform(result)));
  });
}

/// What the modifiers of `ld` and `st` say.
struct Transfer {
  explicit Transfer(Decoder& decoder)
      : space(decoder.space()),
        semantics(decoder.ordering({decoder.take("cv") ? Reach::grid : Reach::weak})),
        type(decoder.type()),
        count(decoder.vector_length()),
        bytes(type.bytes()) {
    decoder.ignore({"weak", "nc", "ca", "cg", "cs", "lu", "wb", "wt"});
    decoder.cache_hints();
    if (bytes == 0 || bytes * count > (space == Space::global ? 32 : 16)) unsupported_form();
  }

  [[nodiscard]] std::vector<Slot> checked(std::vector<Slot> slots) const {
    if (slots.size() != count) fail(Kind::malformed, "expected ", count, " values");
    return slots;
  }

  Space space;
  Semantics semantics;
  Type type;
  unsigned count;
  unsigned bytes;
};

Action load(Decoder& decoder) {
  const Transfer transfer(decoder);
  const std::vector<Slot> targets = transfer.checked(decoder.targets());
  return [transfer, targets, address = decoder.address()](Warp& warp) {
    const unsigned leader = first_lane(warp.active);
    const Word first = address.of(warp, leader);
    const bool broadcast = transfer.space != Space::local && !in_window(first, local_window) &&
                           warp.is_uniform(address.base);
    const Accesses accesses(warp, transfer.space, address, Word{transfer.bytes} * transfer.count,
                            transfer.semantics, broadcast ? lane_bit(leader) : all_lanes);
    accesses.count_traffic(true);
    std::array<const std::byte*, warp_size> data{};
    if (broadcast) {
      warp.order.for_each_group(
          warp.active, [&](Lanes group) { data[leader] = accesses.read(leader, {group}); });
      accesses.acquire(leader, warp.active);
    } else {
      accesses.for_each_run([&](unsigned lane, Accesses::Party run) {
        const std::byte* next = accesses.read(lane, run);
        for (const unsigned reader : each(run.lanes)) {
          data[reader] = std::exchange(next, next + transfer.bytes * transfer.count);
        }
        accesses.acquire(lane, run.lanes);
      });
    }
    for (std::size_t index = 0; index < targets.size(); ++index) {
      const auto value = [&, bytes = transfer.bytes,
                          extend = Extend(transfer.type)](unsigned lane) {
        return extend(load_word(data[lane] + index * bytes, bytes));
      };
      if (broadcast) {
        warp.write_all(targets[index], value(leader));
      } else {
        warp.assign(targets[index], value);
      }
    }
    if (transfer.semantics.reach != Reach::weak) note_poll(warp, transfer.space, first, targets[0]);
  };
}

/// The lanes' values, one after another, as they lie in memory. They fill at most 32 bytes.
auto pack(const Warp& warp, Lanes lanes, const std::vector<Slot>& sources, unsigned bytes) {
  std::array<std::byte, 32 + sizeof(Word)> data{};
  std::byte* next = data.data();
  for (const unsigned lane : each(lanes)) {
    for (const Slot source : sources) {
      std::memcpy(std::exchange(next, next + bytes), &warp.read(source)[lane], sizeof(Word));
    }
  }
  return data;
}

/// `st.async`: the values land later, and count towards an mbarrier of the block that they land in.
Action store_later(Decoder& decoder, const Transfer& transfer, const Address& address,
                   const std::vector<Slot>& sources) {
  decoder.require("mbarrier::complete_tx::bytes");
  if (transfer.space == Space::global) unsupported_form();
  return [=, barrier_address = decoder.address()](Warp& warp) {
    const Space space = transfer.space == Space::generic ? Space::generic : Space::cluster;
    const Word size = Word{transfer.bytes} * transfer.count;
    if (warp.cluster.blocks.size() == 1) {
      fail(Kind::misuse, "st.async is an illegal instruction in a cluster of one block");
    }
    warp.order.for_each_group(warp.active, [&](Lanes group) {
      Accessor issuer = warp.late_accessor(group);
      for (const unsigned lane : each(group)) {
        const SharedPlace to = locate_shared(warp, space, address.of(warp, lane));
        const SharedPlace place = locate_shared(warp, space, barrier_address.of(warp, lane));
        require_aligned(to.offset, size, "address");
        require_same_block(to, place);
        issuer.record.lanes = lane_bit(lane);
        to.block->mbarrier(place.offset, issuer);
        warp.cluster.later([=, data = pack(warp, lane_bit(lane), sources, transfer.bytes)] {
          Mbarrier& barrier = to.block->mbarrier(place.offset);
          const Accessor writer = barrier.counting(issuer);
          to.block->shared().write(to.offset, {data.data(), size}, writer);
          to.block->expect_before_exit(writer.record, writer.record);
          barrier.update(0, -static_cast<std::int64_t>(size));
        });
      }
    });
  };
}

Action store(Decoder& decoder) {
  const Transfer transfer(decoder);
  const Address address = decoder.address();
  const std::vector<Slot> sources = transfer.checked(decoder.sources());
  if (decoder.take("async")) return store_later(decoder, transfer, address, sources);
  return [=](Warp& warp) {
    const Accesses accesses(warp, transfer.space, address, Word{transfer.bytes} * transfer.count,
                            transfer.semantics);
    accesses.count_traffic();
    accesses.for_each_run([&](unsigned lane, Accesses::Party run) {
      accesses.write(lane, run, pack(warp, run.lanes, sources, transfer.bytes).data());
      accesses.release(lane);
    });
  };
}

/// `atom`, and `red`, which has no result. An `atom` that states no order acquires, as in CUDA's
/// documented way for the last block to learn that the others have finished.
Action atomic(Decoder& decoder) {
  const Space space = decoder.space();
  const Semantics semantics = decoder.ordering({Reach::grid, decoder.mnemonic() == "atom"});
  decoder.cache_hints();
  const Combine combine(decoder);
  const std::vector<Slot> targets =
      decoder.mnemonic() == "atom" ? decoder.targets() : std::vector<Slot>{};
  const Address address = decoder.address();
  const std::vector<Slot> first = decoder.sources();
  const Slot second = combine.has_two_operands() ? decoder.source() : first[0];
  if (first.size() != decoder.vector_length() ||
      (!targets.empty() && targets.size() != first.size())) {
    fail(Kind::malformed, "the operands do not fit the vector");
  }
  return [=, bytes = combine.type().bytes()](Warp& warp) {
    const std::uint64_t changes = warp.grid.changes;
    const Accesses whole(warp, space, address, bytes * first.size(), semantics);
    whole.count_traffic();
    for (const unsigned lane : each(warp.active)) {
      // Each element of a vector is an atomic of its own.
      for (std::size_t index = 0; index < first.size(); ++index) {
        Accesses accesses(warp, space, bytes, semantics);
        accesses.add(lane, whole.address(lane) + index * bytes);
        const Word old = load_word(accesses.find(lane, Access::write), bytes);
        const Word value = combine(old, warp.read(first[index])[lane], warp.read(second)[lane],
                                   accesses.is_global(lane));
        if (!combine.is_exchange()) accesses.note_if_unwritten(lane);
        if (!targets.empty()) accesses.acquire(lane, lane_bit(lane));
        accesses.write(lane, {lane_bit(lane)}, &value);
        accesses.release(lane);
        if (!targets.empty()) warp.write(targets[index])[lane] = old;
      }
    }
    if (!targets.empty() && warp.grid.changes == changes) {
      note_poll(warp, space, whole.address(first_lane(warp.active)), targets[0]);
    }
  };
}

Action convert_address(Decoder& decoder) {
  const bool from_generic = decoder.take("to");
  const Space space = decoder.space();
  const Word window = window_of(space);
  decoder.require("u64");
  const Slot target = decoder.target();
  return [=, source = decoder.symbol()](Warp& warp) {
    warp.assign(target, [&](unsigned lane) {
      const Word address = source.of(warp, lane);
      if (window == 0) return widen(warp.grid, space, address);
      return (address & window_mask) | (from_generic ? 0 : window);
    });
  };
}

Action map_address(Decoder& decoder) {
  decoder.space();
  decoder.type();
  return lanewise<2>(decoder, [](Word address, Word rank) {
    constexpr Word rank_mask = Word{0xff} << Block::rank_shift;
    return (address & ~rank_mask) | (rank << Block::rank_shift & rank_mask);
  });
}

/// `ldmatrix` and `stmatrix`: lane `8 * m + r` names row `r` of the 8x8 matrix `m`, and lane `l`
/// holds the elements `2 * (l % 4)` and the next of row `l / 4`. The warp acts as one thread.
Action transfer_matrices(Decoder& decoder) {
  const bool storing = decoder.mnemonic() == "stmatrix";
  decoder.ignore({"sync", "aligned"});
  decoder.require("m8n8");
  decoder.require("b16");
  const unsigned count = 1U << decoder.require_one({"x1", "x2", "x4"});
  const bool transposed = decoder.take("trans");
  const Space space = decoder.space();
  std::vector<Slot> slots = storing ? std::vector<Slot>{} : decoder.targets();
  const Address address = decoder.address();
  if (storing) slots = decoder.sources();
  if (slots.size() != count) fail(Kind::malformed, "expected ", count, " registers");
  return [=](Warp& warp) {
    if (!warp.converge()) return;
    const Accesses accesses(warp, space, address, chunk_bytes, {}, low_mask(8 * count));
    accesses.count_traffic();
    warp.order.synchronise(warp.live);
    for (unsigned matrix = 0; matrix < count; ++matrix) {
      std::array<std::array<std::uint16_t, 8>, 8> rows{};
      const auto element = [&](unsigned lane, unsigned half) -> std::uint16_t& {
        const unsigned column = lane % 4 * 2 + half;
        return transposed ? rows[column][lane / 4] : rows[lane / 4][column];
      };
      if (storing) {
        const Row& values = warp.read(slots[matrix]);
        for (unsigned lane = 0; lane < warp_size; ++lane) {
          element(lane, 0) = static_cast<std::uint16_t>(values[lane]);
          element(lane, 1) = static_cast<std::uint16_t>(values[lane] >> 16);
        }
      }
      for (unsigned row = 0; row < 8; ++row) {
        const unsigned lane = 8 * matrix + row;
        if (storing) {
          accesses.write(lane, {warp.live}, &rows[row]);
        } else {
          std::memcpy(&rows[row], accesses.read(lane, {warp.live}, true), chunk_bytes);
        }
      }
      if (storing) continue;
      warp.assign(slots[matrix],
                  [&](unsigned lane) { return element(lane, 0) | Word{element(lane, 1)} << 16; });
    }
    if (!storing) warp.order.synchronise(warp.live);
  };
}

/// A prefetch of any address is harmless.
Action prefetch(Decoder& decoder) {
  decoder.space();
  decoder.ignore({"L1", "L2", "tensormap"});
  decoder.cache_hints();
  decoder.address();
  return do_nothing;
}

Action create_policy(Decoder& decoder) {
  decoder.require("fractional");
  decoder.require("b64");
  decoder.cache_hints();
  const Slot target = decoder.target();
  if (decoder.more()) decoder.source();
  return [target](Warp& warp) { warp.write_all(target, 0); };
}

}  // namespace

SharedPlace locate_shared(Warp& warp, Space space, Word address) {
  if (space == Space::generic && !in_window(address, shared_window)) {
    fail(Kind::out_of_bounds, "generic address ", hex(address), " is not in shared memory");
  }
  const Word rank = (address & window_mask) >> Block::rank_shift;
  const Word offset = address & low_mask(Block::rank_shift);
  if (rank == warp.block.rank) return {&warp.block, offset};
  if (space == Space::shared) {
    fail(Kind::out_of_bounds, "shared address ", hex(address & window_mask),
         " is not in this block, whose rank is ", warp.block.rank);
  }
  return {&warp.cluster.block_at(rank), offset};
}

void require_previous_kernel_finished(const Warp& warp, const Accessor& accessor) {
  if (warp.grid.launch.dependent &&
      accessor.viewpoint->known.layers[Knowledge::seen][warp.cluster.previous_kernel].all == 0) {
    fail(Kind::race, "global memory is used before griddepcontrol.wait");
  }
}

const std::byte* read_generic(Warp& warp, unsigned lane, Word address, Word bytes) {
  Accesses accesses(warp, Space::generic, bytes);
  accesses.add(lane, address);
  return accesses.read(lane, {lane_bit(lane)});
}

void transfer_as_warp(Warp& warp, Space space, const Row& addresses, Word bytes, Access access,
                      Row& values) {
  Accesses accesses(warp, space, bytes);
  warp.order.synchronise(warp.live);
  for (const unsigned lane : each(warp.live)) {
    accesses.add(lane, addresses[lane]);
    if (access == Access::write) {
      accesses.write(lane, {warp.live}, &values[lane]);
    } else {
      values[lane] = load_word(accesses.read(lane, {warp.live}, true), bytes);
    }
  }
  warp.order.synchronise(warp.live);
}

void add_memory_instructions(InstructionSet& set) {
  set["ld"] = set["ldu"] = load;
  set["st"] = store;
  set["atom"] = set["red"] = atomic;
  set["cvta"] = convert_address;
  set["mapa"] = map_address;
  set["ldmatrix"] = set["stmatrix"] = transfer_matrices;
  set["prefetch"] = prefetch;
  set["createpolicy"] = create_policy;
}

}  // namespace estoc::sim
