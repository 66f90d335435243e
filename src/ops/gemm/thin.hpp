// Products with a short K as an operation of the manifest: its candidate and its launch.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Gives the reason if it adds none.
std::string add_thin(std::vector<GemmCandidate>& candidates, const ThinGemm& operation,
                     const GemmProblem* piece, const GemmTraits& traits,
                     const runtime::DeviceInfo& device, const GemmTuning& tuning);

void add_thin_launch(PlanBuilder& builder, const GemmProblem& piece, const GemmTraits& traits);

}  // namespace estoc::ops
