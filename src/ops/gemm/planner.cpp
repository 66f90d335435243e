// Cuts a problem into pieces, and gives each the launches of the candidate chosen for it.
#include "ops/gemm/planner.hpp"

#include "ops/gemm/custom.hpp"
#include "ops/gemm/folds.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/product.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

void add_piece(PlanBuilder& builder, const GemmProblem& piece, const PieceChooser& choose) {
  if (piece.k() == 0) {
    builder.plan.description = "beta * c, as K is zero";
    return add_without_product(builder, piece);
  }
  const GemmTraits traits = gemm_traits(piece);
  const GemmCandidate chosen = choose(piece, traits);
  const auto& [operation, config, grid, microseconds] = chosen;
  builder.plan.description = candidate_text(chosen);
  if (const auto* custom = dynamic_cast<const CustomGemm*>(operation)) {
    return add_custom_launch(builder, *custom, piece);
  }
  ProductLaunch product = prepare_product(builder, piece, traits, config, grid);
  builder.emit(gemm_source(config, product.epilogue),
               product_shape(config, grid.clusters, grid.parts), std::move(product.parameter));
  product.add_later();
  builder.plan.description += product.notes;
}

}  // namespace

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
  return std::move(builder.plan);
}

void add_problem(PlanBuilder& builder, GemmProblem problem, const PieceChooser& choose,
                 const LaunchLimits& limits) {
  builder.adopt(problem);
  if (problem.is_empty()) {
    builder.plan.description = "nothing, as the result is empty";
    return add_empty_sums(builder, problem);
  }
  const int64_t before = builder.used;
  stand_in_zeros(builder, problem);
  Operand carry = problem.d;
  if (problem.k() > limits.extent) {
    carry.view.type = DataType::f32;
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
