// From a problem to the launches that compute it.
#pragma once

#include <functional>

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"
#include "ops/gemm/pieces.hpp"

namespace estoc::ops {

using GemmChooser = std::function<GemmCandidate(const GemmTraits&)>;
using PieceChooser = std::function<GemmCandidate(const GemmProblem& piece, const GemmTraits&)>;

/// The operation's name, the orientation and the split.
std::string candidate_text(const GemmCandidate& candidate);

/// Adds the launches of a candidate that has a config.
void add_candidate(PlanBuilder& builder, const GemmProblem& piece, const GemmTraits& traits,
                   const GemmCandidate& chosen);

/// Adds a problem's launches. Its scratch is free again afterwards.
void add_problem(PlanBuilder& builder, GemmProblem problem, const PieceChooser& choose,
                 const LaunchLimits& limits = {});

/// Compiles and loads what the plan needs, and launches nothing.
runtime::Plan plan_launches(runtime::Device& device, const GemmProblem& problem,
                            const PieceChooser& choose, const LaunchLimits& limits = {});

runtime::Plan plan_launches(runtime::Device& device, const GemmProblem& problem,
                            const GemmChooser& choose, const LaunchLimits& limits = {});

}  // namespace estoc::ops
