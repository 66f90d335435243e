// Cuts a problem into pieces, and gives each the launches of the candidate chosen for it.
#include "ops/gemm/planner.hpp"

#include "ops/gemm/custom.hpp"
#include "ops/gemm/dealing.hpp"
#include "ops/gemm/folds.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/product.hpp"
#include "ops/gemm/scientific.hpp"
#include "ops/gemm/thin.hpp"
#include "ops/gemm/tiny.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

void add_piece(PlanBuilder& builder, const GemmProblem& piece, const PieceChooser& choose);

/// A piece that cannot be cut is multiplied as it is.
void add_panels(PlanBuilder& builder, const GemmProblem& piece, const PieceChooser& choose) {
  std::vector<GemmProblem> panels = halves(piece);
  if (panels.empty()) panels.emplace_back(piece).max_split_bytes = 0;
  const int64_t kept = builder.used;
  for (const GemmProblem& panel : panels) {
    builder.used = kept;
    add_piece(builder, panel, choose);
  }
}

/// `Triangle::both_ways`, as two products. Sums pass from one to the other unrounded.
void add_both_ways(PlanBuilder& builder, GemmProblem first, const Triangle& triangle,
                   const PieceChooser& choose, const LaunchLimits& limits) {
  first.triangle = {triangle.lower, triangle.hermitian};
  GemmProblem second = first;
  if (bytes_of(first.d.view.type) == 2) {
    first.d.view.type = DataType::f32;
    first.d = builder.reserve(first.d.view, 4);
  }
  second.c = first.d;
  second.second_way = true;
  std::swap(second.a, second.b);
  std::swap(second.encodings[0], second.encodings[1]);
  for (Encoding& encoding : second.encodings) {
    if (encoding.structure) encoding.structure->lower = !encoding.structure->lower;
  }
  for (Operand* factor : {&second.a, &second.b}) factor->view.conjugated ^= triangle.hermitian;
  add_problem(builder, first, choose, limits);
  add_problem(builder, second, choose, limits);
}

void add_piece(PlanBuilder& builder, const GemmProblem& piece, const PieceChooser& choose) {
  if (piece.k() == 0) {
    builder.plan.description = "beta * c, as K is zero";
    return add_without_product(builder, piece);
  }
  const GemmTraits traits = gemm_traits(piece);
  const GemmCandidate chosen = choose(piece, traits);
  const auto& [operation, config, grid, microseconds, dealt] = chosen;
  builder.plan.description = candidate_text(chosen);
  if (dealt) return add_dealt(builder, piece, traits, chosen);
  if (const auto* custom = dynamic_cast<const CustomGemm*>(operation)) {
    return add_custom_launch(builder, *custom, piece);
  }
  if (dynamic_cast<const TinyGemm*>(operation) != nullptr) return add_tiny_launch(builder, piece);
  if (dynamic_cast<const ThinGemm*>(operation) != nullptr)
    return add_thin_launch(builder, piece, traits);
  if (needs_panels(piece, traits, config)) return add_panels(builder, piece, choose);
  if (config.parts > 1)
    builder.plan.split_bytes = std::max(builder.plan.split_bytes, split_bytes(traits));
  add_candidate(builder, piece, traits, chosen);
}

}  // namespace

void add_candidate(PlanBuilder& builder, const GemmProblem& piece, const GemmTraits& traits,
                   const GemmCandidate& chosen) {
  const auto& [operation, config, grid, microseconds, dealt] = chosen;
  ProductLaunch product = prepare_product(builder, piece, traits, config, grid);
  builder.emit(gemm_source(config, product.epilogue),
               product_shape(config, grid.clusters, grid.parts), std::move(product.parameter));
  product.add_later();
  builder.plan.description += product.notes;
}

std::string candidate_text(const GemmCandidate& candidate) {
  const int parts = candidate.grid.parts;
  return text(candidate.operation->name(), candidate.config.swap ? ", swapped" : "",
              parts > 1 ? text(", K in ", parts, " parts") : "");
}

runtime::Plan plan_launches(runtime::Device& device, const GemmProblem& problem,
                            const GemmChooser& choose, const LaunchLimits& limits) {
  return plan_launches(
      device, problem,
      [&](const GemmProblem& /*piece*/, const GemmTraits& traits) { return choose(traits); },
      limits);
}

runtime::Plan plan_launches(runtime::Device& device, const GemmProblem& problem,
                            const PieceChooser& choose, const LaunchLimits& limits) {
  PlanBuilder builder(device);
  add_problem(builder, problem, choose, limits);
  return builder.build();
}

void add_problem(PlanBuilder& builder, GemmProblem problem, const PieceChooser& choose,
                 const LaunchLimits& limits) {
  builder.adopt(problem);
  if (problem.is_empty()) {
    builder.plan.description = "nothing, as the result is empty";
    return add_empty_sums(builder, problem);
  }
  const int64_t before = builder.used;
  if (problem.triangle && problem.triangle->both_ways) {
    add_both_ways(builder, problem, *problem.triangle, choose, limits);
    builder.used = before;
    return;
  }
  stand_in_zeros(builder, problem);
  Operand carry = problem.d;
  if (problem.k() > limits.extent) {
    if (!is_wide(carry.view.type)) carry.view.type = DataType::f32;
    carry = builder.reserve(carry.view, 1);
  }
  std::vector<GemmProblem> pieces = gemm_pieces(problem, carry, limits);
  if (pieces.size() > 1 && problem.fusion) {
    reserve_carries(builder, problem);
    pieces = gemm_pieces(problem, carry, limits);
  }
  const int64_t kept = builder.used;
  for (const GemmProblem& piece : pieces) {
    builder.used = kept;  // Pieces run one after another, so they share their scratch.
    add_piece(builder, piece, choose);
  }
  builder.used = before;
}

}  // namespace estoc::ops
