// Chooses how threads share the matrices of one launch, by a model of its time.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>

#include "ops/linalg/matrices.hpp"
#include "ops/linalg/operations.hpp"
#include "runtime/device.hpp"

namespace estoc::ops {

/// The GPU as a plan may use it.
struct SolverLimits {
  SolverLimits(const char* call, const runtime::DeviceInfo& device, const linalg::Tuning& tuning);

  const char* call;
  const runtime::DeviceInfo* device;
  int architecture;
  int sm_count;
  int shared_bytes;                ///< Of a block.
  const TeamOperation* operation;  ///< Null unless one is asked for.
};

/// A power of two, so that a recursion's blocks stay aligned, and all but the last are alike.
inline int64_t first_half(int64_t columns) {
  return int64_t(std::bit_floor(uint64_t(columns - 1)));
}

/// How many reflectors act together. More make better GEMMs, but cost work on their triangle.
inline int64_t reflectors_at_once(const Stack& a) {
  return std::clamp<int64_t>(int64_t(std::bit_floor(uint64_t(a.diagonal() / 16))), 128, 1024);
}

struct TileDesign {
  const TeamOperation* operation;
  solve::TeamShape team;
  solve::Strip strip;
  int teams;
  int slab;
  solve::TileMemory memory;
  int64_t jobs;  ///< Each is for one team, or for a warp of small ones.
  int registers;
  double microseconds;
};

/// The best of each operation that can take the work, the fastest first.
std::vector<TileDesign> tile_designs(const TileWork& work, const SolverLimits& limits);

struct SlabDesign {
  solve::TeamShape team = {};
  bool alone = false;
  int shared_bytes = 0;
  int blocks = 0;                  ///< As many as a multiprocessor's registers must hold.
  double microseconds = INFINITY;  ///< If none can take the work.
};

/// Whether `solve_slabs` does such work, at some size.
bool suits_slabs(const TileWork& work);
SlabDesign slab_design(const TileWork& work, const SolverLimits& limits);

struct PanelDesign {
  static constexpr int threads = 256;

  solve::TeamShape team;
  int blocks;  ///< In a team.
  int teams;
  int steps;         ///< As in `solve::PanelConfig`.
  int staged_bytes;  ///< Zero if rows go straight to registers.
  bool streams;
  bool clustered;
};

/// For the first columns of `a`. Its panel may be narrower than `a` is.
PanelDesign panel_design(solve::Task task, const Stack& a, const SolverLimits& limits);

/// Of `factor_in_flow`, for Cholesky's first columns. It is infinite if that cannot take them.
double flow_microseconds(const Stack& a, const SolverLimits& limits);

}  // namespace estoc::ops
