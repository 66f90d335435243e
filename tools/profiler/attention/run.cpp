// Runs, verifies and times an attention's kernels on one set of operands.
#include "profiler/attention/problem.hpp"
#include "profiler/operand_copies.hpp"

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
      : session_(session),
        problem_(problem),
        operands_(session.device, make_operands(problem, session.options),
                  copies_for(session, problem.bytes())) {
    if (session.options.verifying)
      reference_ = attention_reference(problem, operands_.host, session.options.seed);
  }

  void run(const AttentionTuning& tuning, Record& record) {
    const std::vector calls = operands_.calls(problem_, tuning);
    const runtime::TimedLaunch launch = in_turn(session_.device, AttentionPlan(calls[0]), calls);
    operands_.run_once(launch);
    const auto& [q, k, v, out] = operands_.host;
    if (reference_) reference_->judge(out, session_.options.tolerance, record);
    save_operands(session_.options, record, {{"Q", &q}, {"K", &k}, {"V", &v}, {"D", &out}});
    measure(session_, int(calls.size()), launch, nullptr, record);
  }

 private:
  const Session& session_;
  const AttentionProblem& problem_;
  OperandCopies<AttentionOperands> operands_;
  std::optional<Reference> reference_;
};

}  // namespace

void run_attention(const Session& session, const Problem& flags, const Sink& sink) {
  run_fields<attention_fields, Runner>(session, flags, sink);
}

}  // namespace estoc::profiler
