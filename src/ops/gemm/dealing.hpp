// Reads the kernel's A in place although its lines, one for each K, are unaligned.
//
// Every eighth line (or fourth, or second) starts equally far past a multiple of 16 bytes. So K is
// *dealt* into classes, which are a batch of aligned products if each class starts a little earlier
// than the one before it. That shifts its sums, and the kernel that adds them up shifts them back.
// Lines must have no gaps between them, as a class also reads the ends of its neighbours' lines.
// Those reach only sums that are left out.
#pragma once

#include "ops/gemm/builder.hpp"
#include "ops/gemm/operations.hpp"

namespace estoc::ops {

/// False also if that takes more workspace than a padded copy.
bool can_deal(const GemmTraits& traits, bool swap);

/// Those of the batch of classes.
GemmTraits dealt_traits(const GemmTraits& traits, bool swap);

/// The time of the launches that follow that batch.
double undealing_microseconds(const GemmTraits& traits, bool swap);

void add_dealt(PlanBuilder& builder, const GemmProblem& piece, const GemmTraits& traits,
               const GemmCandidate& chosen);

}  // namespace estoc::ops
