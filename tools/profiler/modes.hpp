// What the profiler does with a list of problems.
#pragma once

#include "profiler/family.hpp"

namespace estoc::profiler {

enum ExitStatus { all_right = 0, wrong_result = 1, cannot_run = 2, interrupted = 130 };

/// Plans every problem, then lists, runs, tunes or compiles them, as the options' mode says.
ExitStatus run_mode(const Session& session, std::span<const Problem> problems);

}  // namespace estoc::profiler
