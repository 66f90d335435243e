// Runs, verifies and times an attention's kernels on one set of operands.
#include "profiler/attention/problem.hpp"
#include "profiler/measure.hpp"

namespace estoc::profiler {
namespace {

AttentionOperands<Matrices> make_operands(const AttentionProblem& problem, const Options& options) {
  const auto [q, k, v, out] = problem.shapes();
  const Format format{problem.type};
  AttentionOperands<Matrices> made{{format, q}, {format, k}, {format, v}, {format, out}};
  made.q.fill(options.distribution, 3 * options.seed);
  made.k.fill(options.distribution, 3 * options.seed + 1);
  made.v.fill(options.distribution, 3 * options.seed + 2);
  return made;
}

class Runner {
 public:
  Runner(const Session& session, const AttentionProblem& problem)
      : session_(session), problem_(problem), host_(make_operands(problem, session.options)) {
    runtime::Device& device = session.device;
    for (int left = is_timed(session) ? copies_for(session, problem.bytes()) : 1; left > 0;
         --left) {
      copies_.push_back(
          {{device, host_.q}, {device, host_.k}, {device, host_.v}, {device, host_.out}});
    }
    if (session.options.verifying)
      reference_ = attention_reference(problem, host_, session.options.seed);
  }

  void run(const AttentionTuning& tuning, Record& record) {
    std::vector<AttentionCall> calls;
    calls.reserve(copies_.size());
    for (const auto& [q, k, v, out] : copies_)
      calls.push_back(problem_.call(tuning, {q.view, k.view, v.view, out.view}));
    const AttentionPlan plan(calls[0]);
    const auto workspace = allocate(session_.device, plan.workspace_bytes());
    const runtime::TimedLaunch launch = [&](int turn, Stream stream) {
      AttentionCall call = calls[turn % calls.size()];
      call.options.stream = stream;
      plan(call, workspace.get());
    };
    Matrices found = host_.out;  // It is all NaN.
    session_.device.copy(calls[0].out.data, found.bytes().data(), found.bytes().size(), nullptr);
    launch(0, nullptr);
    session_.device.copy(found.bytes().data(), calls[0].out.data, found.bytes().size(), nullptr);

    record.disposition = Disposition::not_verified;
    if (reference_) {
      const Verdict verdict = reference_->check(found, nullptr, session_.options.tolerance);
      const bool right = verdict.mistake.empty();
      record.disposition = right ? Disposition::passed : Disposition::incorrect;
      record.remark = right ? verified_text(verdict.compared, found.size()) : verdict.mistake;
    }
    save_operands(session_.options, record,
                  {{"Q", &host_.q}, {"K", &host_.k}, {"V", &host_.v}, {"D", &found}});
    if (record.is_wrong() || !is_timed(session_)) return;
    measure(session_, int(calls.size()), launch, nullptr, record);
  }

 private:
  const Session& session_;
  const AttentionProblem& problem_;
  AttentionOperands<Matrices> host_;
  std::vector<AttentionOperands<DeviceMatrices>> copies_;
  std::optional<Reference> reference_;
};

}  // namespace

bool run_attention(const Session& session, const AttentionField& field, const Sink& sink) {
  return run_entries<Runner>(session, field.problem, field.entries, sink);
}

}  // namespace estoc::profiler
