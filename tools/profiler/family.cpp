// The list of families, and what all of them share.
#include "profiler/family.hpp"

#include <unistd.h>

#include <algorithm>

#include "profiler/files.hpp"
#include "profiler/text.hpp"
#include "runtime/cuda_device.hpp"
#include "runtime/disk_cache.hpp"
#include "runtime/dry_device.hpp"
#include "runtime/gpu_text.hpp"
#include "runtime/kernel_image.hpp"
#include "runtime/parallel.hpp"

namespace estoc::profiler {

std::vector<const Family*> families() {
  std::vector all{&gemm_family(), &sparse_gemm_family(), &grouped_gemm_family(),
                  &attention_family()};
  for (const Family& family : solver_families()) all.push_back(&family);
  for (const Family& family : conv_families()) all.push_back(&family);
  for (const Family& family : blas_families()) all.push_back(&family);
  return all;
}

const Family& family_named(std::string_view name) {
  const auto plain = [](std::string_view word) { return replace_all(lower(word), "_", ""); };
  if (plain(name) == "sparsegemm") return sparse_gemm_family();
  std::vector<std::string> names;
  for (const Family* family : families()) {
    if (plain(family->name) == plain(name)) return *family;
    names.push_back(family->name);
  }
  constexpr std::string_view in_cutlass = "eqgemm blockscaledgemm blockwisegemm";
  const bool known = std::ranges::count(split(in_cutlass, ' '), plain(name)) > 0;
  fail("--operation is '", name, known ? "', which Estoc does not have" : "'", "; it must be ",
       either(names));
}

bool is_named(const Options& options, const Problem& problem, const std::string& kernel,
              bool leading) {
  const auto names_it = [&](const std::string& pattern) { return matches(pattern, kernel); };
  const bool without_pattern = options.planned ? leading : options.kernels.empty();
  return (without_pattern || std::ranges::any_of(options.kernels, names_it)) &&
         std::ranges::none_of(options.ignored_kernels, names_it) &&
         (!problem.contains(kernel_key) || problem.at(kernel_key) == kernel);
}

Roofline roofline_of(const runtime::DeviceInfo& gpu) {
  // Dense 16-bit flops of one multiprocessor in a cycle. GeForce models sum in fp32 at half that.
  const std::map<int, double> per_cycle{{80, 2048}, {86, 1024},  {89, 1024},
                                        {90, 4096}, {100, 8192}, {120, 1024}};
  if (!per_cycle.contains(gpu.architecture)) return {};
  const double share = !gpu.name.contains("GeForce") ? 1 : 0.5;
  return {share * per_cycle.at(gpu.architecture) * gpu.sm_count * gpu.clock_hertz,
          gpu.dram_bytes_per_second};
}

double wide_peak(DataType type, Precision precision) {
  // A float takes six products of parts, or three, or one at half the rate.
  return 1.0 / (type == DataType::f64 ? 16 : std::array{6, 3, 2}.at(int(precision)));
}

void require_room(const Options& options, double bytes) {
  if (!options.runs_kernels()) return;
  const double room = static_cast<double>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) / 4;
  if (bytes <= room) return;
  fail("the operands take ", significant(bytes / 1e9, 3),
       " GB; they must fit in a quarter of the host's memory, ", significant(room / 1e9, 3), " GB");
}

std::string compiled_text(const Precompiled& done) {
  return text("'", done.folder, "' holds the ", done.kernels, " kernels that are needed; ",
              done.compiled, " had to be compiled.\n");
}

std::string compile_planned(const Session& session,
                            const std::function<void(runtime::Device&)>& plan) {
  const Options& options = session.options;
  runtime::DryDevice dry(options.target.empty() ? session.device.info()
                                                : runtime::parse_gpu(options.target));
  plan(dry);
  const runtime::DeviceInfo& device = dry.info();
  if (!device.simulated && device.architecture == hopper) dry.kernel(runtime::probe_source());
  const auto target = device.simulated ? runtime::Target::simulator : runtime::Target::gpu;
  const std::string& folder = options.cache_path;
  std::atomic<int> compiled = 0;
  runtime::in_parallel(dry.kernels().size(), 0, [&](std::size_t index) {
    compiled +=
        int{runtime::keep_kernel(dry.kernels()[index], target, device.architecture, folder)};
  });
  return compiled_text({int(dry.kernels().size()), compiled,
                        folder.empty() ? runtime::cache_folder().string() : folder});
}

void save_operands(const Options& options, const Record& record,
                   std::initializer_list<std::pair<const char*, const Matrices*>> operands,
                   const std::string& ending) {
  if (options.saving == Saving::never ||
      (options.saving == Saving::incorrect && !record.is_wrong()))
    return;
  try {
    for (const auto& [name, matrices] : operands) {
      if (matrices->size() == 0) continue;
      write_whole(text(record.operation, "_estoc_", name, ending, ".mat"), matrices->to_csv());
    }
  } catch (const Error& error) {
    note(error.what());
  }
}

}  // namespace estoc::profiler
