// A kind of operation, such as the GEMM: all that the rest of the profiler knows of it.
#pragma once

#include <functional>

#include "estoc/manifest.hpp"
#include "profiler/record.hpp"
#include "runtime/device.hpp"

namespace estoc::profiler {

struct Session {
  const Options& options;
  runtime::Device& device;
  int place;  ///< The GPU's ordinal, or `ArrayView::on_host` for the simulator.

  /// The one whose kernels run.
  [[nodiscard]] int architecture() const {
    const int asked =
        options.architecture != 0 ? options.architecture : runtime::requested_architecture();
    return asked != 0 ? asked : device.info().architecture;
  }
};

/// Takes each record as it is finished. It returns false to stop the run.
using Sink = std::function<bool(Record)>;

struct Tuned {
  std::string lines;                  ///< Name the winners.
  std::vector<std::string> failures;  ///< One for each candidate that was wrong.
};

struct Family {
  std::string name;
  std::string description;
  const Manifest& manifest;
  std::string peer;                 ///< The vendor's library that is timed beside it.
  std::vector<Argument> arguments;  ///< In the order of the CSV's columns.

  /// What a record's C++ needs before it.
  std::string (*config_preamble)(int architecture);
  /// The problem of a run without flags.
  Lists (*demonstration)(const Session&);
  Roofline (*roofline)(const Session&);
  /// Adds the user's config, given as text, to the manifest, and gives its name there.
  std::string (*append)(const std::string& config);
  /// A record for each kernel that would run, or one that says why none can. It allocates nothing.
  std::vector<Record> (*plan)(const Session&, const Problem&);
  /// Compiles in parallel what `run` needs, and says what it did.
  std::string (*compile)(const Session&, std::span<const Problem>);
  void (*run)(const Session&, const Problem&, const Sink&);
  /// Stores the problem's fastest kernel for later calls.
  Tuned (*tune)(const Session&, const Problem&);
};

/// Takes cutlass_profiler's spellings. Throws for an operation that Estoc lacks.
const Family& family_named(std::string_view name);

const Family& gemm_family();
const Family& sparse_gemm_family();
const Family& grouped_gemm_family();
std::vector<const Family*> families();

/// Whether the flags for kernels' names allow this one. It is `leading` if the planner prefers no
/// other that may run.
bool is_named(const Options& options, const Problem& problem, const std::string& kernel,
              bool leading);

/// Whether the record has the values that the problem's filters ask for.
bool passes_filters(const Options& options, const Problem& problem, const Record& record);

}  // namespace estoc::profiler
