// Plans a call as `gemm` would, but without memory, a compiler or the GPU itself.
#pragma once

#include "estoc/explain.hpp"
#include "ops/gemm/choice.hpp"

namespace estoc::ops {

struct Rehearsal {
  runtime::DeviceInfo device;
  bool staged = false;              ///< The operands are copied from the host.
  std::vector<GemmProblem> pieces;  ///< Those with a product. Addresses give only the alignment.
  std::vector<float> scalars;
  std::vector<runtime::KernelSource> kernels;
  int64_t workspace_bytes = 0;
  std::string description;
};

/// Throws where the call would. `gpu` is as for `explain`.
Rehearsal rehearse(const GemmCall& call, std::string_view gpu);

/// Each call's rehearsal. An error begins with `caller` and the number of the call.
std::vector<Rehearsal> rehearse_all(const char* caller, const std::vector<GemmCall>& calls,
                                    std::string_view gpu);

Candidate public_candidate(const GemmCandidate& candidate);

/// Whether the two launch the same kernel in the same way.
bool same_candidate(const GemmCandidate& first, const GemmCandidate& second);

}  // namespace estoc::ops
