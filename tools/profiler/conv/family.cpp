// Convolutions as the rest of the profiler sees them: their flags, and each problem's kernels.
#include <set>

#include "ops/conv/planner.hpp"
#include "profiler/conv/problem.hpp"
#include "profiler/sieve.hpp"
#include "profiler/text.hpp"
#include "runtime/dry_device.hpp"

namespace estoc::profiler {
namespace {

/// The flags for the output's sides can only repeat what the others imply.
void check_outputs(const ConvProblem& problem, const Problem& flags) {
  const Columns columns = problem.columns();
  for (const AxisNames& names : axis_names(problem.axes.size())) {
    const std::string& implied = columns.at(names.outputs);
    if (flags.contains(names.outputs) && flags.at(names.outputs) != implied)
      fail("--", names.outputs, " is ", flags.at(names.outputs), "; the other flags give ",
           implied);
  }
}

Record record_of(const Session& session, const ConvProblem& problem, const std::string& operation,
                 Columns columns = {}) {
  columns.merge(problem.columns());
  Record record = make_record(session, problem, operation, std::move(columns));
  record.peak = density(problem.gemm);
  return record;
}

/// Each operation that the flags allow takes part once, the planner's choice first.
std::vector<GemmEntry> entries_of(const Session& session, const Problem& flags,
                                  const ConvProblem& problem) {
  const Options& options = session.options;
  check_outputs(problem, flags);
  problem.gemm.refuse_tf32();
  require_room(options, problem.bytes());
  const GemmTuning user = user_tuning(session, flags);
  Explanation all = explain(problem.call(user, problem.shapes()), options.target);
  if (all.chosen) all.runners_up.insert(all.runners_up.begin(), *all.chosen);
  std::vector<GemmEntry> entries;
  std::set<std::string> taken;
  Sieve sieve(options, filters_of(flags));
  for (const Candidate& candidate : all.runners_up) {
    const std::string& name = candidate.operation;
    if (taken.contains(name) || !is_named(options, flags, name, taken.empty())) continue;
    Record record =
        record_of(session, problem, name, kernel_columns(session, problem.gemm, candidate));
    if (!sieve.passes(record)) continue;
    record.plan = candidate.description;
    record.planned = &candidate == all.runners_up.data();
    entries.push_back({record, record.planned ? user : forcing(candidate, user)});
    taken.insert(name);
  }
  if (entries.empty()) fail(sieve.complaint());
  return entries;
}

/// One for each choice of formats that can run.
std::vector<ConvField> fields_of(const Session& session, const Problem& flags) {
  const ConvProblem geometry =
      conv_geometry(flags, session.options.family == conv_families().data() ? 2 : 3);
  std::vector<ConvField> fields;
  std::vector<ConvField> failures;
  const auto note_failure = [&](const ConvProblem& problem, const Error& error) {
    Record record = record_of(session, problem, "");
    record.disposition = Disposition::not_supported;
    record.remark = error.what();
    if (failures.empty()) failures.push_back({problem, {{record, {}}}});
  };
  std::vector<ConvProblem> choices;
  try {
    choices = with_formats(geometry, flags);
  } catch (const Error& error) {
    note_failure(geometry, error);
  }
  for (const ConvProblem& problem : choices) {
    try {
      std::vector<GemmEntry> entries = entries_of(session, flags, problem);
      fields.push_back({problem, std::move(entries)});
    } catch (const Error& error) {
      note_failure(problem, error);
    }
  }
  return fields.empty() ? failures : fields;
}

std::vector<Record> plan(const Session& session, const Problem& problem) {
  return records_of(fields_of(session, problem));
}

std::string compile(const Session& session, std::span<const Problem> problems) {
  return compile_planned(session, [&](runtime::Device& dry) {
    for (const Problem& flags : problems) {
      for (const auto& [problem, entries] : fields_of(session, flags)) {
        for (const auto& [record, tuning] : entries) {
          if (record.is_refused()) continue;
          ConvOperands<ArrayView> views = problem.shapes();
          for (ArrayView* view : {&views.a, &views.b, &views.c, &views.bias, &views.d})
            view->data = runtime::DryDevice::stand_in();
          const ConvCall call = problem.call(tuning, views);
          ops::plan_conv(dry, {call, ops::gemm_options(call)});
        }
      }
    }
  });
}

void run(const Session& session, const Problem& problem, const Sink& sink) {
  for (const ConvField& field : fields_of(session, problem)) {
    if (!run_conv(session, field, sink)) return;
  }
}

Family family_of(std::size_t axes) {
  return {.name = text("conv", axes, "d"),
          .description = "epilogue(alpha * the convolution, or one of its gradients + beta * C)",
          .manifest = conv_manifest(),
          .peer = "cuDNN",
          .arguments = conv_arguments(axes),
          .plan = plan,
          .compile = compile,
          .run = run,
          .takes_epsilon = true};
}

}  // namespace

std::span<const Family> conv_families() {
  static const std::array all{family_of(2), family_of(3)};
  return all;
}

}  // namespace estoc::profiler
