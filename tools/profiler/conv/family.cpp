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
void select(const Session& session, const Problem& flags, ConvField& field) {
  auto& [problem, entries] = field;
  const Options& options = session.options;
  check_outputs(problem, flags);
  problem.gemm.refuse_tf32();
  require_room(options, problem.bytes());
  const GemmTuning user = user_tuning(session, flags);
  Explanation all = explain(problem.call(user, problem.shapes()), options.target);
  if (all.chosen) all.runners_up.insert(all.runners_up.begin(), *all.chosen);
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
}

std::string compile(const Session& session, std::span<const Problem> problems) {
  return compile_planned(session, [&](runtime::Device& dry) {
    for_each_kernel<conv_fields>(session, problems, [&](const auto& problem, const auto& tuning) {
      ConvOperands<ArrayView> views = problem.shapes();
      for (ArrayView* view : views.all()) view->data = runtime::DryDevice::stand_in();
      const ConvCall call = problem.call(tuning, views);
      ops::plan_conv(dry, {call, ops::gemm_options(call)});
    });
  });
}

Family family_of(std::size_t axes) {
  return {.name = text("conv", axes, "d"),
          .description = "epilogue(alpha * the convolution, or one of its gradients + beta * C)",
          .manifest = conv_manifest(),
          .peer = "cuDNN",
          .arguments = conv_arguments(axes),
          .plan = plan_fields<conv_fields>,
          .compile = compile,
          .run = run_conv,
          .takes_epsilon = true};
}

}  // namespace

std::vector<ConvField> conv_fields(const Session& session, const Problem& flags) {
  const ConvProblem geometry =
      conv_geometry(flags, session.options.family == conv_families().data() ? 2 : 3);
  const auto blank = [&](const ConvProblem& problem) { return record_of(session, problem, ""); };
  try {
    return fields_among<ConvField>(
        with_formats(geometry, flags), [&](ConvField& field) { select(session, flags, field); },
        blank);
  } catch (const Error& error) {
    return {{geometry, {{refused(blank(geometry), error), {}}}}};
  }
}

std::span<const Family> conv_families() {
  static const std::array all{family_of(2), family_of(3)};
  return all;
}

}  // namespace estoc::profiler
