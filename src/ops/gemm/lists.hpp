// Plans a call, or a list of unrelated ones.
#pragma once

#include "ops/gemm/arrays.hpp"
#include "runtime/plan.hpp"

namespace estoc::ops {

/// The calls have been checked, and there is at least one. The first one's overrides hold for all.
runtime::Plan plan_calls(runtime::Device& device, std::span<const GemmArrays> calls);

}  // namespace estoc::ops
