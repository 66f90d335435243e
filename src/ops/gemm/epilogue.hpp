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

/// For a kernel with that orientation. Without `pairs`, its fragments may start at any element.
EpilogueSource epilogue_source(const GemmProblem& problem, bool swap, bool pairs = true);

/// Sets and binds `params`, and gives how many of its bytes the kernel takes.
std::size_t set_epilogue(PlanBuilder& builder, AnyEpilogue& params, const GemmProblem& problem,
                         std::span<const Partials> partials, bool swap);

/// The parameter of a kernel whose epilogue takes that many bytes.
template <class Params>
runtime::Parameter cut_to_size(PlanBuilder& builder, const Params& params, std::size_t bytes) {
  const std::size_t before =
      reinterpret_cast<const char*>(&params.epilogue) - reinterpret_cast<const char*>(&params);
  return builder.parameter(params, round_up(before + bytes, alignof(Params)));
}

}  // namespace estoc::ops
