// The solvers' entry points.
#include "estoc/linalg.hpp"

#include "ops/calls.hpp"
#include "ops/gemm/shapes.hpp"
#include "ops/linalg/failures.hpp"
#include "ops/linalg/planner.hpp"
#include "ops/linalg/steps.hpp"

namespace estoc::ops {

struct Solvers {
  using Arrays = SolverArrays;

  static void add_form(const Arrays& arrays, PlanKey& key) {
    const linalg::Options& options = *arrays.options;
    const linalg::Tuning& tuning = options.tuning;
    key.add({int(arrays.solver), options.upper, options.left, options.adjoint,
             options.unitriangular, options.pivot, int(options.mode), options.check_errors,
             tuning.max_shared_bytes, tuning.max_sms, tuning.architecture});
    key.add_text(tuning.operation);
  }

  static void check(const Arrays& arrays) { check_solver(arrays); }
  static void check_memory(const Arrays& arrays) { check_solver_memory(arrays); }
  static auto scalars(const Arrays& /*arrays*/) { return solver_scalars(); }

  static runtime::Plan plan(runtime::Device& device, const Arrays& arrays) {
    return plan_solver(device, arrays).plan;
  }

  static double products(const Arrays& arrays) {
    const ArrayView& a = *arrays[matrix_buffer];
    return double(std::min(extent_from_end(a, 1), extent_from_end(a, 2))) *
           double(count_elements(a));
  }

  static void raise(runtime::Device& device, const Arrays& arrays, void* workspace) {
    if (arrays.options->check_errors) raise_failures(device, arrays, workspace);
  }
};

}  // namespace estoc::ops

namespace estoc::linalg {

using ops::SolverArrays;

struct Plan::State {
  explicit State(Call given) : call(std::move(given)) {}

  Call call;
  SolverArrays arrays{call};
  ops::Calls<ops::Solvers>::Planned planned{arrays};
};

void run(const Call& call) { ops::Calls<ops::Solvers>::run(SolverArrays(call)); }

ArrayViews results(const Call& call) {
  return ops::solver_results(SolverArrays(call.solver, call.options, call.in, nullptr));
}

Plan::Plan(const Call& call) {
  if (call.options.check_errors) {
    ops::refuse(SolverArrays(call).call,
                "check_errors is set; a plan never synchronises, so read info instead");
  }
  state_ = std::make_shared<State>(call);
}

void Plan::operator()(const ArrayViews& in, const ArrayViews& out, void* workspace,
                      Stream stream) const {
  const Call& call = state_->call;
  state_->planned.run(state_->arrays, {call.solver, call.options, in, &out}, workspace, stream);
}

std::size_t Plan::workspace_bytes() const { return state_->planned.plan.workspace_bytes; }

std::string Plan::description() const { return state_->planned.plan.description; }

}  // namespace estoc::linalg
