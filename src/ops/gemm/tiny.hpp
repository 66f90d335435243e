// Batches of tiny matrices as an operation of the manifest: its candidate and its launch.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// Gives the reason if it adds none.
std::string add_tiny(std::vector<GemmCandidate>& candidates, const TinyGemm& operation,
                     const GemmProblem* piece, const runtime::DeviceInfo& device,
                     const GemmTuning& tuning);

/// Whether it should take a batch of pointers, which any other operation needs a copy of.
bool takes_pointers(const GemmProblem& problem, const runtime::DeviceInfo& device,
                    GemmTuning tuning);

/// With `pointers`, each operand's data is an array of its matrices' addresses.
void add_tiny_launch(PlanBuilder& builder, const GemmProblem& piece, bool pointers = false);

}  // namespace estoc::ops
