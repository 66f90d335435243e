// A kind of operation, such as the GEMM: all that the rest of the profiler knows of it.
#pragma once

#include <functional>

#include "estoc/manifest.hpp"
#include "estoc/tuning.hpp"
#include "profiler/matrices.hpp"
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

  /// A record for each kernel that would run, or one that says why none can. It allocates nothing.
  std::vector<Record> (*plan)(const Session&, const Problem&);
  /// Compiles in parallel what `run` needs, and says what it did.
  std::string (*compile)(const Session&, std::span<const Problem>);
  void (*run)(const Session&, const Problem&, const Sink&);

  // Only the GEMMs have these.
  /// What a record's C++ needs before it.
  std::string (*config_preamble)(int architecture) = nullptr;
  /// The problem of a run without flags.
  Lists (*demonstration)(const Session&) = nullptr;
  /// Adds the user's config, given as text, to the manifest, and gives its name there.
  std::string (*append)(const std::string& config) = nullptr;
  /// Stores the problem's fastest kernel for later calls.
  Tuned (*tune)(const Session&, const Problem&) = nullptr;

  bool takes_epsilon = tune != nullptr;  ///< Its check compares single elements.
};

/// Takes cutlass_profiler's spellings. Throws for an operation that Estoc lacks.
const Family& family_named(std::string_view name);

const Family& attention_family();
const Family& gemm_family();
const Family& sparse_gemm_family();
const Family& grouped_gemm_family();
std::span<const Family> blas_families();
std::span<const Family> solver_families();
std::span<const Family> conv_families();
std::vector<const Family*> families();

/// Whether the flags for kernels' names allow this one. It is `leading` if the planner prefers no
/// other that may run.
bool is_named(const Options& options, const Problem& problem, const std::string& kernel,
              bool leading);

Roofline roofline_of(const runtime::DeviceInfo& gpu);

/// A record's `peak` for float32 or float64.
double wide_peak(DataType type, Precision precision = Precision::full);

/// Throws if kernels are to run, and the host lacks the memory for operands of that size.
void require_room(const Options& options, double bytes);

std::string compiled_text(const Precompiled& done);

/// Compiles the kernels that `plan` asks of the device that it is given, and says what it did.
std::string compile_planned(const Session& session,
                            const std::function<void(runtime::Device&)>& plan);

/// Writes those that have elements, if `--save-workspace` asks for this record's.
void save_operands(const Options& options, const Record& record,
                   std::initializer_list<std::pair<const char*, const Matrices*>> operands,
                   const std::string& ending = "");

}  // namespace estoc::profiler
