// Sets up grids, clusters and blocks, and runs the work that instructions leave for later.
#include "machine.hpp"

#include <algorithm>
#include <utility>

namespace estoc::sim {

Grid::Grid(const Program& parsed, const Kernel& entry, const Launch& request)
    : program(parsed),
      kernel(entry),
      launch(request),
      clusters{launch.grid.x / launch.cluster.x, launch.grid.y / launch.cluster.y,
               launch.grid.z / launch.cluster.z},
      dynamic_shared_offset(round_up(SharedMemory::first + kernel.static_shared_bytes,
                                     kernel.dynamic_shared_alignment)),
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

void CopyGroups::commit(Lanes lanes) {
  for (const unsigned lane : each(lanes)) ++committed_[lane];
}

void CopyGroups::wait(Grid& grid, Lanes lanes, std::int64_t spared) {
  const auto is_due = [&](const Copy& copy) {
    return (lanes & lane_bit(copy.lane)) != 0 && copy.group < committed_[copy.lane] - spared;
  };
  for (const Copy& copy : copies_) {
    if (is_due(copy)) copy.task(grid);
  }
  std::erase_if(copies_, is_due);
}

Block::Block(Cluster& parent, unsigned block_rank)
    : cluster(parent),
      rank(block_rank),
      memory(parent.grid.dynamic_shared_offset + parent.grid.launch.shared_bytes) {
  const Launch& launch = cluster.grid.launch;
  const Dim3 inner = position_in(launch.cluster, rank);
  position = {cluster.position.x * launch.cluster.x + inner.x,
              cluster.position.y * launch.cluster.y + inner.y,
              cluster.position.z * launch.cluster.z + inner.z};
  const Word threads = volume(launch.block);
  for (Word first = 0; first < threads; first += warp_size) {
    warps.emplace_back(*this, live_warps++, static_cast<Lanes>(low_mask(threads - first)));
  }
  warpgroups.resize(threads / warp_size / Warpgroup::size);
}

std::string Block::name() const {
  const Dim3 size = cluster.grid.launch.grid;
  if (size.y == 1 && size.z == 1) return join("block ", position.x);
  return join("block (", position.x, ", ", position.y, ", ", position.z, ")");
}

void Block::report_exited() const {
  fail(Kind::race, "the shared memory of ", name(), " is touched after that block has exited");
}

Cluster::Cluster(Grid& parent, std::uint64_t cluster_index)
    : grid(parent), position(position_in(parent.clusters, cluster_index)) {
  for (unsigned rank = 0; rank < volume(grid.launch.cluster); ++rank) {
    for (Warp& warp : blocks.emplace_back(*this, rank).warps) warps.push_back(&warp);
  }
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
