// A problem's epilogue as a kernel gets it: its C++, and its part of the parameter.
#pragma once

#include "ops/gemm/folds.hpp"
#include "ops/gemm/sources.hpp"

namespace estoc::ops {

/// Room for any epilogue's parameters. It ends a kernel's, which is cut to size.
union AnyEpilogue {
  FusedParams<Epilogue::max_inputs + 7 + Epilogue::max_results> fused = {};
  LinearParams linear;
  WideParams wide;
};

/// For a kernel with that orientation.
EpilogueSource epilogue_source(const GemmProblem& problem, bool swap);

/// Sets and binds `params`, and gives how many of its bytes the kernel takes.
std::size_t set_epilogue(PlanBuilder& builder, AnyEpilogue& params, const GemmProblem& problem,
                         std::span<const Partials> partials, bool swap);

}  // namespace estoc::ops
