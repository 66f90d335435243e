// Plans a solver's call on a device that only notes its kernels, and says what was chosen.
#include "ops/linalg/planner.hpp"
#include "ops/linalg/sources.hpp"
#include "runtime/dry_device.hpp"
#include "runtime/gpu_text.hpp"

namespace estoc::linalg {
namespace {

using ops::SolverArrays;
using runtime::text;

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
  Call own = call;
  std::vector<ops::Named> placed;
  const SolverArrays arrays(own);
  ops::check_solver(arrays);
  for (const ops::Named& one : SolverArrays(call).slots) {
    if (one.view != nullptr && (one.view->data != nullptr || one.view->place >= 0))
      placed.push_back(one);
  }
  const int place = ops::common_place(arrays.call, placed);
  for (ArrayViews* views : {&own.in, &own.out}) {
    for (ArrayView& view : *views) {
      if (view.data == nullptr) view.data = runtime::DryDevice::stand_in();
    }
  }
  runtime::DryDevice dry(gpu.empty() ? runtime::device_at(place).info() : runtime::parse_gpu(gpu));
  const auto [plan, designs] = ops::plan_solver(dry, arrays);
  Explanation result;
  result.device = dry.info().name;
  result.source = call.options.tuning.operation.empty() ? "cost model" : "override";
  result.reason = designs.empty()
                      ? "It does not go in one launch, so each block takes its own operation."
                      : "One launch takes it, in shared memory.";
  for (const ops::TileDesign& design : designs) {
    if (result.chosen) result.runners_up.push_back(public_candidate(design));
    if (!result.chosen) result.chosen = public_candidate(design);
  }
  for (const runtime::KernelSource& kernel : dry.kernels()) result.kernels.push_back(kernel.name);
  result.pieces = plan.launches.size();
  result.workspace_bytes = plan.workspace_bytes;
  result.description = plan.description;
  return result;
}

}  // namespace estoc::linalg
