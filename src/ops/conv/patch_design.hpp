// The ways in which a patch kernel can take one problem, each with its predicted time.
#pragma once

#include "ops/conv/builder.hpp"
#include "ops/conv/operations.hpp"
#include "ops/conv/patch_jobs.hpp"

namespace estoc::ops {

/// How the rows of the images can be read.
enum class PatchRows : unsigned char {
  by_position,  ///< Each position's channels start a unit.
  merged,       ///< Positions follow one another with no gap, and each row starts a unit.
  unfit,
};

PatchRows patch_rows(const ArrayView& images, const PatchSlice& slice);

/// Whether eight neighbouring channels of each slice form an aligned vector.
bool has_vectors(const ArrayView& places, const PatchSlice& slice);

struct PatchDesign {
  const PatchShape* shape;
  const PatchJobs* jobs;
  convolution::PatchConfig config;
  int job_units = 0;
  int slab_groups = 1;
  int shares = 1;  ///< For a weight gradient: the teams that divide a tile's cells.
  int warps = 0;
  int blocks_per_sm = 1;
  int cells = 0;
  convolution::Point tile = {};
  convolution::Point extents = {};  ///< Of the patch. The last counts cells.
  convolution::Point pitches = {};
  convolution::Point shifts = {};
  uint32_t guards = 0;
  int thread_rows = 1;
  int items = 0;
  int patch_bytes = 0;
  int stage_bytes = 0;
  int shared_bytes = 0;
  int64_t slices = 0;
  int64_t tiles = 0;
  int64_t ranks = 0;  ///< The blocks of one slice.
  double microseconds = 0;

  [[nodiscard]] int job_count() const { return int(jobs->units.size()); }
  [[nodiscard]] int tasks() const { return job_count() / config.runs * slab_groups; }
  [[nodiscard]] int weight_bytes() const { return job_count() * job_units * 128 * config.bands; }
  [[nodiscard]] int64_t parts() const { return ranks * shares * jobs->cell.product(); }
};

/// The best for each shape that `builder.tuning` allows, the fastest first.
std::vector<PatchDesign> patch_designs(const ConvBuilder& builder, const Convolution& convolution);

}  // namespace estoc::ops
