// Turns a checked attention into launches.
#pragma once

#include "ops/attention/design.hpp"
#include "runtime/plan.hpp"

namespace estoc::ops {

struct PlannedAttention {
  runtime::Plan plan;
  AttentionSurvey survey = {};           ///< Empty if there is nothing to write.
  std::vector<std::string> copies = {};  ///< Such as "k padded".
};

PlannedAttention plan_attention(runtime::Device& device, const AttentionArrays& arrays);

}  // namespace estoc::ops
