// Tuning, with the clock as an argument.
#pragma once

#include "estoc/tuning.hpp"
#include "runtime/timing.hpp"

namespace estoc::ops {

/// Gives the seconds that one launch of the candidate takes on that GPU.
using Timer = std::function<double(int gpu, const Candidate&, const runtime::TimedLaunch&)>;

/// As `tune`, but it accepts the simulator.
std::vector<TunedProblem> tune_with(const Timer& timer, const std::vector<GemmCall>& calls,
                                    const TuneOptions& options);

}  // namespace estoc::ops
