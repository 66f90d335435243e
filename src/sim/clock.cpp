// Joins vector clocks, and keeps the tree of other clusters' clocks.
#include "clock.hpp"

#include <algorithm>
#include <array>
#include <utility>

namespace estoc::sim {
namespace {

bool includes(const std::vector<Progress>& whole, const std::vector<Progress>& part) {
  return part.size() <= whole.size() &&
         std::equal(part.begin(), part.end(), whole.begin(),
                    [](const Progress& less, const Progress& more) { return more.covers(less); });
}

void make_own(std::shared_ptr<std::vector<Progress>>& agents, std::size_t size) {
  if (agents.use_count() != 1) {
    agents = agents ? std::make_shared<std::vector<Progress>>(*agents)
                    : std::make_shared<std::vector<Progress>>();
  }
  if (agents->size() < size) agents->resize(size);
}

/// From the lowest, the bits of this number choose branches, until only its leading one is left.
std::uint64_t path_of(ClusterIndex cluster) { return std::uint64_t{cluster} + 1; }

}  // namespace

void Progress::join(const Progress& other) {
  all = std::max(all, other.all);
  if (some <= all) *this = {all};
  if (other.some <= all || other.lanes == 0) return;
  const Lanes either = lanes | other.lanes;
  if (either != all_lanes) {
    *this = {all, std::max(some, other.some), either};
  } else if (some == other.some) {
    *this = {some};
  } else {
    *this = some < other.some ? Progress{some, other.some, other.lanes}
                              : Progress{other.some, some, lanes};
  }
}

Progress Progress::within(const Progress& limit) const {
  Progress both{std::min(all, limit.all)};
  both.join(of(limit.lanes, std::min(all, limit.some)));
  both.join(of(lanes, std::min(some, limit.all)));
  both.join(of(lanes & limit.lanes, std::min(some, limit.some)));
  return both;
}

/// A node includes the earlier ones of its line, so a block that looks again at a flag that many
/// others have written need not compare all that they told.
struct Clock::Node {
  [[nodiscard]] bool holds_the_same(const Node& other) const {
    return agents == other.agents && branches == other.branches;
  }

  /// As a tree. It includes `parent`, whose line it continues unless another node has done so.
  Tree born_of(const Tree& parent) {
    static thread_local std::uint64_t lines = 0;
    const bool inherits = parent && !std::exchange(parent->has_heir, true);
    line = inherits ? parent->line : ++lines;
    generation = inherits ? parent->generation + 1 : 0;
    return std::make_shared<const Node>(std::move(*this));
  }

  Agents agents;
  std::array<Tree, 2> branches;
  std::uint64_t line = 0;
  std::uint64_t generation = 0;
  mutable bool has_heir = false;
};

Progress& Clock::at(Agent agent) {
  make_own(local_, std::size_t{agent} + 1);
  return (*local_)[agent];
}

void Clock::join(Agents& into, const Agents& from) {
  if (!from || from == into || (into && includes(*into, *from))) return;
  if (!into || includes(*from, *into)) {
    into = from;
    return;
  }
  make_own(into, from->size());
  for (std::size_t agent = 0; agent < from->size(); ++agent) (*into)[agent].join((*from)[agent]);
}

const Clock::Agents& Clock::agents_of(ClusterIndex cluster) const {
  static const Agents none;
  const Node* node = foreign_.get();
  for (std::uint64_t path = path_of(cluster); node != nullptr && path > 1; path /= 2) {
    node = node->branches[path % 2].get();
  }
  return node == nullptr ? none : node->agents;
}

Clock::Tree Clock::joined(const Tree& first, const Tree& second) {
  if (!first || !second || first == second) return first ? first : second;
  if (first->line == second->line) return first->generation > second->generation ? first : second;
  Node node{first->agents,
            {joined(first->branches[0], second->branches[0]),
             joined(first->branches[1], second->branches[1])}};
  join(node.agents, second->agents);
  // Of two equal trees everyone keeps the same, so that later joins stop at its root.
  const bool in_order = first->line < second->line;
  for (const Tree* tree : {in_order ? &first : &second, in_order ? &second : &first}) {
    if (node.holds_the_same(**tree)) return *tree;
  }
  return node.born_of(first);
}

Clock::Tree Clock::with(const Tree& tree, std::uint64_t path, const Agents& agents) {
  Node node = tree ? Node{tree->agents, tree->branches} : Node{};
  if (path == 1) {
    join(node.agents, agents);
  } else {
    node.branches[path % 2] = with(node.branches[path % 2], path / 2, agents);
  }
  return tree && node.holds_the_same(*tree) ? tree : node.born_of(tree);
}

Clock Clock::exported(ClusterIndex from) const {
  Clock result;
  result.foreign_ = local_ ? with(foreign_, path_of(from), local_) : foreign_;
  return result;
}

Clock Clock::imported(ClusterIndex to) const {
  Clock result;
  result.local_ = agents_of(to);
  result.foreign_ = foreign_;
  return result;
}

}  // namespace estoc::sim
