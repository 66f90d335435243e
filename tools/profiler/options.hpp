// The command line, in cutlass_profiler's spellings.
#pragma once

#include <optional>

#include "profiler/distribution.hpp"
#include "profiler/sweep.hpp"

namespace estoc::profiler {

struct Family;

using Pairs = std::vector<std::pair<std::string, std::string>>;

enum class Mode { profile, dry_run, enumerate, trace, tune, precompile, help, version, devices };
enum class Saving { never, incorrect, always };
enum class Order { as_run, flops_per_byte, flops_per_second };

/// cutlass_profiler's comparison: a difference of less than `epsilon` times the sum of magnitudes.
struct Tolerance {
  std::optional<double> epsilon = {};  ///< Without it, the bound follows from the arithmetic.
  double nonzero_floor = 1.0 / 256;
};

struct Options {
  Mode mode = Mode::profile;
  const Family* family = nullptr;
  Lists lists;
  std::string problem_file;
  bool file_starts_with_kernels = false;
  std::vector<std::string> plugins;
  std::vector<std::string> configs;
  int tuned_candidates = 12;
  std::string cache_path;
  std::string target;  ///< The GPU to precompile for, if not this one.

  std::vector<std::string> kernels;  ///< Patterns. Empty for all, unless `planned`.
  std::vector<std::string> ignored_kernels;
  bool planned = false;  ///< The kernel that the planner prefers runs, beside any that match.
  bool error_on_no_match = false;

  int device = 0;
  int architecture = 0;
  int max_sms = 0;
  std::optional<int64_t> cache_bytes;

  Distribution distribution;
  uint64_t seed = 2019;

  bool profiling = true;
  bool times_peer = true;
  bool names_providers = false;
  int workspace_count = 0;
  int iterations = 100;
  int least_iterations = 10;
  int warmup_iterations = 10;
  int duration_milliseconds = 10;
  int sleep_milliseconds = 50;

  bool verifying = true;
  bool verifies_with_peer = true;
  Tolerance tolerance;
  Saving saving = Saving::never;

  std::string csv_path;
  std::string junit_path;
  std::string json_path;
  std::string html_path;
  std::string config_path;
  Pairs tags;
  Order order = Order::as_run;
  bool append = false;
  bool verbose = true;
  bool prints_csv = true;
  bool reports_not_run = false;
  bool announces_kernels = false;

  [[nodiscard]] bool runs_kernels() const { return mode == Mode::profile || mode == Mode::trace; }
};

/// Throws `Error` for a bad flag, and notes one that has no effect. `words` lacks the program's
/// name.
Options parse_options(std::span<const std::string> words);

std::string help(const Family& family);

}  // namespace estoc::profiler
