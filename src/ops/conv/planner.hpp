// Chooses among the ways to convolve, and plans the chosen one.
#pragma once

#include "ops/conv/arrays.hpp"
#include "runtime/plan.hpp"

namespace estoc::ops {

/// If there is an `explanation`, it gets the candidates, the exclusions and the copies.
runtime::Plan plan_conv(runtime::Device& device, const ConvArrays& arrays,
                        Explanation* explanation = nullptr);

/// The numbers for that plan's holes.
std::vector<float> conv_scalars(const ConvArrays& arrays);

}  // namespace estoc::ops
