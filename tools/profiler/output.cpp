// Names the output files as cutlass_profiler does, checks them and writes them.
#include "profiler/output.hpp"

#include <cstdio>
#include <set>

#include "profiler/family.hpp"
#include "profiler/files.hpp"
#include "profiler/reports.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

struct Output {
  std::string path;
  std::function<std::string()> contents;
  bool appends = false;
};

std::string without(std::string path, std::string_view ending) {
  if (path.ends_with(ending)) path.resize(path.size() - ending.size());
  return path;
}

/// What comes before the new rows of the CSV.
std::string csv_start(const std::string& path, bool append, const Results& results) {
  std::string header = csv_header(results);
  const std::string old = append && std::filesystem::is_regular_file(path) ? read_bytes(path) : "";
  if (old.empty()) return header;
  if (trim(replace_all(old.substr(0, old.find('\n')), "\uFEFF", "")) != trim(header)) {
    fail("cannot append to '", path,
         "': its first line has other columns. Are the tags the same, and is ",
         "--epilogue given in both runs or in neither?");
  }
  return old.ends_with('\n') ? old : old + "\n";
}

std::vector<Output> outputs(const Options& options, const Results& results) {
  const std::string kind = "." + results.family->name;
  std::vector<Output> all;
  if (!options.csv_path.empty()) {
    const std::string path = without(options.csv_path, ".csv") + kind + ".csv";
    const auto contents = [&, path] {
      return csv_start(path, options.append, results) + csv_rows(options, results);
    };
    all.push_back({path, contents, options.append});
  }
  if (!options.junit_path.empty()) {
    all.push_back({without(without(options.junit_path, ".xml"), ".junit") + kind + ".junit.xml",
                   [&] { return junit_report(results); }});
  }
  for (const auto& [path, report] :
       {std::pair(options.json_path, &json_report), std::pair(options.html_path, &html_report),
        std::pair(options.config_path, &config_report)}) {
    if (!path.empty()) all.push_back({path, std::bind_front(report, std::cref(results))});
  }
  return all;
}

}  // namespace

bool wants_outputs(const Options& options) {
  Results none;
  none.family = options.family;
  return !outputs(options, none).empty();
}

void check_outputs(const Options& options, const Results& results) {
  std::set<std::filesystem::path> paths;
  for (const Output& output : outputs(options, results)) {
    check_writable(output.path);
    if (output.appends) output.contents();
    if (!paths.insert(std::filesystem::absolute(output.path).lexically_normal()).second) {
      fail("two reports would both be written to '", output.path, "'");
    }
  }
}

void check_configs(const Options& options, const std::vector<Record>& records) {
  if (options.config_path.empty()) return;
  Results plan;
  plan.records = records;
  for (const Contest& contest : contests(plan)) {
    if (contest.winner == nullptr || contest.configured != nullptr) continue;
    fail("--config-output has no config for ", contest.winner->problem, " with the kernel ",
         contest.winner->operation, ". launch_gemm takes the tiled kernels for f16, bf16 or f32, ",
         "with no scales, sparsity, groups or --epilogue; for f32, only those of --op_class=simt");
  }
}

bool write_outputs(const Options& options, const Results& results) {
  bool all_written = true;
  for (const Output& output : outputs(options, results)) {
    try {
      std::optional<FolderLock> lock;
      if (output.appends) lock.emplace(output.path);
      write_whole(output.path, output.contents());
      if (options.verbose) std::printf("Wrote results to '%s'\n", printable(output.path).c_str());
    } catch (const Error& error) {
      note(error.what());
      all_written = false;
    }
  }
  return all_written;
}

std::string csv_rows(const Options& options, const Results& results) {
  return csv_rows(results, options.names_providers && options.times_peer);
}

}  // namespace estoc::profiler
