// Predicts an attention's time from counts of cycles and of bytes.
#pragma once

#include "ops/attention/design.hpp"

namespace estoc::ops {

double predicted_microseconds(const AttentionProblem& problem, const AttentionDesign& design);

}  // namespace estoc::ops
