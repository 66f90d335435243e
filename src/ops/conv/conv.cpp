// The convolution's entry points.
#include "estoc/conv.hpp"

#include "ops/calls.hpp"
#include "ops/conv/planner.hpp"
#include "ops/gemm/checks.hpp"
#include "ops/gemm/choice.hpp"
#include "ops/gemm/shapes.hpp"

namespace estoc {
namespace ops {

struct Convolutions {
  using Arrays = ConvArrays;

  static void add_form(const Arrays& arrays, PlanKey& key) {
    const ConvCall& call = *arrays.given;
    const ConvOptions& options = call.options;
    const GemmTuning& tuning = options.tuning;
    arrays.add_form(key);
    key.add({int(call.pass), options.groups, int{options.same_padding},
             tuning.swap ? int{*tuning.swap} : -1, tuning.in_place ? int{*tuning.in_place} : -1,
             tuning.split_k, tuning.max_sms, tuning.architecture});
    key.add_text(tuning.operation);
    for (const auto* numbers : std::array<const std::vector<int64_t>*, 4>{
             &call.shape, &options.stride, &options.padding, &options.dilation}) {
      key.add({std::ssize(*numbers)});
      for (const int64_t number : *numbers) key.add({number});
    }
  }

  static void check(const Arrays& arrays) { check_conv(arrays); }
  static void check_memory(const Arrays& arrays) { check_gemm_memory(arrays); }
  static auto scalars(const Arrays& arrays) { return conv_scalars(arrays); }
  static double products(const Arrays& arrays) { return ConvShape(*arrays.given).products; }
  static runtime::Plan plan(runtime::Device& device, const Arrays& arrays) {
    return plan_conv(device, arrays);
  }
};

}  // namespace ops

using ops::ConvArrays;
using ConvCalls = ops::Calls<ops::Convolutions>;

struct ConvPlan::State {
  explicit State(ConvCall given) : call(std::move(given)) {
    ops::Convolutions::add_form(arrays, form);
  }

  ConvCall call;
  GemmOptions options = ops::gemm_options(call);
  ConvArrays arrays{call, options};
  ConvCalls::Planned planned{arrays};
  ops::PlanKey form;
};

void conv(const ConvCall& call) { ConvCalls::run({call, ops::gemm_options(call)}); }

ArrayViews conv_results(const ConvCall& call, std::optional<DataType> out_type) {
  const ops::ConvShape shape(call);
  const GemmOptions options = ops::gemm_options(call);
  return ops::describe_results(
      shape, ops::epilogue_of(shape.call, call.a, {&call.b, 1}, options, false), options, out_type);
}

Explanation explain(const ConvCall& call, std::string_view gpu) {
  const GemmOptions options = ops::gemm_options(call);
  Explanation result;
  const auto [device, kernels, plan] = ConvCalls::rehearse(
      {call, options}, gpu, [&](runtime::Device& dry, const ConvArrays& arrays) {
        return ops::plan_conv(dry, arrays, &result);
      });
  result.device = device;
  result.kernels = kernels;
  result.source = !result.chosen                   ? "none"
                  : ops::overrides(options.tuning) ? "override"
                                                   : "cost model";
  result.reason = result.chosen ? "It has the least predicted time, with its copies."
                                : "There is no product to compute.";
  result.pieces = result.chosen ? 1 : 0;
  result.workspace_bytes = plan.workspace_bytes;
  result.description = plan.description;
  return result;
}

ConvPlan::ConvPlan(const ConvCall& call) : state_(std::make_shared<State>(call)) {}

void ConvPlan::operator()(const ConvCall& call, void* workspace) const {
  const GemmOptions options = ops::gemm_options(call);
  const ConvArrays given(call, options);
  ops::PlanKey form;
  ops::Convolutions::add_form(given, form);
  if (form.bytes() != state_->form.bytes()) {
    ops::refuse(given.call,
                "the call is not of the planned form; it needs the same pass, geometry, epilogue, "
                "kinds of arguments and overrides");
  }
  state_->planned.run(state_->arrays, given, workspace, call.options.stream);
}

std::size_t ConvPlan::workspace_bytes() const { return state_->planned.plan.workspace_bytes; }

std::string ConvPlan::description() const { return state_->planned.plan.description; }

}  // namespace estoc
