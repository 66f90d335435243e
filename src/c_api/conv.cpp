// The C API's convolution, its gradients and their plans.
#include "c_api/arguments.hpp"

using namespace estoc;
using namespace estoc::c_api;

struct estoc_conv_plan {
  ConvPlan plan;
  std::string description = plan.description();
};

namespace {

static_assert(ESTOC_CONV_GRAD_INPUT == int(ConvPass::grad_input) &&
              ESTOC_CONV_GRAD_WEIGHT == int(ConvPass::grad_weight));

/// The first `axes` of the numbers, with `otherwise` in place of zero.
PerAxis to_per_axis(std::span<const int64_t, 3> numbers, int axes, int64_t otherwise) {
  PerAxis chosen(std::vector(numbers.begin(), numbers.begin() + axes));
  std::ranges::replace(chosen, 0, otherwise);
  return chosen;
}

void set_options(ConvCall& call, const estoc_conv_options& given, int32_t w_rank) {
  const int axes = std::clamp(w_rank - 2, 1, 3);  // The library refuses any other rank.
  ConvOptions& options = call.options;
  options.stride = to_per_axis(given.stride, axes, 1);
  options.padding = to_per_axis(given.padding, axes, 0);
  options.same_padding = to_flag(given.same_padding, {"options", "same_padding"});
  options.dilation = to_per_axis(given.dilation, axes, 1);
  options.groups = given.groups != 0 ? given.groups : 1;
  if (given.bias != nullptr) options.bias = to_view(given.bias, "bias");
  options.precision = to_precision(given.precision);
  options.stream = given.stream;
  options.allocator = to_allocator(given.allocator, given.allocator_context);
  options.tuning = to_tuning(given);
  if (given.fusion == nullptr) return;
  const estoc_fusion& fusion = sized(given.fusion, "fusion");
  if (fusion.second_b != nullptr || fusion.ends != nullptr || fusion.gather != nullptr ||
      fusion.scatter != nullptr)
    refuse({"fusion"}, "sets second_b, ends, gather or scatter; a convolution takes none of them");
  add_epilogue(fusion, options.epilogue, options.args, call.out);
}

/// Its `out` has only those of `more_out`.
ConvCall without_result(const estoc_conv_call& given, const estoc_conv_options* options) {
  ConvCall call{static_cast<ConvPass>(
      within(given.pass, ESTOC_CONV_FORWARD, ESTOC_CONV_GRAD_WEIGHT, {"call", "pass"},
             "ESTOC_CONV_FORWARD, ESTOC_CONV_GRAD_INPUT or ESTOC_CONV_GRAD_WEIGHT"))};
  const bool of_x = call.pass == ConvPass::grad_input;
  call.a = of_x ? to_factor(given.w, "w") : to_factor(given.x, "x");
  if (call.pass == ConvPass::forward) {
    call.b = to_factor(given.w, "w");
  } else {
    call.b = to_factor(given.dy, "dy");
    call.shape = of_x ? to_shape(given.x, "x") : to_shape(given.w, "w");
  }
  if (options != nullptr) set_options(call, sized(options, "options"), given.w->rank);
  return call;
}

estoc_status run(const char* function, const estoc_conv_call& call,
                 const estoc_conv_options* options) {
  return guarded(function, [&] { conv(to_call(&call, options)); });
}

}  // namespace

ConvCall c_api::to_call(const estoc_conv_call* call, const estoc_conv_options* options) {
  ConvCall whole = without_result(sized(call, "call"), options);
  whole.out.insert(whole.out.begin(), to_view(call->out, "out"));
  return whole;
}

estoc_status estoc_conv(const estoc_tensor* x, const estoc_tensor* w, const estoc_tensor* out,
                        const estoc_conv_options* options) {
  return run(__func__, {sizeof(estoc_conv_call), ESTOC_CONV_FORWARD, x, w, nullptr, out}, options);
}

estoc_status estoc_conv_grad_input(const estoc_tensor* x, const estoc_tensor* w,
                                   const estoc_tensor* dy, const estoc_tensor* out,
                                   const estoc_conv_options* options) {
  return run(__func__, {sizeof(estoc_conv_call), ESTOC_CONV_GRAD_INPUT, x, w, dy, out}, options);
}

estoc_status estoc_conv_grad_weight(const estoc_tensor* x, const estoc_tensor* w,
                                    const estoc_tensor* dy, const estoc_tensor* out,
                                    const estoc_conv_options* options) {
  return run(__func__, {sizeof(estoc_conv_call), ESTOC_CONV_GRAD_WEIGHT, x, w, dy, out}, options);
}

estoc_status estoc_conv_result(const estoc_conv_call* call, const estoc_conv_options* options,
                               int32_t type, size_t index, estoc_tensor* out) {
  return guarded(__func__, [&] {
    const ConvCall inputs = without_result(sized(call, "call"), options);
    const ArrayViews all = conv_results(inputs, to_type_if_set(type, {"type"}));
    check_index(index, all.size());
    describe(all[index], out, "out");
  });
}

estoc_status estoc_conv_plan_create(const estoc_conv_call* call, const estoc_conv_options* options,
                                    estoc_conv_plan** plan) {
  return answering(__func__, plan, "plan",
                   [&] { return new estoc_conv_plan{ConvPlan(to_call(call, options))}; });
}

estoc_status estoc_conv_plan_run(const estoc_conv_plan* plan, const estoc_conv_call* call,
                                 const estoc_conv_options* options, void* workspace) {
  return guarded(__func__, [&] { required(plan, "plan").plan(to_call(call, options), workspace); });
}

estoc_status estoc_conv_plan_workspace_bytes(const estoc_conv_plan* plan, size_t* bytes) {
  return answering(__func__, bytes, "bytes",
                   [&] { return required(plan, "plan").plan.workspace_bytes(); });
}

estoc_status estoc_conv_plan_description(const estoc_conv_plan* plan, const char** text) {
  return answering(__func__, text, "text",
                   [&] { return required(plan, "plan").description.c_str(); });
}

void estoc_conv_plan_destroy(estoc_conv_plan* plan) { delete plan; }
