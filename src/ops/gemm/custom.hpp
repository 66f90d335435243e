// Makes a user's own GEMM one launch of a plan.
#pragma once

#include "estoc/gemm_manifest.hpp"
#include "ops/gemm/builder.hpp"

namespace estoc::ops {

/// `piece` has two batch axes.
GemmOperands custom_operands(const GemmProblem& piece, const runtime::DeviceInfo& device);

void add_custom_launch(PlanBuilder& builder, const CustomGemm& operation, const GemmProblem& piece);

}  // namespace estoc::ops
