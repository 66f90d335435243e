// Reports a rehearsed call's choice, and what it was chosen over.
#include <algorithm>

#include "ops/gemm/layouts.hpp"
#include "ops/gemm/rehearsal.hpp"
#include "ops/gemm/spelling.hpp"
#include "runtime/fields.hpp"
#include "runtime/gpu_text.hpp"

namespace estoc {
namespace {

using runtime::joined;
using runtime::labelled;

void give_reason(Explanation& result, const ops::GemmChoice& choice, const GemmTuning& tuning) {
  if (choice.entry && choice.is_tuned()) {
    result.source = "tuning file";
    result.reason =
        "It won when the problem was tuned, as " + choice.entry->file.string() + " says.";
    return;
  }
  const bool narrowed = ops::overrides(tuning);
  result.source = narrowed ? "override" : "cost model";
  result.reason =
      runtime::text("It has the least predicted time of the ", result.runners_up.size() + 1,
                    " candidates", narrowed ? " that the overrides allow." : ".");
  if (choice.entry) {
    result.reason += runtime::text(" The entry in ", choice.entry->file.string(),
                                   " cannot be used: ", choice.unused);
  }
}

std::string with_time(const Candidate& candidate) {
  return runtime::decimal(candidate.predicted_microseconds) + " us  " + candidate.description;
}

std::vector<std::string> copies(const ops::GemmCandidate& chosen, const ops::GemmTraits& traits) {
  std::vector<std::string> all;
  for (const int side : {0, 1}) {
    const char* name = side == 0 ? "a" : "b";
    if (chosen.copies(traits, side)) {
      all.push_back(runtime::text(name, chosen.config.parts > 1 ? " split" : " padded"));
    } else if (chosen.in_place() && side == int{chosen.config.swap}) {
      all.push_back(runtime::text(name, " read in place",
                                  chosen.dealt ? "" : ", but for its first step of K"));
    }
  }
  return all;
}

}  // namespace

Explanation explain(const GemmCall& call, std::string_view gpu) {
  const ops::Rehearsal rehearsal = ops::rehearse(call, gpu);
  const runtime::DeviceInfo& device = rehearsal.device;
  Explanation result;
  result.device = device.name;
  result.pieces = rehearsal.pieces.size();
  result.workspace_bytes = rehearsal.workspace_bytes;
  result.description = rehearsal.description;
  for (const auto& kernel : rehearsal.kernels) result.kernels.push_back(kernel.name);
  if (rehearsal.staged) result.copies.emplace_back("all to the GPU and back");
  if (rehearsal.pieces.empty()) {
    result.source = "none";
    result.reason = "There is no product to compute.";
    return result;
  }

  const GemmTuning& tuning = call.options.tuning;
  const ops::GemmProblem& piece = rehearsal.pieces.front();
  const ops::GemmTraits traits = ops::gemm_traits(piece);
  const ops::GemmChoice choice = ops::choose_gemm(piece, traits, device, tuning);
  ops::GemmSurvey survey = ops::survey_gemm(traits, &piece, device, tuning);
  std::ranges::stable_sort(survey.candidates, {}, &ops::GemmCandidate::microseconds);
  result.problem = ops::problem_key(piece, traits, ops::planned_architecture(tuning, device));
  result.chosen = ops::public_candidate(choice.candidate);
  for (const ops::GemmCandidate& other : survey.candidates) {
    if (ops::same_candidate(other, choice.candidate)) continue;
    result.runners_up.push_back(ops::public_candidate(other));
  }
  for (const auto& [operation, reason] : survey.excluded) {
    result.excluded.push_back({operation->name(), reason});
  }
  if (!result.chosen->config.empty()) result.copies = copies(choice.candidate, traits);
  if (piece.routing && piece.routing->gather && !traits.gathers)
    result.copies.emplace_back("a gathered");
  give_reason(result, choice, tuning);
  return result;
}

std::string Explanation::text() const {
  constexpr std::size_t shown = 5;
  std::string all = description + labelled("device", device);
  if (!problem.empty()) all += labelled("problem", problem);
  all += labelled("chosen by", source + ". " + reason);
  if (chosen) all += labelled("predicted", with_time(*chosen));
  if (pieces > 1) all += labelled("pieces", std::to_string(pieces));
  all += labelled("kernels", kernels.empty() ? "none of the library's" : joined(kernels, ", "));
  all += labelled("copies", copies.empty() ? "none" : joined(copies, "; "));
  all += labelled("workspace", runtime::text(workspace_bytes, " bytes"));
  for (std::size_t rank = 0; rank < std::min(shown, runners_up.size()); ++rank) {
    all += labelled(rank == 0 ? "runners-up" : "", with_time(runners_up[rank]));
  }
  std::map<std::string, std::vector<std::string>> by_reason;
  for (const Exclusion& each : excluded) by_reason[each.reason].push_back(each.operation);
  const char* label = "excluded";
  for (const auto& [why, names] : by_reason) {
    const std::string more =
        names.size() > 1 ? runtime::text(" and ", names.size() - 1, " more") : "";
    all += labelled(std::exchange(label, ""), runtime::text(names.front(), more, ": ", why));
  }
  return all;
}

std::string gpu_description(int place) {
  return runtime::gpu_text(runtime::device_at(place).info());
}

}  // namespace estoc
