// Checks and times a problem's candidates, and saves the fastest of those that are right.
#include "ops/gemm/tune.hpp"

#include <cmath>
#include <limits>
#include <set>

#include "ops/gemm/layouts.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/gemm/proving_ground.hpp"
#include "ops/gemm/rehearsal.hpp"
#include "ops/gemm/scientific.hpp"
#include "ops/gemm/spelling.hpp"
#include "ops/operands.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/fields.hpp"
#include "runtime/parallel.hpp"
#include "runtime/warning.hpp"

namespace estoc::ops {
namespace {

constexpr double never = std::numeric_limits<double>::infinity();

struct Task {
  runtime::Device* device;
  GemmProblem piece;
  std::vector<float> scalars;
  GemmTuning tuning;
  std::string key;
  std::filesystem::path file;
};

struct Entrant {
  GemmCandidate candidate;
  Trial trial;
  runtime::Plan plan = {};

  /// Does nothing after a failure, and takes an exception as one.
  void attempt(const std::function<void()>& step) {
    try {
      if (trial.failure.empty()) step();
    } catch (const std::exception& error) {
      trial.failure = error.what();
    }
  }
};

/// Every refusal comes from here, before any time is spent.
std::vector<Task> distinct_tasks(const std::vector<GemmCall>& calls, bool needs_gpu) {
  std::vector<Task> tasks;
  std::set<std::string> seen;
  const std::vector<Rehearsal> rehearsals = rehearse_all("tune", calls, {});
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const Rehearsal& rehearsal = rehearsals[index];
    if (needs_gpu && rehearsal.device.simulated) {
      refuse("tune", "the device is the simulator, which has no time to measure; it must be a GPU");
    }
    const GemmTuning& tuning = calls[index].options.tuning;
    if (tuning.max_sms != 0) {
      refuse("tune", "max_sms is ", tuning.max_sms,
             "; winners are for the whole GPU, so it must be 0");
    }
    runtime::Device& device = runtime::device_at(rehearsal.device.place);
    const auto file = runtime::tuning_folder() / runtime::tuning_file_name(device.info());
    if (seen.insert(file).second) runtime::check_tuning_file(file);
    for (const GemmProblem& piece : rehearsal.pieces) {
      if (piece.fusion && piece.fusion->vanishes) continue;
      if (is_wide(piece.d.view.type) || piece.triangle || piece.encodings[0].structure ||
          piece.encodings[1].structure) {
        refuse("tune", "problems[", index,
               "] has doubles, complex numbers or a triangle, which cannot be tuned");
      }
      ProvingGround::check_size(piece);
      const std::string key =
          problem_key(piece, gemm_traits(piece), planned_architecture(tuning, device.info()));
      if (seen.insert(file / key).second)
        tasks.push_back({&device, piece, rehearsal.scalars, tuning, key, file});
    }
  }
  return tasks;
}

/// The cost model's choice is the first.
std::vector<Entrant> entrants_for(const Task& task, std::size_t leading) {
  const runtime::DeviceInfo& device = task.device->info();
  const GemmTraits traits = gemm_traits(task.piece);
  std::vector all = survey_gemm(traits, &task.piece, device, task.tuning).candidates;
  std::erase_if(all, [&](const GemmCandidate& each) {
    return needs_panels(task.piece, traits, each.config);
  });
  std::ranges::stable_sort(all, {}, &GemmCandidate::microseconds);
  const GemmCandidate present = choose_gemm(task.piece, traits, device, task.tuning).candidate;
  std::vector<Entrant> entrants;
  const auto enter = [&](const GemmCandidate& each) {
    entrants.push_back({each, {public_candidate(each), never, ""}});
  };
  for (std::size_t rank = 0; rank < all.size(); ++rank) {
    const bool unfitted = dynamic_cast<const ConfiguredGemm*>(all[rank].operation) == nullptr;
    if (leading == 0 || rank < leading || unfitted) enter(all[rank]);
  }
  const auto is_present = [&](const Entrant& each) {
    return same_candidate(each.candidate, present);
  };
  if (std::ranges::none_of(entrants, is_present)) enter(present);
  return entrants;
}

/// Runs what a call with no overrides and no tuning file would, for the entrants to agree with.
void set_standard(const Task& task, ProvingGround& ground) {
  runtime::Device& device = *task.device;
  const runtime::Plan plan = plan_launches(device, ground.problem(), [&](const GemmTraits& traits) {
    return std::ranges::min(
        gemm_candidates(traits, device.info(), {.architecture = task.tuning.architecture}), {},
        &GemmCandidate::microseconds);
  });
  const runtime::Scratch workspace(device, plan.workspace_bytes, nullptr);
  const std::string mistake = ground.check(plan, workspace.data()).mistake;
  if (!mistake.empty())
    refuse("tune", "the cost model's choice is wrong for '", task.key, "': ", mistake);
}

void hold_trials(const Task& task, std::vector<Entrant>& entrants, const Timer& timer) {
  runtime::Device& device = *task.device;
  ProvingGround ground(device, task.piece, task.scalars);
  runtime::in_parallel(entrants.size(), 0, [&](std::size_t index) {
    Entrant& entrant = entrants[index];
    entrant.attempt([&] {
      entrant.plan = plan_launches(device, ground.problem(),
                                   [&](const GemmTraits& /*traits*/) { return entrant.candidate; });
    });
  });
  if (!ground.has_judge()) set_standard(task, ground);
  const auto with_workspace = [&](Entrant& entrant, const std::function<void(void*)>& step) {
    entrant.attempt([&] {
      const runtime::Scratch workspace(device, entrant.plan.workspace_bytes, nullptr);
      device.copy(nullptr, nullptr, 0, nullptr);  // The timer has a stream of its own.
      step(workspace.data());
    });
  };
  for (Entrant& entrant : entrants) {
    with_workspace(entrant, [&](void* workspace) {
      const ProvingGround::Verdict verdict = ground.check(entrant.plan, workspace);
      entrant.trial.failure = verdict.mistake;
      for (Entrant* earlier = entrants.data(); earlier != &entrant; ++earlier) {
        if (earlier->trial.failure.empty()) earlier->trial.failure = verdict.earlier_mistake;
      }
    });
  }
  // The first round also wakes the GPU's clock, which would count against whoever goes first.
  for (int round = 0; round < 2; ++round) {
    for (Entrant& entrant : entrants) {
      with_workspace(entrant, [&](void* workspace) {
        const double seconds = timer(
            device.info().place, entrant.trial.candidate,
            [&](int turn, Stream stream) { ground.run(entrant.plan, workspace, turn, stream); });
        entrant.trial.microseconds = std::min(entrant.trial.microseconds, 1e6 * seconds);
      });
      if (!entrant.trial.failure.empty()) entrant.trial.microseconds = never;
    }
  }
}

TunedProblem tune_one(const Task& task, const Timer& timer, const TuneOptions& options) {
  std::vector<Entrant> entrants = entrants_for(task, options.candidates);
  hold_trials(task, entrants, timer);
  TunedProblem result{task.key, {}, entrants.front().trial.microseconds, task.file, ""};
  std::ranges::stable_sort(entrants, {},
                           [](const Entrant& each) { return each.trial.microseconds; });
  for (const Entrant& entrant : entrants) result.trials.push_back(entrant.trial);
  const Trial& best = result.trials.front();
  if (!best.failure.empty()) {
    refuse("tune", "no candidate passed for '", task.key, "'. ", best.candidate.description, ": ",
           best.failure);
  }
  result.unsaved = runtime::save_winners(
      task.file, {{task.key, winner_text(entrants.front().candidate, best.microseconds)}});
  if (!result.unsaved.empty()) {
    runtime::warn_once(runtime::text("winners will last only as long as this process, as ",
                                     result.file, " cannot be written: ", result.unsaved));
  }
  return result;
}

std::vector<TunedProblem> tune_all(const std::vector<Task>& tasks, const Timer& timer,
                                   const TuneOptions& options) {
  if (options.candidates < 0) {
    refuse("tune", "candidates is ", options.candidates, "; it may not be negative");
  }
  std::vector<TunedProblem> results;
  for (const Task& task : tasks) {
    results.push_back(tune_one(task, timer, options));
    task.device->trim();
    if (options.progress) options.progress(results.back());
  }
  return results;
}

}  // namespace

std::vector<TunedProblem> tune_with(const Timer& timer, const std::vector<GemmCall>& calls,
                                    const TuneOptions& options) {
  return tune_all(distinct_tasks(calls, false), timer, options);
}

}  // namespace estoc::ops

namespace estoc {

std::vector<TunedProblem> tune(const std::vector<GemmCall>& calls, const TuneOptions& options) {
  const auto timer = [](int gpu, const Candidate& /*candidate*/,
                        const runtime::TimedLaunch& launch) {
    return runtime::seconds_per_launch(gpu, 0, launch);
  };
  return ops::tune_all(ops::distinct_tasks(calls, true), timer, options);
}

std::string TunedProblem::text() const {
  if (trials.empty()) return problem;
  const auto failed =
      std::ranges::count_if(trials, [](const Trial& each) { return !each.failure.empty(); });
  return runtime::text(problem, ": ", trials.front().candidate.description, " in ",
                       runtime::decimal(trials.front().microseconds), " us, against ",
                       runtime::decimal(untuned_microseconds), " untuned; ", trials.size(),
                       " tried", failed > 0 ? runtime::text(", ", failed, " failed") : "",
                       unsaved.empty() ? "" : "; not saved: " + unsaved);
}

}  // namespace estoc
