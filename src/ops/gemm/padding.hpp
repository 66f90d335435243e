// Brings the operands that TMA cannot address into a form that it can.
#pragma once

#include <string>

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// To what a copy's lines of 16 bits are padded. TMA is slower on lines that straddle 128 bytes,
/// which matters in long ones.
inline int line_multiple(int64_t length) { return length >= 512 ? 64 : 8; }

/// A problem whose inputs TMA can address. `a`, `b` and `d` are in the kernel's orientation, and
/// what the epilogue reads and writes is in the caller's.
struct KernelProblem {
  GemmProblem operands;
  std::vector<Operand> classes = {};  ///< Of skewed rows, in place; `a` is then their first step.
  std::optional<Operand> triangle = {};  ///< In place; its copy is then only the diagonal.
  int full_classes = ResultView{}.full_batches;
  std::string notes = {};
};

/// Adds the launch that makes the copies which `config` needs, if it needs any. Groups have their
/// `table`.
KernelProblem add_padding(PlanBuilder& builder, const GemmProblem& problem,
                          const GemmTraits& traits, const GemmConfig& config,
                          const std::optional<Operand>& table);

}  // namespace estoc::ops
