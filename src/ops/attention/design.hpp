// The ways to run an attention: an operation, the heads that share a tile, and a split of the keys.
#pragma once

#include "estoc/kernel/attention/schedule.hpp"
#include "ops/attention/checks.hpp"
#include "ops/attention/operations.hpp"

namespace estoc::ops {

/// What the choice depends on.
struct AttentionProblem {
  AttentionProblem(const AttentionArrays& arrays, const runtime::DeviceInfo& device);

  AttentionSizes sizes;
  attend::Config config;  ///< With no tiling, and no split.
  bool has_lengths;
  const runtime::DeviceInfo* device;
  int sm_count;
};

struct AttentionDesign {
  const AttentionOperation* operation;
  attend::Config config;
  int pack;
  int splits;
  int64_t tile_queries;
  int64_t query_tiles;  ///< Of a block, or of a cluster.
  int64_t works;
  int64_t slots;    ///< The blocks, or clusters, that the GPU holds at once.
  bool persistent;  ///< If not, each work has a block of its own.
  double microseconds = 0;

  [[nodiscard]] std::string description() const;
};

struct AttentionSurvey {
  std::vector<AttentionDesign> designs;  ///< The fastest first.
  std::vector<Exclusion> excluded;
};

/// Throws if `tuning` leaves no design. The problem has at least one query.
AttentionSurvey survey_attention(const AttentionProblem& problem, const AttentionTuning& tuning);

/// With the sections that balance the blocks best, and with no lengths.
attend::WorkList work_list(const AttentionProblem& problem, const AttentionDesign& design);

}  // namespace estoc::ops
