// The plain, the sparse and the grouped GEMM, and BLAS level 3, as the rest of the profiler sees
// them.
#include "estoc/gemm_manifest.hpp"
#include "estoc/tuning.hpp"
#include "profiler/gemm/arguments.hpp"
#include "profiler/gemm/fields.hpp"
#include "profiler/text.hpp"
#include "runtime/gpu_text.hpp"

namespace estoc::profiler {
namespace {

Lists demonstration(const Session& session) {
  const std::string side = session.device.info().simulated ? "512" : "4096";
  return {{"m", side}, {"n", side}, {"k", side}};
}

std::string append(const std::string& fields) {
  const GemmConfig config = parse_gemm_config(fields);
  std::string name = ConfiguredGemm(config).name();
  // A name does not spell every field, so it may be taken by another config.
  for (; const Operation* known = gemm_manifest().find(name); name += "_own") {
    const auto* configured = dynamic_cast<const ConfiguredGemm*>(known);
    if (configured != nullptr &&
        gemm_config_text(configured->config()) == gemm_config_text(config)) {
      return name;
    }
  }
  return gemm_manifest().append(config, name).name();
}

std::string config_preamble(int architecture) {
  const std::string target = text(architecture, architecture == hopper ? "a" : "");
  return text("// nvcc -std=c++20 -gencode=arch=compute_", target, ",code=sm_", target,
              "\n#include <estoc/launch_gemm.hpp>\n\nusing namespace estoc;\n");
}

std::string compile(const Session& session, std::span<const Problem> problems) {
  std::vector<GemmCall> calls;
  for_each_kernel<gemm_fields>(session, problems, [&](const auto& gemm, const auto& tuning) {
    if (gemm.arrangement != Arrangement::list) calls.push_back(gemm.call(tuning));
  });
  // Unnamed, the simulator draws a warning, which is meant for those who precompile for a GPU.
  const Options& options = session.options;
  const bool simulates = options.runs_kernels() && session.device.info().simulated;
  const std::string gpu = simulates ? runtime::gpu_text(session.device.info()) : options.target;
  return compiled_text(precompile(calls, {options.cache_path, gpu}));
}

Tuned tune_problem(const Session& session, const Problem& problem) {
  std::vector<GemmCall> calls;
  for (const GemmField& field : gemm_fields(session, problem))
    calls.push_back(field.problem.call(user_tuning(session, problem)));
  Tuned outcome;
  for (const TunedProblem& tuned : tune(calls, {.candidates = session.options.tuned_candidates})) {
    if (!tuned.unsaved.empty()) fail("cannot write '", tuned.file, "': ", tuned.unsaved);
    note("the winners go to " + tuned.file);
    outcome.lines += tuned.text() + "\n";
    for (const Trial& trial : tuned.trials) {
      if (trial.failure.empty()) continue;
      outcome.failures.push_back(
          text(trial.candidate.description, " on ", tuned.problem, ": ", trial.failure));
    }
  }
  return outcome;
}

Family family_of(std::string name, std::string description, std::vector<Argument> arguments) {
  return {std::move(name),
          std::move(description),
          gemm_manifest(),
          "cuBLAS",
          std::move(arguments),
          plan_fields<gemm_fields>,
          compile,
          run_gemm,
          config_preamble,
          demonstration,
          append,
          tune_problem};
}

}  // namespace

const Family& gemm_family() {
  static const Family family =
      family_of("gemm", "D = epilogue(alpha * A * B + beta * C)", gemm_arguments());
  return family;
}

const Family& sparse_gemm_family() {
  static const Family family =
      family_of("spgemm", "a GEMM whose A has two non-zeros in each four", sparse_gemm_arguments());
  return family;
}

const Family& grouped_gemm_family() {
  static const Family family =
      family_of("grouped_gemm", "a GEMM for each group, in one call", grouped_gemm_arguments());
  return family;
}

std::span<const Family> blas_families() {
  static const std::vector<Family> all = [] {
    std::vector<Family> made;
    for (const auto& [name, description, routine, hermitian] : blas_operations) {
      Family& family = made.emplace_back(family_of(name, description, blas_arguments(routine)));
      // Neither the tuner nor `launch_gemm` takes a triangle.
      family.tune = nullptr;
      family.config_preamble = nullptr;
    }
    return made;
  }();
  return all;
}

}  // namespace estoc::profiler
