// estoc-profiler: reads the flags, picks the device, and starts the mode that they ask for.
#include <cstdio>

#include "estoc/manifest.hpp"
#include "profiler/files.hpp"
#include "profiler/modes.hpp"
#include "profiler/problem_file.hpp"
#include "profiler/text.hpp"
#include "runtime/cuda_driver.hpp"

namespace estoc::profiler {
namespace {

void list_devices() {
  std::puts("Device Name,SM,CUDA Device ID,Phy Device ID");
  const auto& [count, why_no_gpu] = runtime::driver_status();
  for (int gpu = 0; gpu < count; ++gpu) {
    int board = 0;
    ESTOC_DRIVER_CALL(cuDeviceGetAttribute, &board, CU_DEVICE_ATTRIBUTE_MULTI_GPU_BOARD_GROUP_ID,
                      gpu);
    const runtime::DeviceInfo& info = runtime::device_at(gpu).info();
    std::puts(text(info.name, ",", info.architecture, ",", gpu, ",", board).c_str());
  }
  if (count == 0) note("there is no GPU, so kernels run in the simulator: " + why_no_gpu);
}

std::vector<Problem> problems_of(const Options& options, const Lists& lists) {
  const auto& arguments = options.family->arguments;
  const std::string& path = options.problem_file;
  if (path.empty()) return expand(arguments, {&lists, 1}, options.seed);
  const ProblemTable table{path, read_text(path), options.file_starts_with_kernels};
  return expand(arguments, read_problems(table, arguments, lists), options.seed);
}

/// Device 0 is the default one, so that a script which names it runs in the simulator too.
runtime::Device& device_of(const Options& options) {
  return runtime::device_at(options.device > 0 ? options.device : ArrayView::on_host);
}

/// Gives their names.
std::vector<std::string> add_own_kernels(const Options& options) {
  const std::size_t built_in = options.family->manifest.operations().size();
  for (const std::string& path : options.plugins) load_plugin(path);
  const std::vector<const Operation*> all = options.family->manifest.operations();
  std::vector<std::string> names;
  for (const Operation* added : std::span(all).subspan(built_in)) names.push_back(added->name());
  for (const std::string& config : options.configs) {
    names.push_back(options.family->append(config));
    note(text("--config=", config, " is the kernel ", names.back()));
  }
  return names;
}

ExitStatus run(std::span<const std::string> words) {
  Options options = parse_options(words);
  if (options.mode >= Mode::help) {
    if (options.mode == Mode::help) std::fputs(help(*options.family).c_str(), stdout);
    if (options.mode == Mode::version) std::puts("Estoc " ESTOC_VERSION);
    if (options.mode == Mode::devices) list_devices();
    return all_right;
  }
  std::vector<Problem> problems = problems_of(options, options.lists);
  const std::vector<std::string> own_kernels = add_own_kernels(options);

  runtime::Device& device = device_of(options);
  const bool simulated = device.info().simulated;
  const Session session{options, device, simulated ? ArrayView::on_host : options.device};
  std::optional<runtime::ContextScope> context;
  if (!simulated) context.emplace(runtime::retain_primary_context(options.device));

  if (words.empty()) {
    problems = problems_of(options, options.family->demonstration(session));
    options.distribution = standard_normal;
    options.planned = true;
    options.prints_csv = false;
  } else if (options.kernels.empty() && !options.planned) {
    const bool slow = simulated && options.runs_kernels();
    if (slow) {
      note(text("the simulator runs only the planner's choice",
                own_kernels.empty() ? "" : " and your own", "; --kernels='*' runs every kernel"));
      options.kernels = own_kernels;
    }
    options.planned = slow || options.mode == Mode::precompile || options.mode == Mode::tune;
  }
  return run_mode(session, problems);
}

}  // namespace
}  // namespace estoc::profiler

int main(int count, char** words) {
  using namespace estoc::profiler;
  try {
    const ExitStatus status = run(std::vector<std::string>(words + 1, words + count));
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      fail("cannot write to standard output");
    return status;
  } catch (const std::exception& error) {
    note(error.what());
    return cannot_run;
  }
}
