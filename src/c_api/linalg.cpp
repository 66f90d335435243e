// The C API's solvers and their plans.
#include <span>

#include "c_api/arguments.hpp"

using namespace estoc;
using namespace estoc::c_api;
using linalg::Solver;

struct estoc_linalg_plan {
  explicit estoc_linalg_plan(const linalg::Call& call) : solver(call.solver), plan(call) {}

  Solver solver;
  linalg::Plan plan;
  std::string description = plan.description();
};

namespace {

static_assert(ESTOC_LSTSQ == linalg::solver_names.size(), "Give each Solver a constant, in order.");
static_assert(ESTOC_QR_R == int(linalg::QrMode::r));

struct Operand {
  const estoc_tensor* tensor;
  const char* name;
};

ArrayViews to_views(std::span<const Operand> operands) {
  ArrayViews views;
  for (const auto& [tensor, name] : operands) views.push_back(to_view(tensor, name));
  return views;
}

/// Without the nulls at the end. The library knows how many a solver needs.
ArrayViews to_views(std::span<const estoc_tensor* const> tensors, const std::string& list) {
  while (!tensors.empty() && tensors.back() == nullptr) tensors = tensors.first(tensors.size() - 1);
  ArrayViews views;
  for (const estoc_tensor* tensor : tensors)
    views.push_back(to_view(tensor, (list + char('0' + views.size()) + ']').c_str()));
  return views;
}

linalg::Options to_options(const estoc_linalg_options* pointer) {
  if (pointer == nullptr) return {};
  const estoc_linalg_options& options = sized(pointer, "options");
  within(options.mode, ESTOC_QR_REDUCED, ESTOC_QR_R, {"options", "mode"},
         "ESTOC_QR_REDUCED, ESTOC_QR_COMPLETE or ESTOC_QR_R");
  return {.upper = to_flag(options.upper, {"options", "upper"}),
          .left = !to_flag(options.right, {"options", "right"}),
          .adjoint = to_flag(options.adjoint, {"options", "adjoint"}),
          .unitriangular = to_flag(options.unit_diagonal, {"options", "unit_diagonal"}),
          .pivot = !to_flag(options.no_pivoting, {"options", "no_pivoting"}),
          .mode = static_cast<linalg::QrMode>(options.mode),
          .check_errors = to_flag(options.check_errors, {"options", "check_errors"}),
          .stream = options.stream,
          .allocator = to_allocator(options.allocator, options.allocator_context),
          .tuning = {.operation = or_empty(options.operation),
                     .max_shared_bytes = options.max_shared_bytes,
                     .max_sms = options.max_sms,
                     .architecture = options.architecture}};
}

linalg::Call without_results(const estoc_linalg_call* pointer,
                             const estoc_linalg_options* options) {
  const estoc_linalg_call& call = sized(pointer, "call");
  within(call.solver, ESTOC_CHOLESKY, ESTOC_LSTSQ, {"call", "solver"},
         "one of ESTOC_CHOLESKY to ESTOC_LSTSQ");
  return {static_cast<Solver>(call.solver - ESTOC_CHOLESKY),
          to_views(call.in, "call.in["),
          {},
          to_options(options)};
}

estoc_status run(const char* function, Solver solver, std::initializer_list<Operand> in,
                 std::initializer_list<Operand> out, const estoc_linalg_options* options) {
  return guarded(function, [&] {
    const bool lacks_info = gives_info(solver) && std::rbegin(out)->tensor == nullptr;
    linalg::Call call{solver, to_views(in),
                      to_views(std::span(out).first(out.size() - (lacks_info ? 1 : 0))),
                      to_options(options)};
    call.options.check_errors |= lacks_info;
    linalg::run(call);
  });
}

}  // namespace

linalg::Call c_api::to_call(const estoc_linalg_call* call, const estoc_linalg_options* options) {
  linalg::Call whole = without_results(call, options);
  whole.out = to_views(call->out, "call.out[");
  return whole;
}

estoc_status estoc_cholesky(const estoc_tensor* a, const estoc_tensor* out,
                            const estoc_tensor* info, const estoc_linalg_options* options) {
  return run(__func__, Solver::cholesky, {{a, "a"}}, {{out, "out"}, {info, "info"}}, options);
}

estoc_status estoc_cholesky_solve(const estoc_tensor* b, const estoc_tensor* factor,
                                  const estoc_tensor* out, const estoc_linalg_options* options) {
  return run(__func__, Solver::cholesky_solve, {{b, "b"}, {factor, "factor"}}, {{out, "out"}},
             options);
}

