// Addresses, and the loads, stores and atomics that take effect at once.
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

/// Storing what is there already is no change, so a spin loop that does so is still seen to wait.
void store_word(Grid& grid, std::byte* data, unsigned bytes, Word value) {
  if (load_word(data, bytes) == (value & low_mask(Word{bytes} * 8))) return;
  ++grid.changes;
  for (unsigned index = 0; index < bytes; ++index) {
    data[index] = static_cast<std::byte>(value >> index * 8);
  }
}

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
        ordered(decoder.ordering() || decoder.take("cv")),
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
  bool ordered;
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
    std::array<const std::byte*, warp_size> data{};
    for (const unsigned lane : each(broadcast ? lane_bit(leader) : warp.active)) {
      data[lane] = locate(warp, lane, transfer.space, address.of(warp, lane),
                          Word{transfer.bytes} * transfer.count, Access::read);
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
    if (transfer.ordered) note_poll(warp, transfer.space, first, targets[0]);
  };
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
    for (const unsigned lane : each(warp.active)) {
      const SharedPlace to = locate_shared(warp, space, address.of(warp, lane));
      const SharedPlace barrier = locate_shared(warp, space, barrier_address.of(warp, lane));
      require_aligned(to.offset, size, "address");
      require_same_block(to, barrier);
      std::array<std::byte, SharedMemory::chunk_bytes> data{};
      for (std::size_t index = 0; index < sources.size(); ++index) {
        std::memcpy(&data[index * transfer.bytes], &warp.read(sources[index])[lane],
                    transfer.bytes);
      }
      warp.cluster.later([=] {
        std::memcpy(to.block->shared().write(to.offset, size, to.block->cluster.tick()), &data,
                    size);
        to.block->mbarrier(barrier.offset).update(0, -static_cast<std::int64_t>(size));
      });
    }
  };
}

Action store(Decoder& decoder) {
  const Transfer transfer(decoder);
  const Address address = decoder.address();
  const std::vector<Slot> sources = transfer.checked(decoder.sources());
  if (decoder.take("async")) return store_later(decoder, transfer, address, sources);
  return [=](Warp& warp) {
    for (const unsigned lane : each(warp.active)) {
      std::byte* data = locate(warp, lane, transfer.space, address.of(warp, lane),
                               Word{transfer.bytes} * transfer.count, Access::write);
      for (const Slot source : sources) {
        store_word(warp.grid, data, transfer.bytes, warp.read(source)[lane]);
        data += transfer.bytes;
      }
    }
  };
}

/// `atom`, and `red`, which has no result.
Action atomic(Decoder& decoder) {
  const Space space = decoder.space();
  decoder.ordering();
  decoder.cache_hints();
  const Combine combine(decoder);
  const auto target = decoder.mnemonic() == "atom" ? std::optional(decoder.target()) : std::nullopt;
  const Address address = decoder.address();
  const Slot first = decoder.source();
  const Slot second = combine.has_two_operands() ? decoder.source() : first;
  return [=, bytes = combine.type().bytes()](Warp& warp) {
    const std::uint64_t changes = warp.grid.changes;
    const Word polled = address.of(warp, first_lane(warp.active));
    for (const unsigned lane : each(warp.active)) {
      std::byte* data = locate(warp, lane, space, address.of(warp, lane), bytes, Access::write);
      const Word old = load_word(data, bytes);
      store_word(warp.grid, data, bytes,
                 combine(old, warp.read(first)[lane], warp.read(second)[lane]));
      if (target) warp.write(*target)[lane] = old;
    }
    if (target && warp.grid.changes == changes) note_poll(warp, space, polled, *target);
  };
}

Word window_of(Space space) {
  if (space == Space::shared || space == Space::cluster) return shared_window;
  return space == Space::local ? local_window : 0;
}

Action convert_address(Decoder& decoder) {
  const bool from_generic = decoder.take("to");
  const Word window = window_of(decoder.space());
  decoder.require("u64");
  const Word mask = window == 0 ? ~Word{0} : window_mask;
  return lanewise<1>(
      decoder, [mask, base = from_generic ? 0 : window](Word a) { return (a & mask) | base; });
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
/// holds the elements `2 * (l % 4)` and the next of row `l / 4`.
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
    std::array<std::byte*, warp_size> rows{};
    for (unsigned lane = 0; lane < 8 * count; ++lane) {
      rows[lane] = locate(warp, lane, space, address.of(warp, lane), 16,
                          storing ? Access::write : Access::read);
    }
    for (unsigned matrix = 0; matrix < count; ++matrix) {
      Row values = storing ? warp.read(slots[matrix]) : Row{};
      for (unsigned element = 0; element < 64; ++element) {
        const unsigned row = transposed ? element % 8 : element / 8;
        const unsigned column = transposed ? element / 8 : element % 8;
        std::byte* in_memory = rows[8 * matrix + row] + 2 * column;
        std::byte* in_register =
            reinterpret_cast<std::byte*>(&values[element / 2]) + element % 2 * 2;
        std::memcpy(storing ? in_memory : in_register, storing ? in_register : in_memory, 2);
      }
      if (!storing) warp.write(slots[matrix]) = values;
    }
    if (storing) ++warp.grid.changes;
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

void require_previous_kernel_finished(const Warp& warp) {
  if (warp.grid.launch.dependent && !warp.cluster.waited_for_previous_kernel) {
    fail(Kind::race, "global memory is used before griddepcontrol.wait");
  }
}

std::byte* locate(Warp& warp, unsigned lane, Space space, Word address, Word bytes, Access access) {
  require_aligned(address, bytes, "address");
  const Word window = space == Space::generic ? address & ~window_mask : window_of(space);
  if (window == shared_window) {
    const auto [block, offset] = locate_shared(warp, space, address);
    return access == Access::read ? block->shared().read(offset, bytes)
                                  : block->shared().write(offset, bytes, warp.cluster.tick());
  }
  if (window != local_window) {
    if (!warp.grid.owns(address)) require_previous_kernel_finished(warp);
    return warp.grid.memory.at(address, bytes, access);
  }
  return warp.stacks[lane].at(address & window_mask, bytes);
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
