// The choice among a problem's candidates: an override, else the tuning file, else the cost model.
#pragma once

#include "ops/gemm/candidates.hpp"
#include "runtime/tuning_file.hpp"

namespace estoc::ops {

struct GemmChoice {
  GemmCandidate candidate;
  std::optional<runtime::Winner> entry = {};  ///< The tuning file's, if it has one for the problem.
  std::string unused = {};                    ///< Why that entry was not followed.

  [[nodiscard]] bool is_tuned() const { return entry && unused.empty(); }
};

/// Throws if the GPU is too old for every kernel.
void check_gemm_device(const runtime::DeviceInfo& device);

/// Whether it narrows the candidates. The tuning file then plays no part.
bool overrides(const GemmTuning& tuning);

GemmChoice choose_gemm(const GemmProblem& piece, const GemmTraits& traits,
                       const runtime::DeviceInfo& device, const GemmTuning& tuning);

/// tf32 is a permission. This withdraws it where the copies that it needs cost more than it saves.
GemmProblem with_quickest_precision(GemmProblem problem, const runtime::DeviceInfo& device,
                                    const GemmTuning& tuning);

}  // namespace estoc::ops
