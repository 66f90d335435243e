// Plans a solver's call on a device that only notes its kernels, and says what was chosen.
#include "ops/calls.hpp"
#include "ops/linalg/planner.hpp"
#include "ops/linalg/sources.hpp"

namespace estoc::linalg {
namespace {

using ops::SolverArrays;
using runtime::text;

/// All that a rehearsal needs to know of the solvers.
struct Checks {
  using Arrays = SolverArrays;

  static void check(const Arrays& arrays) { ops::check_solver(arrays); }
};

Candidate public_candidate(const ops::TileDesign& design) {
  return {
      .operation = design.operation->name(),
      .predicted_microseconds = design.microseconds,
      .description = design.operation->name() +
                     (design.slab > 0 ? text(", ", design.slab, " columns at a time, in strips of ",
                                             design.strip.lanes, " by ", design.strip.run)
                                      : ""),
      .config = "solve::" + ops::team_source(design.team)};
}

}  // namespace

Explanation explain(const Call& call, std::string_view gpu) {
  ops::Route route;
  const auto [device, kernels, plan] = ops::Calls<Checks>::rehearse(
      SolverArrays(call), gpu, [&](runtime::Device& dry, const SolverArrays& arrays) {
        auto planned = ops::plan_solver(dry, arrays);
        route = std::move(planned.route);
        return std::move(planned.plan);
      });
  Explanation result;
  result.device = device;
  result.source = call.options.tuning.operation.empty() ? "cost model" : "override";
  result.reason = route.reason;
  for (const ops::TileDesign& design : route.designs) {
    if (result.chosen) result.runners_up.push_back(public_candidate(design));
    if (!result.chosen) result.chosen = public_candidate(design);
  }
  result.kernels = kernels;
  result.pieces = plan.launches.size();
  result.workspace_bytes = plan.workspace_bytes;
  result.description = plan.description;
  return result;
}

}  // namespace estoc::linalg
