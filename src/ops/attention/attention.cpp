// Attention's entry points.
#include "estoc/attention.hpp"

#include "ops/attention/planner.hpp"
#include "ops/calls.hpp"

namespace estoc {
namespace {

using ops::AttentionArrays;

struct Attentions {
  using Arrays = AttentionArrays;

  static void add_form(const Arrays& arrays, ops::PlanKey& key) {
    const auto& [operation, splits, packed_heads, max_sms, architecture] = arrays.options->tuning;
    key.add({arrays.options->causal, splits, packed_heads, max_sms, architecture});
    key.add_text(operation);
  }

  static void check(const Arrays& arrays) { check_attention(arrays); }
  static void check_memory(const Arrays& arrays) { check_attention_memory(arrays); }
  static auto scalars(const Arrays& arrays) { return attention_scalars(arrays); }

  static runtime::Plan plan(runtime::Device& device, const Arrays& arrays) {
    return plan_attention(device, arrays).plan;
  }

  static double products(const Arrays& arrays) {
    const ops::AttentionSizes sizes = arrays.sizes();
    return double(sizes.rows()) * double(sizes.keys * (sizes.dim + sizes.value_dim));
  }
};

Candidate public_candidate(const ops::AttentionDesign& design) {
  return {.operation = design.operation->name(),
          .split_k = design.splits,
          .predicted_microseconds = design.microseconds,
          .description = design.description(),
          .config = ops::config_source(design.config)};
}

}  // namespace

struct AttentionPlan::State {
  explicit State(AttentionCall given) : call(std::move(given)) {}

  AttentionCall call;
  AttentionArrays arrays{call};
  ops::Calls<Attentions>::Planned planned{arrays};
};

void attention(const AttentionCall& call) { ops::Calls<Attentions>::run(AttentionArrays(call)); }

AttentionResults attention_results(const AttentionCall& call, std::optional<DataType> out_type) {
  return check_attention_inputs(AttentionArrays(call), out_type);
}

Explanation explain(const AttentionCall& call, std::string_view gpu) {
  ops::PlannedAttention planned;
  const auto rehearsal = ops::Calls<Attentions>::rehearse(
      AttentionArrays(call), gpu, [&](runtime::Device& dry, const AttentionArrays& arrays) {
        return (planned = plan_attention(dry, arrays)).plan;
      });
  Explanation result;
  result.device = rehearsal.device;
  result.kernels = rehearsal.kernels;
  result.excluded = planned.survey.excluded;
  result.copies = planned.copies;
  result.description = planned.plan.description;
  result.workspace_bytes = planned.plan.workspace_bytes;
  for (const ops::AttentionDesign& design : planned.survey.designs) {
    (result.chosen ? result.runners_up.emplace_back() : result.chosen.emplace()) =
        public_candidate(design);
  }
  const AttentionTuning& tuning = call.options.tuning;
  const bool overridden = !tuning.operation.empty() || tuning.splits > 0 || tuning.packed_heads > 0;
  result.pieces = result.chosen ? 1 : 0;
  result.source = !result.chosen ? "none" : overridden ? "override" : "cost model";
  result.reason = result.chosen ? "It has the least predicted time." : "The results are empty.";
  return result;
}

AttentionPlan::AttentionPlan(const AttentionCall& call) : state_(std::make_shared<State>(call)) {}

void AttentionPlan::operator()(const AttentionCall& call, void* workspace) const {
  if (call.options.causal != state_->call.options.causal) {
    ops::refuse(AttentionArrays::call, "the plan was made ",
                call.options.causal ? "without" : "with",
                " a causal mask; it must be run the same way");
  }
  state_->planned.run(state_->arrays, AttentionArrays(call), workspace, call.options.stream);
}

std::size_t AttentionPlan::workspace_bytes() const { return state_->planned.plan.workspace_bytes; }

std::string AttentionPlan::description() const { return state_->planned.plan.description; }

}  // namespace estoc
