// The GEMM's entry points: each checks its operands, finds or makes a plan, and runs it.
#include "estoc/gemm.hpp"

#include <cstdio>
#include <mutex>

#include "ops/gemm/choice.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/operands.hpp"
#include "ops/plan_cache.hpp"
#include "runtime/staging.hpp"

namespace estoc {

struct GemmPlan::State {
  runtime::Plan plan;
  ArrayView a;
  ArrayView b;
  ArrayView out;
  std::optional<ArrayView> c;
  std::array<float, 2> scalars;
  int place;
};

namespace {

using ops::refuse;

constexpr const char* call = "gemm";

/// The operands of one call. `c` is null if it is not read.
struct Operands {
  const ArrayView& a;
  const ArrayView& b;
  const ArrayView* c;
  const ArrayView& out;
};

const ArrayView* given_c(const GemmOptions& options) { return options.c ? &*options.c : nullptr; }
const ArrayView* read_c(const GemmOptions& options) {
  return static_cast<float>(options.beta) != 0 ? given_c(options) : nullptr;
}

std::array<float, 2> checked_scalars(const GemmOptions& options) {
  return {ops::checked_scalar(call, "alpha", options.alpha),
          options.c ? ops::checked_scalar(call, "beta", options.beta) : 0};
}

/// Makes every check, and gives the operands' place.
int check(const ArrayView& a, const ArrayView& b, const ArrayView& out,
          const GemmOptions& options) {
  ops::check_gemm(a, b, given_c(options), out);
  const int place =
      ops::common_place(call, {{"a", &a}, {"b", &b}, {"c", given_c(options)}, {"out", &out}});
  ops::check_gemm_memory(a, b, read_c(options), out);
  return place;
}

void warn_if_slow(const ops::GemmProblem& problem) {
  double products = double(problem.k());
  for (int axis = 0; axis < problem.d.view.rank; ++axis)
    products *= double(problem.d.view.extents[axis]);
  static std::once_flag warned;
  if (products < 1e10) return;
  std::call_once(warned, [] {
    std::fputs("estoc: a large problem is running in the simulator, on the CPU; it will be slow\n",
               stderr);
  });
}

runtime::Plan make_plan(runtime::Device& device, const Operands& operands,
                        const GemmTuning& tuning) {
  const runtime::DeviceInfo& info = device.info();
  ops::check_gemm_device(info);
  if (runtime::is_empty(operands.out)) {
    return {.device = &device, .launches = {}, .description = "nothing, as the result is empty"};
  }
  const ops::GemmProblem problem =
      ops::gemm_problem(operands.a, operands.b, operands.c, operands.out);
  runtime::Plan plan = ops::plan_launches(
      device, problem, [&](const ops::GemmProblem& piece, const ops::GemmTraits& traits) {
        return ops::choose_gemm(piece, traits, info, tuning).candidate;
      });
  if (info.simulated) warn_if_slow(problem);
  return plan;
}

void run(const runtime::Plan& plan, const Operands& operands, std::array<float, 2> scalars,
         void* workspace, Stream stream) {
  std::array buffers{operands.a, operands.b, operands.out, plan.workspace_at(workspace),
                     operands.c != nullptr ? *operands.c : ArrayView{}};
  for (const auto input : {ops::a_buffer, ops::b_buffer, ops::c_buffer}) {
    buffers[input].writable = false;
  }
  plan.run(std::span(buffers).first(ops::c_buffer + (operands.c != nullptr ? 1 : 0)), scalars,
           stream);
}

void check_workspace(const runtime::Plan& plan, const void* workspace) {
  const auto address = reinterpret_cast<uintptr_t>(workspace);
  if (plan.workspace_bytes > 0 && (address == 0 || address % plan.workspace_alignment != 0)) {
    refuse(call, "the workspace is ", address == 0 ? "null" : "misaligned", "; this problem needs ",
           plan.workspace_bytes, " bytes, aligned to ", plan.workspace_alignment);
  }
}

void run_with_workspace(const runtime::Plan& plan, const Operands& operands,
                        const GemmOptions& options, const WorkspaceAllocator& allocator) {
  const std::array<float, 2> scalars = checked_scalars(options);
  if (plan.workspace_bytes > 0 && allocator) {
    void* workspace = allocator(plan.workspace_bytes);
    check_workspace(plan, workspace);
    return run(plan, operands, scalars, workspace, options.stream);
  }
  const runtime::Scratch scratch(*plan.device, plan.workspace_bytes, options.stream);
  run(plan, operands, scalars, scratch.data(), options.stream);
}

void run_from_host(runtime::Device& device, const Operands& host, const GemmOptions& options) {
  const runtime::StagedArray a(device, host.a, options.stream);
  const runtime::StagedArray b(device, host.b, options.stream);
  const runtime::StagedArray out(device, host.out, options.stream);
  std::optional<runtime::StagedArray> c;
  if (host.c != nullptr) c.emplace(device, *host.c, options.stream).upload();
  a.upload();
  b.upload();
  const Operands staged{a.view(), b.view(), c ? &c->view() : nullptr, out.view()};
  run_with_workspace(make_plan(device, staged, options.tuning), staged, options, {});
  out.download();
}

void check_as_planned(const char* name, const ArrayView& view, const ArrayView& planned,
                      int place) {
  if (view.place != ArrayView::unknown_place && view.place != place) {
    refuse(call, name, " is ", ops::place_text(view.place), " but the plan was made for operands ",
           ops::place_text(place));
  }
  const auto describe = [](const ArrayView& any) {
    return runtime::text(name_of(any.type), ", ", runtime::shape_text(any), ", with strides ",
                         runtime::strides_text(any), ", ", ops::misalignment(any),
                         " bytes past a multiple of 16");
  };
  if (runtime::same_layout(view, planned) &&
      ops::misalignment(view) == ops::misalignment(planned)) {
    return;
  }
  ops::check_layout(call, {name, &view});
  refuse(call, name, " is ", describe(view), "; the plan needs ", describe(planned));
}

void run_planned(const GemmPlan::State& state, Operands operands, void* workspace, Stream stream) {
  if (state.c.has_value() != (operands.c != nullptr)) {
    refuse(call, "the plan was made ", state.c ? "with" : "without",
           " a c; it must be run the same way");
  }
  check_as_planned("a", operands.a, state.a, state.place);
  check_as_planned("b", operands.b, state.b, state.place);
  check_as_planned("out", operands.out, state.out, state.place);
  if (state.c) check_as_planned("c", *operands.c, *state.c, state.place);
  if (!operands.out.writable) ops::check_output(call, {"out", &operands.out});
  if (state.scalars[ops::beta_scalar] == 0) operands.c = nullptr;
  ops::check_gemm_memory(operands.a, operands.b, operands.c, operands.out);
  check_workspace(state.plan, workspace);
  if (state.plan.workspace_bytes > 0) {
    const ArrayView scratch = state.plan.workspace_at(workspace);
    for (const ops::Named& operand : {ops::Named{"a", &operands.a},
                                      {"b", &operands.b},
                                      {"c", operands.c},
                                      {"out", &operands.out}}) {
      if (operand.view != nullptr) ops::check_apart(call, {"the workspace", &scratch}, operand);
    }
  }
  run(state.plan, operands, state.scalars, workspace, stream);
}

}  // namespace

void gemm(const ArrayView& a, const ArrayView& b, const ArrayView& out,
          const GemmOptions& options) {
  thread_local ops::PlanCache cache;
  const Operands operands{a, b, read_c(options), out};
  const GemmTuning& tuning = options.tuning;
  ops::PlanKey key;
  key.add(call, {{"a", &a}, {"b", &b}, {"c", given_c(options)}, {"out", &out}});
  key.add({operands.c != nullptr, tuning.swap ? int{*tuning.swap} : -1,
           tuning.in_place ? int{*tuning.in_place} : -1, tuning.split_k, tuning.max_sms,
           tuning.architecture});
  if (!tuning.operation.empty()) {
    key.add({reinterpret_cast<intptr_t>(&gemm_manifest().at(tuning.operation))});
  }

  // A plan under this key proves that the layouts passed their checks.
  std::shared_ptr<const runtime::Plan> plan = cache.find(key);
  if (plan != nullptr) {
    ops::check_gemm_memory(a, b, operands.c, out);
  } else {
    const int place = check(a, b, out, options);
    runtime::Device& device = runtime::device_at(place);
    if (place == ArrayView::on_host && !device.info().simulated) {
      return run_from_host(device, operands, options);
    }
    plan = std::make_shared<runtime::Plan>(make_plan(device, operands, tuning));
    if (place != ArrayView::on_host) cache.insert(key, plan);
  }
  run_with_workspace(*plan, operands, options,
                     plan->device->info().simulated ? WorkspaceAllocator{} : options.allocator);
}

GemmPlan plan_gemm(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                   const GemmOptions& options) {
  const int place = check(a, b, out, options);
  const std::array<float, 2> scalars = checked_scalars(options);
  runtime::Device& device = runtime::device_at(place);
  if (place == ArrayView::on_host && !device.info().simulated && !runtime::is_empty(out)) {
    refuse(call, "the operands are on the host; a plan needs them on a GPU");
  }
  return GemmPlan(std::make_shared<GemmPlan::State>(
      GemmPlan::State{make_plan(device, {a, b, read_c(options), out}, options.tuning), a, b, out,
                      options.c, scalars, place}));
}

GemmPlan::GemmPlan(std::shared_ptr<const State> state) : state_(std::move(state)) {}

void GemmPlan::operator()(const ArrayView& a, const ArrayView& b, const ArrayView& out,
                          void* workspace, Stream stream) const {
  run_planned(*state_, {a, b, nullptr, out}, workspace, stream);
}

void GemmPlan::operator()(const ArrayView& a, const ArrayView& b, const ArrayView& c,
                          const ArrayView& out, void* workspace, Stream stream) const {
  run_planned(*state_, {a, b, &c, out}, workspace, stream);
}

std::size_t GemmPlan::workspace_bytes() const { return state_->plan.workspace_bytes; }

std::string GemmPlan::description() const { return state_->plan.description; }

}  // namespace estoc
