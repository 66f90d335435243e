// From a solver's checked call to the launches that compute it.
#pragma once

#include "ops/linalg/checks.hpp"
#include "ops/linalg/routes.hpp"
#include "runtime/plan.hpp"

namespace estoc::ops {

struct SolverPlan {
  runtime::Plan plan;
  Route route;
};

/// With `check_errors` and no `info`, the workspace starts with a dense one.
SolverPlan plan_solver(runtime::Device& device, const SolverArrays& arrays);

}  // namespace estoc::ops
