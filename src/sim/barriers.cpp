// Barriers of a warp, a block and a cluster, and fences.
#include <algorithm>

#include "decoder.hpp"

namespace estoc::sim {
namespace {

/// Lets the released lanes go on, and holds the other active lanes.
template <class Reason>
Lanes pass(Warp& warp, Meeting& meeting, const Reason& reason) {
  const Lanes passing = warp.active & meeting.released;
  meeting.released &= ~passing;
  warp.stall(warp.active & ~passing, reason);
  return passing;
}

Action warp_barrier(Decoder& decoder) {
  decoder.require("sync");
  return [mask = decoder.source()](Warp& warp) {
    Meeting& meeting = warp.warp_barrier;
    meeting.arrived |= warp.active & ~meeting.released;
    Lanes missing = 0;
    for (const unsigned lane : each(warp.active)) {
      if ((meeting.arrived & lane_bit(lane)) == 0) continue;
      const Lanes members = static_cast<Lanes>(warp.read(mask)[lane]) & warp.live;
      missing |= members & ~meeting.arrived;
      if ((members & lane_bit(lane)) == 0) {
        fail(Kind::misuse, "lane ", lane, " is not in its own member mask ", hex(members));
      }
      if ((members & ~meeting.arrived) != 0) continue;
      meeting.release(members);
      warp.order.synchronise(members);
    }
    pass(warp, meeting, [missing] { return join("lanes ", hex(missing), " of the same warp"); });
  };
}

/// `bar.sync`, `bar.arrive` and `bar.red`. A warp arrives once all its live lanes have.
class BlockBarrier {
 public:
  explicit BlockBarrier(Decoder& decoder) {
    decoder.take("cta");
    aligned_ = decoder.take("aligned") || decoder.mnemonic() == "bar";
    const unsigned form = decoder.require_one({"sync", "arrive", "red"});
    waits_ = form != 1;
    if (form == 2) {
      reduction_ = decoder.require_one({"popc", "and", "or"});
      decoder.type();
      target_ = decoder.target();
    }
    id_ = decoder.source();
    if (decoder.remaining() > (reduction_ ? 1 : 0)) count_ = decoder.source();
    if (reduction_) vote_ = decoder.predicate();
  }

  void operator()(Warp& warp) const {
    Block& block = warp.block;
    const auto id = static_cast<std::uint32_t>(warp.uniform(id_));
    const auto expected =
        count_ ? static_cast<std::uint32_t>(warp.uniform(*count_)) : block.live_warps * warp_size;
    if (id >= block.barriers.size() || expected == 0 || expected % warp_size != 0) {
      fail(Kind::misuse, "barrier ", id, " for ", expected,
           " threads: there are 16 barriers, and they count whole warps");
    }
    NamedBarrier& barrier = block.barriers[id];
    arrive(warp, id, expected);
    if (barrier.arrived >= expected) complete(block, barrier);
    warp.active = pass(warp, warp.block_barrier, [&] {
      const Lanes missing = warp.live & ~warp.block_barrier.arrived;
      return join("barrier ", id, " (", barrier.arrived, " of ", expected, " threads have arrived",
                  missing == 0 ? "" : join("; its own lanes ", hex(missing), " have not"), ")");
    });
    if (reduction_) warp.write_all(target_, warp.block_barrier_result);
  }

 private:
  /// The lanes of a warp must name one barrier and, if it is aligned, reach it at one instruction.
  void require_convergence(Warp& warp, Lanes fresh, unsigned id) const {
    auto& [first, first_id] = warp.first_at_block_barrier;
    if (warp.block_barrier.arrived == 0)
      warp.first_at_block_barrier = {warp.accessor(fresh).record, id};
    if (first_id != id || !warp.is_uniform(id_) ||
        (aligned_ && first.instruction != warp.grid.site.instruction)) {
      throw Conflict(Kind::misuse, "the lanes of a warp have diverged to different barriers", first,
                     warp.order.agent());
    }
  }

  void require_agreement(Warp& warp, unsigned id, unsigned expected) const {
    NamedBarrier& barrier = warp.block.barriers[id];
    if (barrier.arrived == 0) {
      barrier.first = warp.accessor(warp.active).record;
      barrier.expected = count_ ? std::optional(expected) : std::nullopt;
      barrier.reduces = reduction_.has_value();
    }
    const unsigned before = barrier.expected.value_or(warp.block.live_warps * warp_size);
    if (before != expected || barrier.reduces != reduction_.has_value()) {
      throw Conflict(Kind::misuse,
                     before == expected
                         ? join("barrier ", id, " is used with and without a reduction")
                         : join("barrier ", id, " is used for ", expected, " threads and for ",
                                before, " at once"),
                     barrier.first, warp.order.agent());
    }
  }

