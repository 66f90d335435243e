// The C API's attention and its plans.
#include "c_api/arguments.hpp"

using namespace estoc;
using namespace estoc::c_api;

struct estoc_attention_plan {
  AttentionPlan plan;
  std::string description = plan.description();
};

namespace {

AttentionCall without_results(const estoc_attention_call* pointer) {
  const estoc_attention_call& given = sized(pointer, "call");
  AttentionCall call{to_view(given.q, "call.q"), to_view(given.k, "call.k"),
                     to_view(given.v, "call.v")};
  AttentionOptions& options = call.options;
  options.causal = to_flag(given.causal, {"call", "causal"});
  if (given.scale != nullptr) options.scale = *given.scale;
  if (given.kv_lengths != nullptr)
    options.kv_lengths = to_view(given.kv_lengths, "call.kv_lengths");
  options.stream = given.stream;
  options.allocator = to_allocator(given.allocator, given.allocator_context);
  options.tuning = {or_empty(given.operation), given.splits, given.packed_heads, given.max_sms,
                    given.architecture};
  return call;
}

}  // namespace

AttentionCall c_api::to_call(const estoc_attention_call* call) {
  AttentionCall whole = without_results(call);
  whole.out = to_view(call->out, "call.out");
  if (call->lse != nullptr) whole.options.lse = to_view(call->lse, "call.lse");
  return whole;
}

estoc_status estoc_attention(const estoc_attention_call* call) {
  return guarded(__func__, [&] { attention(to_call(call)); });
}

estoc_status estoc_attention_result(const estoc_attention_call* call, int32_t type,
                                    estoc_tensor* out, estoc_tensor* lse) {
  return guarded(__func__, [&] {
    const AttentionResults results =
        attention_results(without_results(call), to_type_if_set(type, {"type"}));
    describe(results.out, out, "out");
    if (lse != nullptr) describe(results.lse, lse, "lse");
  });
}

estoc_status estoc_attention_plan_create(const estoc_attention_call* call,
                                         estoc_attention_plan** plan) {
  return answering(__func__, plan, "plan",
                   [&] { return new estoc_attention_plan{AttentionPlan(to_call(call))}; });
}

estoc_status estoc_attention_plan_run(const estoc_attention_plan* plan,
                                      const estoc_attention_call* call, void* workspace) {
  return guarded(__func__, [&] { required(plan, "plan").plan(to_call(call), workspace); });
}

estoc_status estoc_attention_plan_workspace_bytes(const estoc_attention_plan* plan, size_t* bytes) {
  return answering(__func__, bytes, "bytes",
                   [&] { return required(plan, "plan").plan.workspace_bytes(); });
}

estoc_status estoc_attention_plan_description(const estoc_attention_plan* plan, const char** text) {
  return answering(__func__, text, "text",
                   [&] { return required(plan, "plan").description.c_str(); });
}

void estoc_attention_plan_destroy(estoc_attention_plan* plan) { delete plan; }
