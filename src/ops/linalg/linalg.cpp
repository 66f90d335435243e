// The solvers' entry points: each checks its operands, finds or makes a plan, and runs it.
#include "estoc/linalg.hpp"

#include <map>

#include "ops/gemm/shapes.hpp"
#include "ops/linalg/failures.hpp"
#include "ops/linalg/planner.hpp"
#include "ops/linalg/steps.hpp"
#include "ops/plan_cache.hpp"
#include "runtime/dry_device.hpp"
#include "runtime/parallel.hpp"
#include "runtime/simulated_device.hpp"
#include "runtime/staging.hpp"

namespace estoc::linalg {

struct Plan::State {
  explicit State(Call given) : call(std::move(given)) {}

  Call call;
  ops::SolverArrays arrays{call};
  runtime::Plan plan;
  int place = 0;
};

namespace {

using ops::refuse;
using ops::SolverArrays;

/// Makes every check that reads no element, and gives the operands' place.
int check(const SolverArrays& arrays) {
  ops::check_solver(arrays);
  const int place = ops::common_place(arrays.call, arrays.slots);
  ops::check_solver_memory(arrays);
  return place;
}

/// A large matrix needs many kernels, which compile side by side.
runtime::Plan make_plan(runtime::Device& device, const SolverArrays& arrays) {
  runtime::DryDevice dry(device.info());
  ops::plan_solver(dry, arrays);
  const auto& kernels = dry.kernels();
  if (kernels.size() > 1)
    runtime::in_parallel(kernels.size(), 0,
                         [&](std::size_t index) { device.kernel(kernels[index]); });
  const ArrayView& a = *arrays[ops::matrix_buffer];
  if (device.info().simulated) {
    double products = double(std::min(ops::extent_from_end(a, 1), ops::extent_from_end(a, 2)));
    for (int axis = 0; axis < a.rank; ++axis) products *= double(a.extents[axis]);
    runtime::warn_if_slow(products);
  }
  return ops::plan_solver(device, arrays).plan;
}

void launch(const runtime::Plan& plan, const SolverArrays& arrays, void* workspace, Stream stream) {
  std::array<ArrayView, ops::solver_buffers> buffers;
  for (int buffer = 0; buffer < ops::solver_buffers; ++buffer) {
    buffers[buffer] =
        arrays[buffer] != nullptr ? *arrays[buffer] : TensorView<float, 1>{nullptr, {0}, {1}};
    buffers[buffer].writable = arrays.is_result(buffer);
  }
  buffers[ops::workspace_buffer] = plan.workspace_at(workspace);
  plan.run(buffers, ops::solver_scalars(), stream);
}

/// `finish` runs before any failure is raised.
void run_with_workspace(const runtime::Plan& plan, const SolverArrays& arrays,
                        const WorkspaceAllocator& allocator, const auto& finish) {
  const Stream stream = arrays.options->stream;
  std::optional<runtime::Scratch> scratch;
  void* workspace = plan.workspace_bytes > 0 && allocator && !plan.device->info().simulated
                        ? allocator(plan.workspace_bytes)
                        : scratch.emplace(*plan.device, plan.workspace_bytes, stream).data();
  ops::check_workspace(arrays.call, workspace, plan.workspace_bytes);
  launch(plan, arrays, workspace, stream);
  finish();
  if (arrays.options->check_errors) ops::raise_failures(*plan.device, arrays, workspace);
}

void run_from_host(runtime::Device& device, SolverArrays arrays) {
  std::map<int, runtime::StagedArray> twins;
  for (int buffer = 0; buffer < ops::solver_buffers; ++buffer) {
    if (arrays[buffer] == nullptr) continue;
    const auto& twin =
        twins.try_emplace(buffer, device, *arrays[buffer], arrays.options->stream).first->second;
    if (!arrays.is_result(buffer)) twin.upload();
    arrays.slots[buffer].view = &twin.view();
  }
  run_with_workspace(make_plan(device, arrays), arrays, {}, [&] {
    for (const auto& [buffer, twin] : twins) {
      if (arrays.is_result(buffer)) twin.download();
    }
  });
}

ops::PlanKey key_of(const SolverArrays& arrays) {
  const Options& options = *arrays.options;
  const Tuning& tuning = options.tuning;
  ops::PlanKey key;
  key.add({int(arrays.solver), options.upper, options.left, options.adjoint, options.unitriangular,
           options.pivot, int(options.mode), options.check_errors, tuning.max_shared_bytes,
           tuning.max_sms, tuning.architecture});
  key.add_text(tuning.operation);
  key.add(arrays.call, arrays.slots);
  return key;
}

}  // namespace

void run(const Call& call) {
  thread_local ops::PlanCache cache;
  const SolverArrays arrays(call);
  const ops::PlanKey key = key_of(arrays);
  // A plan under this key proves that the layouts passed their checks.
  std::shared_ptr<const runtime::Plan> plan = cache.find(key);
  if (plan != nullptr) {
    ops::check_solver_memory(arrays);
  } else {
    const int place = check(arrays);
    runtime::Device& device = runtime::device_at(place);
    if (place == ArrayView::on_host && !device.info().simulated)
      return run_from_host(device, arrays);
    plan = std::make_shared<runtime::Plan>(make_plan(device, arrays));
    if (place != ArrayView::on_host) cache.insert(key, plan);
  }
  run_with_workspace(*plan, arrays, call.options.allocator, [] {});
}

ArrayViews results(const Call& call) {
  return ops::solver_results(SolverArrays(call.solver, call.options, call.in, nullptr));
}

Plan::Plan(const Call& call) {
  auto state = std::make_shared<State>(call);
  const SolverArrays& arrays = state->arrays;
  state->place = check(arrays);
  if (call.options.check_errors)
    refuse(arrays.call, "check_errors is set; a plan never synchronises, so read info instead");
  runtime::Device& device = runtime::device_at(state->place);
  if (state->place == ArrayView::on_host && !device.info().simulated &&
      !std::ranges::all_of(call.out, runtime::is_empty))
    refuse(arrays.call, "the operands are on the host; a plan needs them on a GPU");
  state->plan = make_plan(device, arrays);
  state_ = std::move(state);
}

void Plan::operator()(const ArrayViews& in, const ArrayViews& out, void* workspace,
                      Stream stream) const {
  const State& state = *state_;
  const SolverArrays given(state.call.solver, state.call.options, in, &out);
  const ArrayView scratch = state.plan.workspace_at(workspace);
  for (int buffer = 0; buffer < ops::solver_buffers; ++buffer) {
    const ops::Named& own = given.slots[buffer];
    ops::check_as_planned(given.call, own, state.arrays.slots[buffer], state.place);
    if (own.view == nullptr) continue;
    if (given.is_result(buffer) && !own.view->writable) ops::check_output(given.call, own);
    if (state.plan.workspace_bytes > 0)
      ops::check_apart(given.call, {"the workspace", &scratch}, own);
  }
  ops::check_solver_memory(given);
  ops::check_workspace(given.call, workspace, state.plan.workspace_bytes);
  launch(state.plan, given, workspace, stream);
}

std::size_t Plan::workspace_bytes() const { return state_->plan.workspace_bytes; }

std::string Plan::description() const { return state_->plan.description; }

}  // namespace estoc::linalg
