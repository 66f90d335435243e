// The GEMM below its public calls: the manifest's operations by kind, and plans made to order.
#pragma once

#include "ops/gemm/planner.hpp"
#include "support/gemm_case.hpp"

namespace estoc::testing {

/// The values of `ESTOC_ARCHITECTURE` for the GPUs that lack Hopper's loop.
inline constexpr std::array other_architectures{"80", "86", "89", "100", "120"};

std::vector<const ConfiguredGemm*> gemm_operations();

/// Every fourteenth operation for a quick test, or the others for its `Full` instantiation.
enum class Share : unsigned char { quick, rest };
std::vector<const ConfiguredGemm*> gemm_operations(Share share);

/// One operation for each loop and way of splitting K that the manifest has, `Split::none` among
/// them.
std::vector<const ConfiguredGemm*> one_operation_per_split();

/// The tuning of `deep_layer` for an operation that splits K in that way. Throws if there is none.
GemmTuning tuning_for(Split split);

/// Names a test after the operation that is its parameter.
struct OperationName {
  std::string operator()(const ::testing::TestParamInfo<const ConfiguredGemm*>& info) const {
    return info.param->name();
  }
};

/// A linear layer, tuned so that `operation` cuts K into several parts if it can.
GemmSpec deep_layer(const ConfiguredGemm& operation);

struct PlannedRun {
  ::testing::AssertionResult verdict;
  runtime::Plan plan;
};

/// Runs the candidate whose number is `choice`, modulo their count, and not the fastest. The
/// workspace is poisoned and guarded. The result must not be empty.
PlannedRun run_with_choice(GemmCase& test, uint64_t choice, const ops::LaunchLimits& limits = {},
                           runtime::Device& device = test_device());

/// Poisoned and guarded memory for a plan.
TestArray workspace_of(std::size_t bytes);

}  // namespace estoc::testing
