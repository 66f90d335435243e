// Happens-before for the threads of one warp: what each knows, and how it learns and tells more.
#pragma once

#include <array>

#include "clock.hpp"

namespace estoc::sim {

/// The scope of an ordered access or a fence. The system counts as the grid.
enum class Reach : std::uint8_t { block, cluster, grid, weak };

inline constexpr std::array reaches{Reach::block, Reach::cluster, Reach::grid};

/// What an instruction's modifiers say about its order.
struct Semantics {
  Reach reach = Reach::weak;
  bool acquires = false;
  bool releases = false;
  bool is_volatile = false;
};

/// The clocks that pass from thread to thread. A fence leaves its mark in them, so it may be run by
/// any thread on the way from a write to its reader.
struct Knowledge {
  enum Layer : std::uint8_t {
    seen,          ///< What happened before.
    shared_proxy,  ///< What a proxy fence has shown to TMA and wgmma, in shared memory.
    global_proxy,
    published,                 ///< For each scope, what a fence lets a relaxed write release.
    observed = published + 3,  ///< For each scope, what relaxed reads will acquire at a fence.
    count = observed + 3,
  };

  Clock& in(Layer first, Reach reach) { return layers[first + static_cast<unsigned>(reach)]; }
  [[nodiscard]] const Clock& in(Layer first, Reach reach) const {
    return layers[first + static_cast<unsigned>(reach)];
  }
  void join(const Knowledge& other) {
    for (unsigned layer = 0; layer < count; ++layer) layers[layer].join(other.layers[layer]);
  }

  std::array<Clock, count> layers;
};

/// What some lanes of a warp know in common. Each also knows all that it has done itself.
struct Viewpoint {
  Lanes lanes = all_lanes;
  Progress own;  ///< Of their warp. It lies outside the clocks, so that `__syncwarp` copies none.
  Knowledge known;
};

class Ordering {
 public:
  /// `live` is the warp's set of threads that have not exited.
  Ordering(Agent agent, const Lanes& live) : agent_(agent), live_(live) {}

  [[nodiscard]] Agent agent() const { return agent_; }
  [[nodiscard]] Time now() const { return now_; }
  /// Ends the present time, and gives it.
  Time tick();

  [[nodiscard]] const Viewpoint& viewpoint(unsigned lane) const {
    const Viewpoint* found = viewpoints_.data();
    while ((found->lanes & lane_bit(lane)) == 0) ++found;
    return *found;
  }

  /// Calls `visit` for each subset of the lanes that shares a viewpoint.
  template <class Visit>
  void for_each_group(Lanes lanes, const Visit& visit) const {
    while (lanes != 0) {
      const Lanes group = lanes & viewpoint(first_lane(lanes)).lanes;
      lanes &= ~group;
      visit(group);
    }
  }

  /// The lanes learn all that any of them knows or has done.
  void synchronise(Lanes lanes);

  /// Tells all that the lanes know or have done, or if `relaxed`, only what a fence has published.
  void release(Lanes lanes, Knowledge& into, bool relaxed = false, Reach reach = Reach::block);
  /// If `relaxed`, it takes effect at the next fence.
  void acquire(Lanes lanes, const Knowledge& from, bool relaxed = false,
               Reach reach = Reach::block);
  /// The lanes learn that some work of another agent has ended.
  void learn(Lanes lanes, Agent agent, const Progress& progress);

  void fence(Lanes lanes, const Semantics& semantics);
  void fence_proxy(Lanes lanes, Knowledge::Layer proxy);

 private:
  /// Calls `change` on viewpoints that hold exactly these lanes between them.
  template <class Change>
  void for_each(Lanes lanes, const Change& change);
  /// What these lanes of the viewpoint know of their warp between them, up to the present.
  [[nodiscard]] Progress present(const Viewpoint& viewpoint, Lanes lanes) const;
  /// What they have seen and done, as one clock.
  [[nodiscard]] Clock history(const Viewpoint& viewpoint) const;

  Agent agent_;
  const Lanes& live_;
  Time now_ = 1;
  std::vector<Viewpoint> viewpoints_{1};
};

}  // namespace estoc::sim
