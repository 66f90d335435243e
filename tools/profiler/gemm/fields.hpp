// The kernels that take part in a GEMM problem, of any family, and their run.
#pragma once

#include "profiler/family.hpp"
#include "profiler/gemm/problem.hpp"

namespace estoc::profiler {

/// One kernel, ready to run a problem.
struct GemmEntry {
  Record record;
  GemmTuning tuning;  ///< It names an operation of the manifest, which lives for ever.
};

struct GemmField {
  GemmProblem gemm;
  GemmTuning tuning;               ///< The user's own overrides.
  std::vector<GemmEntry> entries;  ///< The planner's choice first, if it is among them.
};

/// Asks the library which of the selected kernels can run. If none can, one entry says why.
std::vector<GemmField> gemm_fields(const Session& session, Problem problem);

/// Returns false if the sink did.
bool run_gemm(const Session& session, const GemmField& field, const Sink& sink);

}  // namespace estoc::profiler
