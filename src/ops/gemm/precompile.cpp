// Compiles, side by side, the kernels that rehearsed calls ask for.
#include <map>
#include <utility>

#include "estoc/tuning.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/rehearsal.hpp"
#include "ops/gemm/spelling.hpp"
#include "ops/operands.hpp"
#include "runtime/cuda_device.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/environment.hpp"
#include "runtime/kernel_image.hpp"
#include "runtime/parallel.hpp"
#include "runtime/warning.hpp"

namespace estoc {
namespace {

struct Job {
  runtime::KernelSource source;
  runtime::Target target;
  int architecture;
};

/// The recipient must make the choices that these kernels were compiled for.
void ship_winners(const std::vector<GemmCall>& calls, const std::vector<ops::Rehearsal>& rehearsals,
                  const std::filesystem::path& folder) {
  std::map<std::filesystem::path, runtime::TuningEntries> files;
  for (std::size_t index = 0; index < calls.size(); ++index) {
    const runtime::DeviceInfo& device = rehearsals[index].device;
    const GemmTuning& tuning = calls[index].options.tuning;
    for (const ops::GemmProblem& piece : rehearsals[index].pieces) {
      const ops::GemmTraits traits = ops::gemm_traits(piece);
      const ops::GemmChoice choice = ops::choose_gemm(piece, traits, device, tuning);
      if (!choice.entry || !choice.is_tuned()) continue;
      files[folder / runtime::tuning_file_name(device)].emplace(
          ops::problem_key(piece, traits, ops::planned_architecture(tuning, device)),
          choice.entry->choice);
    }
  }
  for (const auto& [file, winners] : files) {
    const std::string failure = runtime::save_winners(file, winners, /*shipped=*/true);
    if (!failure.empty()) ops::refuse("precompile", file.string(), " cannot be written: ", failure);
  }
}

}  // namespace

Precompiled precompile(const std::vector<GemmCall>& calls, const PrecompileOptions& options) {
  if (options.threads < 0) {
    ops::refuse("precompile", "threads is ", options.threads, "; it may not be negative");
  }
  std::vector rehearsals = ops::rehearse_all("precompile", calls, options.gpu);
  std::map<std::string, Job> distinct;
  for (ops::Rehearsal& rehearsal : rehearsals) {
    const runtime::DeviceInfo& device = rehearsal.device;
    const auto target = device.simulated ? runtime::Target::simulator : runtime::Target::gpu;
    if (device.simulated && options.gpu.empty() && runtime::environment("ESTOC_DEVICE").empty()) {
      runtime::warn_once(
          "there is no GPU, so the kernels are precompiled for the simulator; to serve a GPU, name "
          "its architecture or give its description");
    }
    if (!device.simulated && device.architecture == hopper) {
      rehearsal.kernels.push_back(runtime::probe_source());
    }
    for (const runtime::KernelSource& source : std::exchange(rehearsal.kernels, {})) {
      distinct.emplace(runtime::compile_key(source, target, device.architecture),
                       Job{source, target, device.architecture});
    }
  }

  std::vector<const Job*> jobs;
  jobs.reserve(distinct.size());
  for (const auto& [key, job] : distinct) jobs.push_back(&job);
  std::atomic<int> compiled = 0;
  runtime::in_parallel(jobs.size(), options.threads, [&](std::size_t index) {
    const auto& [source, target, architecture] = *jobs[index];
    compiled += int{runtime::keep_kernel(source, target, architecture, options.folder)};
  });
  if (!options.folder.empty()) ship_winners(calls, rehearsals, options.folder);
  return {static_cast<int>(jobs.size()), compiled,
          options.folder.empty() ? runtime::cache_folder().string() : options.folder};
}

std::int64_t compilation_count() { return runtime::compilations(); }

}  // namespace estoc
