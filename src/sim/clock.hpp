// Vector clocks, which say what is known to have happened. Copies share their storage.
#pragma once

#include <memory>
#include <vector>

#include "lanes.hpp"

namespace estoc::sim {

/// Whatever accesses memory in an order of its own, numbered within its cluster. Warps come first.
/// An mbarrier stands for the copies that it counts, and a warpgroup for its wgmma.
using Agent = std::uint16_t;

/// An agent's own count of its steps, from 1.
using Time = std::uint32_t;

/// The end of work that nobody waits for.
constexpr Time never = ~Time{0};

/// A cluster's index in its grid.
using ClusterIndex = std::uint32_t;

/// How far an agent is known to have come: every lane up to `all`, and `lanes` up to `some`. Lanes
/// at a third time are counted with the later ones, which can hide a race but never invents one.
struct Progress {
  Time all = 0;
  Time some = 0;
  Lanes lanes = 0;

  static Progress of(Lanes lanes, Time time) {
    return lanes == all_lanes ? Progress{time} : Progress{0, time, lanes};
  }

  [[nodiscard]] bool covers(Lanes which, Time time) const {
    return time <= all || (time <= some && (which & ~lanes) == 0);
  }
  [[nodiscard]] bool covers(const Progress& other) const {
    return other.all <= all && covers(other.lanes, other.some);
  }
  /// What both know.
  [[nodiscard]] Progress within(const Progress& limit) const;
  void join(const Progress& other);
};

/// The progress of every agent in the grid, as seen from one cluster. Other clusters lie in a tree
/// whose branches are shared, so passing on what a hundred thousand blocks did copies none of it.
class Clock {
 public:
  [[nodiscard]] bool empty() const { return !local_ && !foreign_; }

  [[nodiscard]] Progress operator[](Agent agent) const { return entry(local_, agent); }
  [[nodiscard]] Progress foreign(ClusterIndex cluster, Agent agent) const {
    return entry(agents_of(cluster), agent);
  }

  /// The entry of an agent of this cluster, to be changed.
  Progress& at(Agent agent);

  void join(const Clock& other) {
    if (other.local_ && other.local_ != local_) join(local_, other.local_);
    if (other.foreign_ && other.foreign_ != foreign_) foreign_ = joined(foreign_, other.foreign_);
  }

  /// The same knowledge, moved out of the cluster `from` so that it suits any other.
  [[nodiscard]] Clock exported(ClusterIndex from) const;
  [[nodiscard]] Clock imported(ClusterIndex to) const;

 private:
  /// Changed in place only by its sole owner.
  using Agents = std::shared_ptr<std::vector<Progress>>;
  struct Node;
  using Tree = std::shared_ptr<const Node>;

  static Progress entry(const Agents& agents, Agent agent) {
    return agents && agent < agents->size() ? (*agents)[agent] : Progress{};
  }
  [[nodiscard]] const Agents& agents_of(ClusterIndex cluster) const;
  static void join(Agents& into, const Agents& from);
  static Tree joined(const Tree& first, const Tree& second);
  static Tree with(const Tree& tree, std::uint64_t path, const Agents& agents);

  Agents local_;
  Tree foreign_;
};

}  // namespace estoc::sim
