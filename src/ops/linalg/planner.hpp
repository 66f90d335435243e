// From a solver's checked call to the launches that compute it.
#pragma once

#include "ops/linalg/checks.hpp"
#include "ops/linalg/design.hpp"
#include "runtime/plan.hpp"

namespace estoc::ops {

struct SolverPlan {
  runtime::Plan plan;
  std::vector<TileDesign> designs;  ///< Those that take it in one launch, the chosen one first.
};

/// With `check_errors` and no `info`, the workspace starts with a dense one.
SolverPlan plan_solver(runtime::Device& device, const SolverArrays& arrays);

}  // namespace estoc::ops
