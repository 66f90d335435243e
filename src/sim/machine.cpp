// Sets up grids, clusters and blocks, and runs the work that instructions leave for later.
#include "machine.hpp"

#include <algorithm>
#include <limits>
#include <utility>

namespace estoc::sim {
namespace {

unsigned warps_in(Dim3 block) {
  return static_cast<unsigned>(round_up(volume(block), warp_size) / warp_size);
}

Dim3 block_position(const Grid& grid, ClusterIndex cluster, unsigned rank) {
  const Dim3 size = grid.launch.cluster;
  const Dim3 outer = position_in(grid.clusters, cluster);
  const Dim3 inner = position_in(size, rank);
  return {outer.x * size.x + inner.x, outer.y * size.y + inner.y, outer.z * size.z + inner.z};
}

std::string block_name(const Grid& grid, Dim3 position) {
  if (grid.launch.grid.y == 1 && grid.launch.grid.z == 1) return join("block ", position.x);
  return join("block (", position.x, ", ", position.y, ", ", position.z, ")");
}

}  // namespace

Grid::Grid(const Program& parsed, const Kernel& entry, const Launch& request)
    : program(parsed),
      kernel(entry),
      launch(request),
      clusters{launch.grid.x / launch.cluster.x, launch.grid.y / launch.cluster.y,
               launch.grid.z / launch.cluster.z},
      dynamic_shared_offset(round_up(kernel.shared_layout.end(), kernel.dynamic_shared_alignment)),
      parameters(launch.parameters.first(kernel.parameter_bytes)),
      variables(*launch.variables),
      watchdog(launch),
      random_state(launch.seed) {
  for (const Region& region : launch.memory) memory.add(region);
  memory.add(Region::dense(parameters.data(), kernel.parameter_bytes, false));
  for (const ModuleVariable& variable : program.variables) {
    memory.add(Region::dense(variables.storage().data() + variable.offset, variable.bytes,
                             variable.space == Space::global));
  }
}

void Task::operator()(Grid& grid) const {
  const Site caller = std::exchange(grid.site, site);
  run();
  grid.site = caller;
  ++grid.changes;
}

void require_short_queue(std::size_t count, const char* things) {
  constexpr std::size_t limit = 1 << 14;
  if (count >= limit)
    fail(Kind::misuse, limit, " ", things, " are in flight, with no wait for them");
}

void CopyGroups::add(Lanes lanes, const Site& site, Copier copier) {
  require_short_queue(copies_.size(), "copies of one warp");
  const std::int64_t group = committed_[first_lane(lanes)];
  Lanes others = 0;
  for (const unsigned lane : each(lanes)) others |= committed_[lane] == group ? 0 : lane_bit(lane);
  if (others != 0) add(others, site, copier);
  copies_.push_back({lanes & ~others, group, site, std::move(copier)});
}

void CopyGroups::commit(Lanes lanes) {
  for (const unsigned lane : each(lanes)) ++committed_[lane];
}

void CopyGroups::wait(Grid& grid, Lanes lanes, std::int64_t spared, Time now) {
  for (Copy& copy : copies_) {
    Lanes due = 0;
    for (const unsigned lane : each(lanes & copy.lanes)) {
      due |= copy.group < committed_[lane] - spared ? lane_bit(lane) : 0;
    }
    copy.lanes &= ~due;
    if (due != 0) Task{copy.site, [&] { copy.copier(due, now); }}(grid);
  }
  std::erase_if(copies_, [](const Copy& copy) { return copy.lanes == 0; });
}

Accessor Warp::late_accessor(Lanes lanes) {
  Accessor result = accessor(lanes);
  result.record.by_thread = false;
  result.kept = std::make_shared<const Viewpoint>(*result.viewpoint);
  result.viewpoint = result.kept.get();
  order.tick();
  return result;
}

Block::Block(Cluster& parent, unsigned block_rank)
    : cluster(parent),
      rank(block_rank),
      position(block_position(parent.grid, parent.index, rank)),
      memory(parent.grid.kernel.shared_layout, parent.grid.dynamic_shared_offset,
             parent.grid.launch.shared_bytes, parent.grid.unwritten) {
  const Launch& launch = cluster.grid.launch;
  const Word threads = volume(launch.block);
  for (Word first = 0; first < threads; first += warp_size) {
    warps.emplace_back(*this, live_warps++, static_cast<Lanes>(low_mask(threads - first)));
  }
  warpgroups.resize(threads / warp_size / Warpgroup::size);
}

std::string Block::name() const { return block_name(cluster.grid, position); }

std::string describe(const Grid& grid, const Record& access) {
  const unsigned warps = warps_in(grid.launch.block);
  return join(access.instruction->opcode, " by ",
              block_name(grid, block_position(grid, access.cluster, access.warp / warps)),
              ", warp ", access.warp % warps, ", at ", grid.program.place(*access.instruction));
}

void Block::expect_before_exit(const Record& access, const Record& alternative) {
  visits[{access.agent, access.lanes}] = {access, alternative};
}

const Knowledge& Block::departed() {
  for (; farewells.size() > 1; farewells.pop_back()) farewells[0].join(farewells.back());
  return farewells[0];
}

void depart(Warp& warp) {
  Block& block = warp.block;
  Grid& grid = warp.grid;
  warp.order.for_each_group(
      warp.active, [&](Lanes group) { warp.order.release(group, block.farewells.emplace_back()); });
  if (warp.live != warp.active || block.live_warps > 1) return;
  for (Warp& other : block.warps) {
    if (const Site* store = other.stores.oldest()) {
      grid.site = *store;
      fail(Kind::race, "the block exited without waiting for this store to read shared memory");
    }
    other.copies.wait(grid, all_lanes, CopyGroups::every_copy, never);
  }
  if (block.visits.empty()) return;
  Clock known = block.passed;
  known.join(block.departed().layers[Knowledge::seen]);
  for (const Reach reach : reaches) known.join(block.departed().in(Knowledge::observed, reach));
  for (const auto& [visitor, visit] : block.visits) {
    if (!visit[0].is_in(known, warp.cluster.index) && !visit[1].is_in(known, warp.cluster.index)) {
      throw Conflict(Kind::race,
                     join("the shared memory of ", block.name(),
                          " may be touched after that block has exited"),
                     visit[0], warp.order.agent());
    }
  }
}

void Block::report_exited() const {
  fail(Kind::race, "the shared memory of ", name(), " is touched after that block has exited");
}

Cluster::Cluster(Grid& parent, std::uint64_t cluster_index)
    : grid(parent),
      index(static_cast<ClusterIndex>(cluster_index)),
      position(position_in(parent.clusters, cluster_index)),
      warps_in_block(warps_in(grid.launch.block)),
      agents(static_cast<Agent>(warps_in_block * volume(grid.launch.cluster))),
      previous_kernel(new_agent()) {
  for (unsigned rank = 0; rank < volume(grid.launch.cluster); ++rank) {
    for (Warp& warp : blocks.emplace_back(*this, rank).warps) warps.push_back(&warp);
  }
}

Agent Cluster::new_agent() {
  if (agents == std::numeric_limits<Agent>::max()) {
    fail(Kind::unsupported, "the simulator follows at most ", agents,
         " warps and mbarriers in a cluster");
  }
  return agents++;
}

void Cluster::later(std::function<void()> task) {
  const Word delay = grid.random(Word{2} << grid.random(7));
  events.emplace(round + delay, Task{grid.site, std::move(task)});
}

Block& Cluster::block_at(Word rank) {
  if (rank >= blocks.size()) {
    fail(Kind::out_of_bounds, "a shared address names block rank ", rank, " in a cluster of ",
         blocks.size());
  }
  return blocks[rank];
}

}  // namespace estoc::sim
