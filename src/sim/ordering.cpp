// The edges of happens-before, as they change what a warp's lanes know.
#include "ordering.hpp"

#include <algorithm>
#include <span>

#include "fault.hpp"

namespace estoc::sim {

using enum Knowledge::Layer;

Time Ordering::tick() {
  if (now_ == never - 1) {
    fail(Kind::unsupported, "the simulator follows a warp through at most ", now_,
         " synchronising instructions");
  }
  return now_++;
}

template <class Change>
void Ordering::for_each(Lanes lanes, const Change& change) {
  const Lanes wanted = lanes == live_ ? all_lanes : lanes;
  for (std::size_t index = 0, size = viewpoints_.size(); index < size; ++index) {
    const Lanes held = viewpoints_[index].lanes;
    if ((held & wanted) == 0) continue;
    if ((held & ~wanted) != 0) {
      viewpoints_.push_back(viewpoints_[index]);
      viewpoints_.back().lanes &= ~wanted;
      viewpoints_[index].lanes &= wanted;
    }
    change(viewpoints_[index]);
  }
}

Progress Ordering::present(const Viewpoint& viewpoint, Lanes lanes) const {
  Progress progress = viewpoint.own;
  const Lanes acting = viewpoint.lanes & lanes;
  progress.join(Progress::of((live_ & ~acting) == 0 ? all_lanes : acting, now_));
  return progress;
}

Clock Ordering::history(const Viewpoint& viewpoint) const {
  Clock clock = viewpoint.known.layers[seen];
  clock.at(agent_).join(present(viewpoint, all_lanes));
  return clock;
}

void Ordering::synchronise(Lanes lanes) {
  Viewpoint* merged = viewpoints_.data();
  if (viewpoints_.size() > 1 || lanes != live_) {
    Viewpoint together{.lanes = 0, .own = {}, .known = {}};
    for_each(lanes, [&](Viewpoint& viewpoint) {
      together.lanes |= std::exchange(viewpoint.lanes, 0);
      together.own.join(viewpoint.own);
      together.known.join(viewpoint.known);
    });
    std::erase_if(viewpoints_, [](const Viewpoint& viewpoint) { return viewpoint.lanes == 0; });
    merged = &viewpoints_.emplace_back(std::move(together));
  }
  merged->own = present(*merged, all_lanes);
  tick();
}

void Ordering::release(Lanes lanes, Knowledge& into, bool relaxed, Reach reach) {
  for (const Viewpoint& viewpoint : viewpoints_) {
    if ((viewpoint.lanes & lanes) == 0) continue;
    const Knowledge& known = viewpoint.known;
    if (!relaxed) {
      into.join(known);
      into.layers[seen].at(agent_).join(present(viewpoint, lanes));
    } else if (Clock fenced = known.in(published, reach); !fenced.empty()) {
      // Lanes that ran a fence together have not thereby waited for one another.
      Progress limit = present(viewpoint, lanes);
      limit.join(known.layers[seen][agent_]);
      if (!limit.covers(fenced[agent_])) fenced.at(agent_) = fenced[agent_].within(limit);
      into.layers[seen].join(fenced);
      into.layers[shared_proxy].join(known.layers[shared_proxy]);
      into.layers[global_proxy].join(known.layers[global_proxy]);
    }
  }
  if (!relaxed) tick();
}

void Ordering::acquire(Lanes lanes, const Knowledge& from, bool relaxed, Reach reach) {
  for_each(lanes, [&](Viewpoint& viewpoint) {
    Knowledge& known = viewpoint.known;
    if (!relaxed) return known.join(from);
    known.in(observed, reach).join(from.layers[seen]);
    known.layers[shared_proxy].join(from.layers[shared_proxy]);
    known.layers[global_proxy].join(from.layers[global_proxy]);
  });
}

void Ordering::learn(Lanes lanes, Agent agent, const Progress& progress) {
  for_each(lanes, [&](Viewpoint& viewpoint) {
    Clock& clock = viewpoint.known.layers[seen];
    if (!clock[agent].covers(progress)) clock.at(agent).join(progress);
  });
}

void Ordering::fence(Lanes lanes, const Semantics& semantics) {
  const auto within = std::span(reaches).first(static_cast<std::size_t>(semantics.reach) + 1);
  for_each(lanes, [&](Viewpoint& viewpoint) {
    Knowledge& known = viewpoint.known;
    if (semantics.acquires) {
      for (const Reach reach : within) known.layers[seen].join(known.in(observed, reach));
    }
    if (!semantics.releases) return;
    const Clock clock = history(viewpoint);
    for (const Reach reach : within) known.in(published, reach).join(clock);
  });
  tick();
}

void Ordering::fence_proxy(Lanes lanes, Knowledge::Layer proxy) {
  for_each(lanes,
           [&](Viewpoint& viewpoint) { viewpoint.known.layers[proxy].join(history(viewpoint)); });
  tick();
}

}  // namespace estoc::sim
