// Runs the planner against a dry device, and makes the views of a problem that has no arrays.
#include "ops/gemm/rehearsal.hpp"

#include <algorithm>
#include <ranges>

#include "ops/gemm/checks.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/gemm/scientific.hpp"
#include "ops/gemm/sources.hpp"
#include "ops/operands.hpp"
#include "runtime/dry_device.hpp"
#include "runtime/gpu_text.hpp"
#include "runtime/staging.hpp"

namespace estoc::ops {
namespace {

/// Leaves out the views that have neither memory nor a GPU of their own.
int place_of(const GemmArrays& arrays) {
  std::vector<Named> placed(arrays.slots.begin(), arrays.slots.end());
  std::erase_if(placed, [](const Named& one) {
    return one.view == nullptr || (one.view->data == nullptr && one.view->place < 0);
  });
  return common_place(arrays.call, placed);
}

}  // namespace

Rehearsal rehearse(const GemmCall& call, std::string_view gpu) {
  GemmArrays arrays(call);
  check_gemm(arrays);
  const int place = place_of(arrays);
  Rehearsal result;
  arrays.add_scalars(result.scalars);
  std::map<int, ArrayView> views;
  for (int buffer = 0; buffer < arrays.count(); ++buffer) {
    if (const ArrayView* view = arrays.used(buffer)) views.emplace(buffer, *view);
  }
  const auto missing = std::ranges::count(views | std::views::values, nullptr, &ArrayView::data);
  if (missing == 0) check_gemm_memory(arrays);

  result.device = gpu.empty() ? runtime::device_at(place).info() : runtime::parse_gpu(gpu);
  check_gemm_device(result.device);
  result.staged = place == ArrayView::on_host && !result.device.simulated &&
                  missing < std::ssize(views) && !std::ranges::all_of(call.out, runtime::is_empty);
  runtime::DryDevice dry(result.device);
  for (auto& [buffer, view] : views) {
    if (result.staged) view = runtime::StagedArray(dry, view, nullptr).view();
    if (view.data == nullptr) view.data = runtime::DryDevice::stand_in();
    arrays.slots[buffer].view = &view;
  }
  const GemmProblem problem =
      with_quickest_precision(gemm_problem(arrays), result.device, call.options.tuning);
  const runtime::Plan plan =
      plan_launches(dry, problem, [&](const GemmProblem& piece, const GemmTraits& traits) {
        const GemmCandidate chosen =
            choose_gemm(piece, traits, result.device, call.options.tuning).candidate;
        if (!needs_panels(piece, traits, chosen.config)) result.pieces.push_back(piece);
        return chosen;
      });
  result.kernels = dry.kernels();
  result.workspace_bytes = plan.workspace_bytes;
  result.description = plan.description;
  return result;
}

std::vector<Rehearsal> rehearse_all(const char* caller, const std::vector<GemmCall>& calls,
                                    std::string_view gpu) {
  if (!gpu.empty()) runtime::parse_gpu(gpu);
  std::vector<Rehearsal> all;
  all.reserve(calls.size());
  try {
    for (const GemmCall& call : calls) all.push_back(rehearse(call, gpu));
  } catch (const Error& error) {
    refuse(caller, "problems[", all.size(), "]: ", error.what());
  }
  return all;
}

Candidate public_candidate(const GemmCandidate& candidate) {
  const GemmConfig& config = candidate.config;
  const bool configured = dynamic_cast<const ConfiguredGemm*>(candidate.operation) != nullptr;
  return {.operation = candidate.operation->name(),
          .swap = config.swap,
          .in_place = candidate.in_place(),
          .split_k = candidate.grid.parts,
          .predicted_microseconds = candidate.microseconds,
          .description = candidate_text(candidate) + (candidate.in_place() ? ", in place" : ""),
          .config = configured ? config_source(config) : ""};
}

bool same_candidate(const GemmCandidate& first, const GemmCandidate& second) {
  return first.operation->name() == second.operation->name() &&
         first.grid.parts == second.grid.parts && first.dealt == second.dealt &&
         config_source(first.config) == config_source(second.config);
}

}  // namespace estoc::ops

namespace estoc {

GemmCall gemm_call(const GemmShape& shape) {
  const std::string_view layouts = shape.layouts;
  if (layouts.size() != 3 || layouts.find_first_not_of("rc") != std::string_view::npos) {
    ops::refuse("gemm", "the layouts are '", layouts,
                "'; they must be r or c for each of a, b and out, as in 'rcr'");
  }
  const auto dense = [&](const char* name, DataType type, int64_t batch, int64_t rows,
                         int64_t columns, char layout) {
    ArrayView view;
    view.type = type;
    view.rank = 3;
    view.extents = {batch, rows, columns};
    ops::check_layout("gemm", {name, &view});
    view.strides = {rows * columns, layout == 'r' ? columns : 1, layout == 'r' ? 1 : rows};
    return view;
  };
  GemmCall call{
      dense("a", shape.type, shape.batch, shape.m, shape.k, layouts[0]),
      dense("b", shape.type, shape.batch, shape.k, shape.n, layouts[1]),
      dense("out", shape.out_type.value_or(shape.type), shape.batch, shape.m, shape.n, layouts[2])};
  const DataType c_type = shape.c_type.value_or(shape.type);
  if (shape.bias) {
    call.options.c = dense("c", c_type, 1, 1, shape.n, 'r');
  } else if (shape.c_type) {
    call.options.c = dense("c", c_type, shape.batch, shape.m, shape.n, layouts[2]);
  }
  return call;
}

}  // namespace estoc
