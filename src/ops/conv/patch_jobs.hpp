// Cuts a cell's columns into jobs, and lists the units that each needs. See `patch_params.hpp`.
#pragma once

#include "estoc/kernel/conv/patch_params.hpp"
#include "ops/conv/problem.hpp"

namespace estoc::ops {

/// The channels that one block takes.
struct PatchSlice {
  int held;       ///< For each position of a patch.
  int read_step;  ///< Zero if every slice reads all.
  int written;
};

struct PatchJobs {
  /// From a cell's corner: two of position, and then units along the row.
  using Unit = std::array<int, 3>;

  PatchSlice slice;
  Coord<3, int> cell;
  Coord<3, int> advance;
  int bands;
  int cell_units;
  std::vector<convolution::PatchColumn> columns = {};
  std::vector<std::vector<Unit>> units = {};  ///< Of each job.
  int longest = 0;
  Unit low = {};  ///< The least of each, and the greatest; along the row, in cells.
  Unit high = {};
};

/// Every way to cut a convolution of that geometry, whatever its size. They last until this
/// thread's next call.
const std::vector<PatchJobs>& patch_jobs(const Convolution& convolution);

}  // namespace estoc::ops
