// From a problem to the launches that compute it.
#pragma once

#include <functional>

#include "ops/gemm/operations.hpp"
#include "ops/gemm/pieces.hpp"
#include "runtime/plan.hpp"

namespace estoc::ops {

/// The scalars that a run of the plan is given.
enum GemmScalar : unsigned char { alpha_scalar, beta_scalar };

using GemmChooser = std::function<GemmCandidate(const GemmTraits&)>;
using PieceChooser = std::function<GemmCandidate(const GemmProblem& piece, const GemmTraits&)>;

/// The operation's name, the orientation and the split.
std::string candidate_text(const GemmCandidate& candidate);

/// Compiles and loads what the plan needs, and launches nothing.
runtime::Plan plan_launches(runtime::Device& device, const GemmProblem& problem,
                            const PieceChooser& choose, const LaunchLimits& limits = {});

runtime::Plan plan_launches(runtime::Device& device, const GemmProblem& problem,
                            const GemmChooser& choose, const LaunchLimits& limits = {});

}  // namespace estoc::ops
