// The ways to run one problem, each with its predicted time.
#pragma once

#include <vector>

#include "ops/gemm/operations.hpp"
#include "ops/gemm/problem.hpp"

namespace estoc::ops {

struct GemmSurvey {
  std::vector<GemmCandidate> candidates;
  std::vector<std::pair<const Operation*, std::string>> excluded;  ///< With the reason.
};

/// Every operation, orientation and split that `tuning` allows. Throws if there is none. Custom
/// operations take part if there is a `piece`, which has those traits.
GemmSurvey survey_gemm(const GemmTraits& traits, const GemmProblem* piece,
                       const runtime::DeviceInfo& device, GemmTuning tuning);

inline std::vector<GemmCandidate> gemm_candidates(const GemmTraits& traits,
                                                  const runtime::DeviceInfo& device,
                                                  const GemmTuning& tuning) {
  return survey_gemm(traits, nullptr, device, tuning).candidates;
}

/// How many clusters of a candidate run at once, when K is split into `parts`.
int64_t resident_clusters(const GemmConfig& config, int parts, const runtime::DeviceInfo& device,
                          int max_sms);

void check_tuning(const char* call, const GemmTuning& tuning);

/// The architecture to plan for. The GPU must be able to run its kernels.
int planned_architecture(const GemmTuning& tuning, const runtime::DeviceInfo& device,
                         const char* call = "gemm");

inline constexpr Extras every_extra{.kinds = ~0, .scatters = true, .skews = true, .deals = true};

/// Adds one operation's candidates for `tuning.architecture`, and gives the reason if it has none.
const char* add_configured(std::vector<GemmCandidate>& candidates, const ConfiguredGemm& operation,
                           const GemmTraits& given, const runtime::DeviceInfo& device,
                           const GemmTuning& tuning, Extras extras = every_extra);

}  // namespace estoc::ops
