// Follows a tuning file's entry where it can, and otherwise takes the least predicted time.
#include "ops/gemm/choice.hpp"

#include <algorithm>

#include "ops/gemm/layouts.hpp"
#include "ops/gemm/pieces.hpp"
#include "ops/gemm/spelling.hpp"
#include "ops/operands.hpp"
#include "runtime/once_table.hpp"

namespace estoc::ops {
namespace {

/// A winner carries its config, so it runs whether or not the manifest still lists it.
const ConfiguredGemm& revived(const GemmConfig& config, const std::string& name) {
  static auto& operations = *new runtime::OnceTable<std::string, ConfiguredGemm>;
  return operations.get(name + " " + gemm_config_text(config),
                        [&] { return std::make_unique<ConfiguredGemm>(config, name); });
}

GemmCandidate fastest(const std::vector<GemmCandidate>& candidates) {
  return std::ranges::min(candidates, {}, &GemmCandidate::microseconds);
}

/// Throws if the winner cannot run the problem.
GemmCandidate follow(const GemmWinner& winner, const GemmProblem& piece, const GemmTraits& traits,
                     const runtime::DeviceInfo& device, int architecture) {
  const GemmTuning tuning{.operation = winner.operation,
                          .swap = winner.swap,
                          .in_place = winner.in_place,
                          .split_k = winner.split_k,
                          .architecture = architecture};
  if (!winner.config) return fastest(survey_gemm(traits, &piece, device, tuning).candidates);
  std::vector<GemmCandidate> found;
  const char* reason =
      add_configured(found, revived(*winner.config, winner.operation), traits, device, tuning);
  if (found.empty()) throw Error(reason);
  return fastest(found);
}

}  // namespace

void check_gemm_device(const runtime::DeviceInfo& device) {
  if (device.architecture >= oldest_architecture) return;
  refuse("gemm", "the GPU is ", device.name, ", of compute capability ", device.architecture / 10,
         ".", device.architecture % 10, "; the kernels need 8.0 (Ampere) or later. ",
         "With ESTOC_DEVICE=sim, host arrays run in the simulator");
}

bool overrides(const GemmTuning& tuning) {
  return !tuning.operation.empty() || tuning.swap || tuning.in_place || tuning.split_k != 0 ||
         tuning.max_sms != 0;
}

GemmChoice choose_gemm(const GemmProblem& piece, const GemmTraits& traits,
                       const runtime::DeviceInfo& device, const GemmTuning& tuning) {
  std::optional<runtime::Winner> entry;
  std::string unused;
  if (!overrides(tuning)) {
    const int architecture = planned_architecture(tuning, device);
    entry = runtime::find_winner(device, problem_key(piece, traits, architecture));
    try {
      if (entry) {
        return {follow(parse_winner(entry->choice), piece, traits, device, architecture), entry};
      }
    } catch (const Error& error) {
      unused = error.what();
    }
  }
  return {fastest(survey_gemm(traits, &piece, device, tuning).candidates), entry, unused};
}

GemmProblem with_quickest_precision(GemmProblem problem, const runtime::DeviceInfo& device,
                                    const GemmTuning& tuning) {
  if (!problem.takes_tf32() || overrides(tuning) || problem.is_empty() || problem.k() == 0)
    return problem;
  const GemmProblem cut = gemm_pieces(problem, problem.d, {}).front();
  if (std::ranges::all_of(gemm_traits(cut).inputs, &InputTraits::direct)) return problem;
  const auto microseconds = [&](const GemmProblem& piece) {
    return fastest(survey_gemm(gemm_traits(piece), &piece, device, tuning).candidates).microseconds;
  };
  GemmProblem full = cut;
  full.precision = Precision::full;
  if (microseconds(full) < microseconds(cut)) problem.precision = Precision::full;
  return problem;
}

}  // namespace estoc::ops
