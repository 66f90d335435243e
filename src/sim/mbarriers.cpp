// Barriers in shared memory, which count arrivals and bytes in phases.
#include <cstring>

#include "decoder.hpp"

namespace estoc::sim {
namespace {

/// An mbarrier's state lives beside shared memory. Its eight bytes hold this, until overwritten.
constexpr Word mbarrier_mark = 0x7fff'ba77'7fff'ba77;
constexpr unsigned pending_shift = 32;
constexpr std::int64_t max_mbarrier_count = (1 << 20) - 1;

std::int64_t count_in(const Warp& warp, std::optional<Slot> slot, unsigned lane) {
  return slot ? static_cast<std::uint32_t>(warp.read(*slot)[lane]) : 1;
}

/// `mbarrier.init`, and `mbarrier.inval`, which has no count.
Action initialise(Decoder& decoder, Space space, bool valid) {
  const Address address = decoder.address();
  return [=, count = valid ? std::optional(decoder.source()) : std::nullopt](Warp& warp) {
    for (const unsigned lane : each(warp.active)) {
      const auto [block, offset] = locate_shared(warp, space, address.of(warp, lane));
      const std::int64_t expected = count_in(warp, count, lane);
      if (expected < 1 || expected > max_mbarrier_count) {
        fail(Kind::misuse, "an mbarrier cannot expect ", expected, " arrivals");
      }
      require_aligned(offset, sizeof mbarrier_mark, "mbarrier address");
      const Accessor accessor = warp.accessor(lane_bit(lane));
      const Word mark = valid ? mbarrier_mark : poison_word;
      block->shared().write(offset, std::as_bytes(std::span(&mark, 1)), accessor);
      const auto [entry, fresh] = block->mbarriers.try_emplace(offset);
      Mbarrier& barrier = entry->second;
      barrier = {.expected = expected,
                 .pending = expected,
                 .initialisation = accessor.record,
                 .agent = fresh ? warp.cluster.new_agent() : barrier.agent,
                 .phases = barrier.phases};
    }
    ++warp.grid.changes;
  };
}

/// A thread's use counts as a read, so that it races with a write over the barrier.
void record_use(const SharedPlace& place, const Accessor& user) {
  place.block->memory.read(place.offset, sizeof mbarrier_mark, user);
}

/// The forms that add to an mbarrier's counts. An arrival gives the phase and the pending count.
Action update(Decoder& decoder, Space space, bool releases) {
  const unsigned form = decoder.require_one({"arrive", "arrive_drop", "expect_tx", "complete_tx"});
  const bool arrives = form < 2;
  const bool drops = form == 1;
  const bool may_complete = !decoder.take("noComplete");
  // Zero if the operand counts arrivals.
  const int byte_sign = form == 3 ? -1 : int{form == 2 || decoder.take("expect_tx")};
  const auto target = arrives ? std::optional(decoder.target()) : std::nullopt;
  const Address address = decoder.address();
  const auto operand = decoder.more() ? std::optional(decoder.source()) : std::nullopt;
  return [=](Warp& warp) {
    warp.for_each_party(warp.is_uniform(address.base), [&](Lanes lanes) {
      const SharedPlace place = locate_shared(warp, space, address.of(warp, first_lane(lanes)));
      const Accessor user = warp.accessor(lanes);
      Mbarrier& barrier = place.block->mbarrier(place.offset, user);
      if (releases && arrives) record_use(place, user);
      if (place.block != &warp.block) {
        place.block->expect_before_exit(user.record, barrier.counting(user).record);
      }
      if (arrives) warp.order.release(lanes, barrier.arriving, !releases);
      for (const unsigned lane : each(lanes)) {
        const std::int64_t count = count_in(warp, operand, lane);
        const std::int64_t arrivals = byte_sign == 0 ? count : std::int64_t{arrives};
        const Word phase = barrier.phase;
        if (target) {
          warp.write(*target)[lane] = Word(barrier.pending) << pending_shift | phase % 2;
        }
        if (drops) barrier.expected -= arrivals;
        barrier.update(arrivals, byte_sign * count);
        if (!may_complete && barrier.phase != phase) {
          fail(Kind::misuse, "an arrival that is .noComplete ends its phase");
        }
      }
    });
    ++warp.grid.changes;
  };
}

/// The state that an arrival gives ends in its phase's parity, so the two forms are alike.
Action test(Decoder& decoder, Space space, bool acquires) {
  decoder.take("parity");
  const Slot target = decoder.target();
  const Address address = decoder.address();
  const Slot parity = decoder.source();
  if (decoder.more()) decoder.source();
  return [=](Warp& warp) {
    Lanes waiting = 0;
    Word awaited = 0;
    warp.for_each_party(warp.is_uniform(address.base) && warp.is_uniform(parity), [&](Lanes lanes) {
      const SharedPlace place = locate_shared(warp, space, address.of(warp, first_lane(lanes)));
      if (place.block != &warp.block) fail(Kind::misuse, "a wait on another block's mbarrier");
      const Accessor user = warp.accessor(lanes);
      const Mbarrier& barrier = warp.block.mbarrier(place.offset, user);
      if (((barrier.phase ^ warp.read(parity)[first_lane(lanes)]) & 1) == 0) {
        waiting |= lanes;
        awaited = place.offset;
        return;
      }
      record_use(place, user);
      warp.order.acquire(lanes, barrier.completed, !acquires);
    });
    warp.write_bits(target, ~waiting);
    if (waiting == 0) return;
    warp.yield([&] {
      const Mbarrier& state = warp.block.mbarrier(awaited);
      return join("phase ", state.phase, " of the mbarrier at ", hex(awaited), " (", state.pending,
                  " of ", state.expected, " arrivals and ", state.pending_bytes, " bytes pending)");
    });
  };
}

/// Scopes are not told apart: kernels signal other blocks with the default one, a block's.
Action mbarrier(Decoder& decoder) {
  const Space space = decoder.space();
  const Semantics semantics = decoder.ordering({Reach::block, true, true});
  decoder.require("b64");
  if (const auto form = decoder.choose({"inval", "init"})) {
    return initialise(decoder, space, *form == 1);
  }
  if (decoder.choose({"try_wait", "test_wait"})) return test(decoder, space, semantics.acquires);
  if (decoder.take("pending_count")) {
    return lanewise<1>(decoder, [](Word state) { return state >> pending_shift; });
  }
  return update(decoder, space, semantics.releases);
}

}  // namespace

void Mbarrier::update(std::int64_t arrivals, std::int64_t bytes) {
  pending_bytes += bytes;
  if (std::abs(pending_bytes) > max_mbarrier_count) {
    fail(Kind::misuse, "an mbarrier cannot have ", pending_bytes, " bytes pending");
  }
  if (arrivals > pending) {
    fail(Kind::misuse, arrivals, " more arrivals at an mbarrier that has had ", expected - pending,
         " of the ", expected, " in phase ", phase);
  }
  pending -= arrivals;
  if (pending != 0 || pending_bytes != 0) return;
  pending = expected;
  ++phase;
  arriving.layers[Knowledge::seen].at(agent) = {++phases};
  completed = arriving;
}

Mbarrier& Block::mbarrier(Word offset) {
  require_aligned(offset, sizeof mbarrier_mark, "mbarrier address");
  const std::byte* bytes = shared().at(offset, sizeof mbarrier_mark);
  const auto found = mbarriers.find(offset);
  if (found == mbarriers.end() || std::memcmp(bytes, &mbarrier_mark, sizeof mbarrier_mark) != 0) {
    fail(Kind::uninitialised, "the mbarrier at ", hex(offset), " of ", name(),
         found == mbarriers.end() ? " has not been initialised" : " has been overwritten");
  }
  return found->second;
}

Mbarrier& Block::mbarrier(Word offset, const Accessor& user) {
  Mbarrier& barrier = mbarrier(offset);
  if (!user.follows(barrier.initialisation)) {
    throw Conflict(Kind::uninitialised,
                   join("the mbarrier at ", hex(offset), " of ", name(),
                        " has not been initialised, as far as this thread can know"),
                   barrier.initialisation, user.record.warp);
  }
  return barrier;
}

void add_mbarrier_instructions(InstructionSet& set) { set["mbarrier"] = mbarrier; }

}  // namespace estoc::sim