  void arrive(Warp& warp, unsigned id, unsigned expected) const {
    NamedBarrier& barrier = warp.block.barriers[id];
    Meeting& meeting = warp.block_barrier;
    const Lanes fresh = warp.active & ~meeting.released & ~meeting.arrived;
    if (fresh != 0) require_convergence(warp, fresh, id);
    meeting.arrived |= fresh;
    if (reduction_) {
      barrier.votes += lane_count(fresh & warp.test(vote_));
      barrier.voters += lane_count(fresh);
    }
    if (meeting.arrived != warp.live || (barrier.waiting_warps >> warp.index & 1) != 0) return;
    require_agreement(warp, id, expected);
    warp.order.synchronise(warp.live);
    warp.order.release(warp.live, barrier.known);
    barrier.arrived += warp_size;
    if (waits_) {
      barrier.waiting_warps |= 1U << warp.index;
    } else {
      meeting.release(all_lanes);
    }
  }

  void complete(Block& block, NamedBarrier& barrier) const {
    if (!count_) barrier.known.join(block.departed());
    for (const unsigned index : each(barrier.waiting_warps)) {
      Warp& waiter = block.warps[index];
      waiter.order.acquire(waiter.live, barrier.known);
      waiter.block_barrier.release(all_lanes);
      waiter.block_barrier_result =
          std::array<Word, 3>{barrier.votes, barrier.votes == barrier.voters,
                              barrier.votes != 0}[reduction_.value_or(0)];
    }
    barrier = {};
  }

  bool waits_ = true;
  bool aligned_ = true;
  std::optional<unsigned> reduction_;
  Slot target_ = 0;
  Slot id_ = 0;
  std::optional<Slot> count_;
  Predicate vote_;
};

void arrive_at_cluster_barrier(Warp& warp, const Semantics& semantics) {
  Meeting& meeting = warp.cluster_barrier;
  if ((warp.active & (meeting.arrived | meeting.released)) != 0) {
    fail(Kind::misuse, "a thread arrives at the cluster barrier twice with no wait between");
  }
  meeting.arrived |= warp.active;
  auto& [released, reached] = warp.cluster.arriving;
  warp.order.release(warp.active, released, !semantics.releases, Reach::cluster);
  warp.order.release(warp.active, reached);
}

void wait_at_cluster_barrier(Warp& warp, const Semantics& /*semantics*/) {
  Cluster& cluster = warp.cluster;
  const auto& warps = cluster.warps;
  const auto late = std::ranges::find_if(warps, [](const Warp* other) {
    return (other->live & ~other->cluster_barrier.arrived) != 0;
  });
  if (late == warps.end()) {
    for (Warp* other : warps) other->cluster_barrier.release(all_lanes);
    for (Block& block : cluster.blocks) {
      cluster.arriving.released.join(block.departed());
      cluster.arriving.reached.join(block.departed());
    }
    cluster.arrived = cluster.arriving;
  }
  const Lanes passing = pass(warp, warp.cluster_barrier, [&] {
    unsigned missing = 0;
    for (const Warp* other : warps) {
      missing += lane_count(other->live & ~other->cluster_barrier.arrived);
    }
    return join("the cluster barrier (", missing, " threads have not arrived)");
  });
  if (passing == 0) return;
  warp.order.acquire(passing, cluster.arrived.released);
  warp.block.passed = cluster.arrived.reached.layers[Knowledge::seen];
}

Action cluster_barrier(Decoder& decoder) {
  const auto step = decoder.require_one({"arrive", "wait"}) == 0 ? arrive_at_cluster_barrier
                                                                 : wait_at_cluster_barrier;
  return [step, semantics = decoder.ordering({Reach::cluster, true, true}),
          aligned = decoder.take("aligned")](Warp& warp) {
    if (!aligned || warp.converge()) step(warp, semantics);
  };
}

Action barrier(Decoder& decoder) {
  if (decoder.take("warp")) return warp_barrier(decoder);
  if (decoder.take("cluster")) return cluster_barrier(decoder);
  return BlockBarrier(decoder);
}

/// `fence.mbarrier_init` and the restricted fences are taken to order all of a thread's accesses.
Action fence(Decoder& decoder) {
  const Semantics semantics = decoder.ordering({Reach::grid, true, true});
  decoder.ignore(
      {"sc", "mbarrier_init", "sync_restrict::shared::cta", "sync_restrict::shared::cluster"});
  if (!decoder.take("proxy")) {
    return [semantics](Warp& warp) { warp.order.fence(warp.active, semantics); };
  }
  if (decoder.take("alias")) return do_nothing;
  if (decoder.take("tensormap::generic")) {
    while (decoder.more()) decoder.next();
    return do_nothing;
  }
  decoder.require_one({"async", "async::generic"});
  return [space = decoder.space()](Warp& warp) {
    if (space != Space::global) warp.order.fence_proxy(warp.active, Knowledge::shared_proxy);
    if (space == Space::global || space == Space::generic) {
      warp.order.fence_proxy(warp.active, Knowledge::global_proxy);
    }
  };
}

}  // namespace

void add_barrier_instructions(InstructionSet& set) {
  set["bar"] = set["barrier"] = barrier;
  set["fence"] = set["membar"] = fence;
}

}  // namespace estoc::sim