estoc_status estoc_lu_factor(const estoc_tensor* a, const estoc_tensor* lu,
                             const estoc_tensor* pivots, const estoc_tensor* info,
                             const estoc_linalg_options* options) {
  return run(__func__, Solver::lu_factor, {{a, "a"}},
             {{lu, "lu"}, {pivots, "pivots"}, {info, "info"}}, options);
}

estoc_status estoc_lu_solve(const estoc_tensor* lu, const estoc_tensor* pivots,
                            const estoc_tensor* b, const estoc_tensor* out,
                            const estoc_linalg_options* options) {
  return run(__func__, Solver::lu_solve, {{lu, "lu"}, {pivots, "pivots"}, {b, "b"}}, {{out, "out"}},
             options);
}

estoc_status estoc_geqrf(const estoc_tensor* a, const estoc_tensor* out, const estoc_tensor* tau,
                         const estoc_linalg_options* options) {
  return run(__func__, Solver::geqrf, {{a, "a"}}, {{out, "out"}, {tau, "tau"}}, options);
}

estoc_status estoc_householder_product(const estoc_tensor* a, const estoc_tensor* tau,
                                       const estoc_tensor* out,
                                       const estoc_linalg_options* options) {
  return run(__func__, Solver::householder_product, {{a, "a"}, {tau, "tau"}}, {{out, "out"}},
             options);
}

estoc_status estoc_qr(const estoc_tensor* a, const estoc_tensor* q, const estoc_tensor* r,
                      const estoc_linalg_options* options) {
  return run(__func__, Solver::qr, {{a, "a"}}, {{q, "q"}, {r, "r"}}, options);
}

estoc_status estoc_solve_triangular(const estoc_tensor* a, const estoc_tensor* b,
                                    const estoc_tensor* out, const estoc_linalg_options* options) {
  return run(__func__, Solver::solve_triangular, {{a, "a"}, {b, "b"}}, {{out, "out"}}, options);
}

estoc_status estoc_solve(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* out,
                         const estoc_tensor* info, const estoc_linalg_options* options) {
  return run(__func__, Solver::solve, {{a, "a"}, {b, "b"}}, {{out, "out"}, {info, "info"}},
             options);
}

estoc_status estoc_inv(const estoc_tensor* a, const estoc_tensor* out, const estoc_tensor* info,
                       const estoc_linalg_options* options) {
  return run(__func__, Solver::inv, {{a, "a"}}, {{out, "out"}, {info, "info"}}, options);
}

estoc_status estoc_lstsq(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* out,
                         const estoc_tensor* residuals, const estoc_tensor* info,
                         const estoc_linalg_options* options) {
  return run(__func__, Solver::lstsq, {{a, "a"}, {b, "b"}},
             {{out, "out"}, {residuals, "residuals"}, {info, "info"}}, options);
}

estoc_status estoc_linalg(const estoc_linalg_call* call, const estoc_linalg_options* options) {
  return guarded(__func__, [&] { linalg::run(to_call(call, options)); });
}

estoc_status estoc_linalg_result(const estoc_linalg_call* call, const estoc_linalg_options* options,
                                 size_t index, estoc_tensor* out) {
  return guarded(__func__, [&] {
    const ArrayViews all = linalg::results(without_results(call, options));
    check_index(index, all.size());
    describe(all[index], out, "out");
  });
}

estoc_status estoc_linalg_plan_create(const estoc_linalg_call* call,
                                      const estoc_linalg_options* options,
                                      estoc_linalg_plan** plan) {
  return answering(__func__, plan, "plan",
                   [&] { return new estoc_linalg_plan(to_call(call, options)); });
}

estoc_status estoc_linalg_plan_run(const estoc_linalg_plan* plan, const estoc_linalg_call* call,
                                   void* workspace, estoc_stream stream) {
  return guarded(__func__, [&] {
    const Solver planned = required(plan, "plan").solver;
    const linalg::Call given = to_call(call, nullptr);
    if (given.solver != planned)
      refuse({"call", "solver"},
             std::string("is ") + name_of(given.solver) + "; the plan is for " + name_of(planned));
    plan->plan(given.in, given.out, workspace, stream);
  });
}

estoc_status estoc_linalg_plan_workspace_bytes(const estoc_linalg_plan* plan, size_t* bytes) {
  return answering(__func__, bytes, "bytes",
                   [&] { return required(plan, "plan").plan.workspace_bytes(); });
}

estoc_status estoc_linalg_plan_description(const estoc_linalg_plan* plan, const char** text) {
  return answering(__func__, text, "text",
                   [&] { return required(plan, "plan").description.c_str(); });
}

void estoc_linalg_plan_destroy(estoc_linalg_plan* plan) { delete plan; }
