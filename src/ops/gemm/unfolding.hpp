// What a GEMM's planner and kernels are told of a factor that is the windows of a convolution.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Whether TMA's im2col mode can express the last `axes` of these.
bool tma_can_sweep(int axes, const std::array<Sweep, 3>& sweeps);

void add_window_traits(GemmTraits& traits, const GemmProblem& problem, const Unfolding& unfolding);

void set_windows(PlanBuilder& builder, CopyWindowsParams& params, const Unfolding& unfolding,
                 const GemmConfig& config);
void set_windows(PlanBuilder& builder, WindowSourceParams& params, const Unfolding& unfolding,
                 const GemmConfig& config);

}  // namespace estoc::ops
