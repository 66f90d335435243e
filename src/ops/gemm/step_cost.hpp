// What a step of Hopper's loop takes of the tensor cores, and of the warps that feed them.
#pragma once

#include "ops/gemm/cost.hpp"

namespace estoc::ops {

/// Whether weights are decoded for one product of the tensor cores at a time.
constexpr bool decodes_slices(const GemmConfig& config) {
  return decodes_a(config) && config.tile.n > 64;
}

/// What else goes on beside a step.
struct StepLoad {
  bool fused;
  double depth;  ///< The tiles that pass through the busiest multiprocessor.
  double busy;   ///< The share of the time that an average one has work.
};

double multiplying_microseconds(const GemmConfig& config, const GemmResources& needs,
                                const GemmRates& rates, const StepLoad& load);

}  // namespace estoc::ops
