// The kernels that take part in a GEMM problem, of any family, and their run.
#pragma once

#include "profiler/field.hpp"
#include "profiler/gemm/problem.hpp"

namespace estoc::profiler {

using GemmField = Field<GemmProblem, GemmTuning>;

/// How many times the flops of dense 16-bit operands an instruction does on the problem's.
double density(const GemmProblem& gemm);

/// The values that the filters of kernels compare.
Columns kernel_columns(const Session& session, const GemmProblem& gemm, const Candidate& candidate);

/// Drops what cutlass_profiler's scripts say without meaning to filter.
Problem filters_of(Problem problem);

GemmTuning user_tuning(const Session& session, const Problem& problem);

/// The user's overrides, with those that make a call take the candidate.
GemmTuning forcing(const Candidate& candidate, const GemmTuning& user);

/// Asks the library which of the selected kernels can run. If none can, one entry says why.
std::vector<GemmField> gemm_fields(const Session& session, Problem problem);

void run_gemm(const Session& session, const Problem& flags, const Sink& sink);

}  // namespace estoc::profiler
