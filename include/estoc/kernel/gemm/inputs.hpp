// What the Sources of both loops know about their inputs.
#pragma once

#include "estoc/isa/memory.hpp"
#include "estoc/kernel/gemm/schedule.hpp"

namespace estoc {

/// Where step 0 starts in the operands.
template <GemmConfig config>
ESTOC_DEVICE int k_origin(const Work& work) {
  if (config.groups != Groups::k || slides_along_k(config)) return work.first_k;
  return (work.first_k / spread_k + work.origin[1]) * spread_k;
}

/// The address of a stage's side. Sides lie apart, as they need not keep a stage's alignment.
template <GemmConfig config>
ESTOC_DEVICE uint32_t side_of(uint32_t stage) {
  constexpr GemmResources needs(config);
  const uint32_t shared = isa::dynamic_shared();
  return shared + needs.side_offset + (stage - shared) / needs.stage_bytes * needs.side_bytes;
}

// Only a kernel with narrow operands includes these, with its Step.
template <GemmConfig config>
class PackedInput;
template <GemmConfig config, int Threads>
class ScaleInputs;

/// Stands for an input that a Source lacks.
struct NoInput {
  ESTOC_DEVICE NoInput(const auto&... /*params*/) {}  // NOLINT(*-explicit-*)
};

}  // namespace estoc
