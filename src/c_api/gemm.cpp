// The C API's GEMM and its plans.
#include "c_api/arguments.hpp"

using namespace estoc;
using namespace estoc::c_api;

struct estoc_gemm_plan {
  GemmPlan plan;
  std::string description = plan.description();
};

estoc_status estoc_gemm(const estoc_tensor* a, const estoc_tensor* b, const estoc_tensor* c,
                        const estoc_tensor* out, const estoc_gemm_options* options) {
  return guarded(__func__, [&] { gemm(to_call(a, b, c, out, options)); });
}

estoc_status estoc_gemm_result(const estoc_tensor* a, const estoc_tensor* b, int32_t type,
                               estoc_tensor* out) {
  return guarded(__func__, [&] {
    const Factor left = to_factor(a, "a");
    const Factor right = to_factor(b, "b");
    const auto out_type = to_type_if_set(type, {"type"});
    describe(gemm_result(left, right, out_type), out, "out");
  });
}

estoc_status estoc_gemm_plan_create(const estoc_tensor* a, const estoc_tensor* b,
                                    const estoc_tensor* c, const estoc_tensor* out,
                                    const estoc_gemm_options* options, estoc_gemm_plan** plan) {
  return answering(__func__, plan, "plan",
                   [&] { return new estoc_gemm_plan{plan_gemm(to_call(a, b, c, out, options))}; });
}

estoc_status estoc_gemm_plan_run(const estoc_gemm_plan* plan, const estoc_tensor* a,
                                 const estoc_tensor* b, const estoc_tensor* c,
                                 const estoc_tensor* out, void* workspace, estoc_stream stream) {
  return guarded(__func__, [&] {
    const GemmPlan& run = required(plan, "plan").plan;
    const auto [left, right, result] =
        std::array{to_view(a, "a"), to_view(b, "b"), to_view(out, "out")};
    if (c != nullptr) {
      run(left, right, to_view(c, "c"), result, workspace, stream);
    } else {
      run(left, right, result, workspace, stream);
    }
  });
}

estoc_status estoc_gemm_plan_run_with(const estoc_gemm_plan* plan, const estoc_tensor* a,
                                      const estoc_tensor* b, const estoc_tensor* c,
                                      const estoc_tensor* out, const estoc_gemm_options* options,
                                      void* workspace) {
  return guarded(__func__,
                 [&] { required(plan, "plan").plan(to_call(a, b, c, out, options), workspace); });
}

estoc_status estoc_gemm_plan_workspace_bytes(const estoc_gemm_plan* plan, size_t* bytes) {
  return answering(__func__, bytes, "bytes",
                   [&] { return required(plan, "plan").plan.workspace_bytes(); });
}

estoc_status estoc_gemm_plan_description(const estoc_gemm_plan* plan, const char** text) {
  return answering(__func__, text, "text",
                   [&] { return required(plan, "plan").description.c_str(); });
}

void estoc_gemm_plan_destroy(estoc_gemm_plan* plan) { delete plan; }
