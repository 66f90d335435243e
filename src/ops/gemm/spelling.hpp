// How a tuning file spells a GEMM's problem and its winner. Later releases must read both.
#pragma once

#include "ops/gemm/operations.hpp"
#include "ops/gemm/problem.hpp"

namespace estoc::ops {

/// `piece` has those traits.
std::string problem_key(const GemmProblem& piece, const GemmTraits& traits, int architecture);

struct GemmWinner {
  std::string operation;
  std::optional<GemmConfig> config;  ///< Without it, the manifest must have the name.
  bool swap = false;
  bool in_place = false;
  int split_k = 0;  ///< Zero leaves it to the cost model.
};

std::string winner_text(const GemmCandidate& candidate, double microseconds);

/// Throws at a field or a value that this release does not know.
GemmWinner parse_winner(std::string_view line);

}  // namespace estoc::ops
