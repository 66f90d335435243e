// Attention as the rest of the profiler sees it: its flags, and each problem's kernels.
#include <set>

#include "ops/attention/planner.hpp"
#include "profiler/attention/problem.hpp"
#include "profiler/sieve.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

/// Each operation that the flags allow, in its fastest form. The planner's choice is the first.
void select(const Session& session, const Problem& flags, AttentionField& field) {
  const Options& options = session.options;
  const AttentionProblem& problem = field.problem;
  AttentionTuning tuning{.splits = int(integer_or(flags, "splits", 0)),
                         .packed_heads = int(integer_or(flags, "packed_heads", 0)),
                         .max_sms = options.max_sms,
                         .architecture = options.architecture};
  require_room(options, problem.bytes());
  Explanation all = explain(problem.call(tuning, problem.shapes()), options.target);
  if (all.chosen) all.runners_up.insert(all.runners_up.begin(), *all.chosen);
  std::set<std::string> seen;
  Sieve sieve(options, flags);
  for (const Candidate& candidate : all.runners_up) {
    const std::string& name = candidate.operation;
    if (!seen.insert(name).second || !is_named(options, flags, name, field.entries.empty()))
      continue;
    const Operation& operation = *attention_manifest().find(name);
    const std::array tile = operation.describe().tile;
    Columns columns = problem.columns();
    columns.merge(
        Columns{{"splits", text(candidate.split_k)},
                {"packed_heads", tuning.packed_heads > 0 ? text(tuning.packed_heads) : ""},
                {"cta_m", text(tile[0])},
                {"cta_n", text(tile[1])}});
    Record record = make_record(session, problem, name, std::move(columns));
    record.plan = candidate.description;
    record.planned = seen.size() == 1;
    tuning.operation = operation.name();
    if (sieve.passes(record)) field.entries.push_back({record, tuning});
  }
  if (field.entries.empty()) fail(sieve.complaint());
}

std::string compile(const Session& session, std::span<const Problem> problems) {
  return compile_planned(session, [&](runtime::Device& dry) {
    for_each_kernel<attention_fields>(
        session, problems, [&](const auto& problem, const auto& tuning) {
          const AttentionCall call = problem.call(tuning, problem.shapes());
          plan_attention(dry, ops::AttentionArrays(call));
        });
  });
}

}  // namespace

std::vector<AttentionField> attention_fields(const Session& session, const Problem& flags) {
  return fields_among<AttentionField>(
      std::array{AttentionProblem(flags)}, [&](auto& field) { select(session, flags, field); },
      [&](const auto& problem) { return make_record(session, problem, "", problem.columns()); });
}

const Family& attention_family() {
  using enum Argument::Kind;
  using enum Argument::Role;
  static const Family family{
      .name = "attention",
      .description = "D = softmax(Q * K^T / sqrt(head_size)) * V, for each head",
      .manifest = attention_manifest(),
      .peer = "cuDNN",
      .arguments = {{"batch_count batch", integer, problem, "The number of sequences; 1"},
                    {"heads", integer, problem, "Heads of Q; 1"},
                    {"kv_heads", integer, problem, "Heads of K and V; as many"},
                    {"queries", integer, problem, "Rows of Q; as many as keys"},
                    {"keys", integer, size, "Rows of K and V; as many as queries, or 1024"},
                    {"head_size", integer, problem, "Columns of Q and K; 128"},
                    {"value_size", integer, problem, "Columns of V and D; head_size"},
                    {"mask", word, problem, "none or causal; none", "none causal"},
                    {"type", word, problem, "Of every operand: bf16 or f16; bf16", "bf16 f16"},
                    {"splits", integer, setting, "The blocks that share a query's keys"},
                    {"packed_heads", integer, setting, "The heads of Q that share a tile"},
                    {"cta_m threadblock-shape::m", integer, filter,
                     "Only kernels whose tile has this many rows"},
                    {"cta_n threadblock-shape::n", integer, filter,
                     "Only kernels whose step has this many keys"}},
      .plan = plan_fields<attention_fields>,
      .compile = compile,
      .run = run_attention,
      .takes_epsilon = true};
  return family;
}

}  // namespace estoc::profiler
