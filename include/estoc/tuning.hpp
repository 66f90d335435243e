// Work done ahead of the calls: timing their candidates, and compiling their kernels.
#pragma once

#include <cstdint>

#include "estoc/explain.hpp"

namespace estoc {

struct Trial {
  Candidate candidate;
  double microseconds = 0;  ///< Infinite after a failure.
  std::string failure;      ///< A wrong result, or an error; empty if it passed.
};

struct ESTOC_API TunedProblem {
  std::string problem;              ///< Its key in the file.
  std::vector<Trial> trials;        ///< The winner first, and failures last.
  double untuned_microseconds = 0;  ///< Of the cost model's choice.
  std::string file;
  std::string unsaved;  ///< Why the file could not be written; this process still uses the winner.

  /// One line.
  [[nodiscard]] std::string text() const;
};

struct TuneOptions {
  /// How many to time, the leading ones by the cost model; zero for all. The earlier winner and
  /// custom operations are timed besides.
  int candidates = 12;
  std::function<void(const TunedProblem&)> progress = {};  ///< Called after each problem is saved.
};

/// Checks and times the candidates of each distinct problem on a GPU, and keeps the winners in that
/// model's tuning file, which later calls read. It uses memory of its own, and never the views'.
/// A call's `tuning` narrows its candidates.
ESTOC_API std::vector<TunedProblem> tune(const std::vector<GemmCall>& calls,
                                         const TuneOptions& options = {});

struct PrecompileOptions {
  /// Where to put a copy to ship, which any user may read. Empty: the kernel cache.
  std::string folder = {};
  std::string gpu = {};  ///< As for `explain`.
  int threads = 0;       ///< Zero: one for each processor.
};

struct Precompiled {
  int kernels = 0;   ///< The distinct ones that the calls need.
  int compiled = 0;  ///< Those that no cache held yet.
  std::string folder;
};

/// Compiles the kernels that the calls would. Throws if the folder cannot take them.
ESTOC_API Precompiled precompile(const std::vector<GemmCall>& calls,
                                 const PrecompileOptions& options = {});

/// How many kernels this process has compiled, as no cache held them.
ESTOC_API std::int64_t compilation_count();

}  // namespace estoc
