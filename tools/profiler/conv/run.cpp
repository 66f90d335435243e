// Runs, verifies and times a convolution's kernels on one set of operands.
#include "profiler/conv/problem.hpp"
#include "profiler/operand_copies.hpp"

namespace estoc::profiler {
namespace {

ConvOperands<Matrices> make_operands(const ConvProblem& problem, const Options& options) {
  const auto [a, b, c, bias, d] = problem.shapes();
  const GemmProblem& gemm = problem.gemm;
  ConvOperands<Matrices> made{
      {gemm.a, a}, {gemm.b, b}, {gemm.d, c}, {{bias.type}, bias}, {gemm.d, d}};
  for (std::uint64_t seed = 4 * options.seed;
       Matrices* input : {&made.a, &made.b, &made.c, &made.bias})
    input->fill(options.distribution, seed++);
  return made;
}

class Runner {
 public:
  Runner(const Session& session, const ConvProblem& problem)
      : session_(session),
        problem_(problem),
        operands_(session.device, make_operands(problem, session.options),
                  copies_for(session, problem.bytes())) {
    if (session.options.verifying)
      reference_ = conv_reference(problem, operands_.host, session.options.seed);
  }

  void run(const GemmTuning& tuning, Record& record) {
    const std::vector calls = operands_.calls(problem_, tuning);
    const ConvPlan plan(calls[0]);
    record.plan = plan.description();
    const runtime::TimedLaunch launch = in_turn(session_.device, plan, calls);
    operands_.run_once(launch);
    const auto& [a, b, c, bias, d] = operands_.host;
    if (reference_) reference_->judge(d, session_.options.tolerance, record);
    const auto name = [&](int role) { return tensor_names.at(problem_.roles().at(role)); };
    save_operands(session_.options, record,
                  {{name(0), &a}, {name(1), &b}, {"C", &c}, {"bias", &bias}, {name(2), &d}});
    measure(session_, int(calls.size()), launch, nullptr, record);
  }

 private:
  const Session& session_;
  const ConvProblem& problem_;
  OperandCopies<ConvOperands> operands_;
  std::optional<Reference> reference_;
};

}  // namespace

void run_conv(const Session& session, const Problem& flags, const Sink& sink) {
  run_fields<conv_fields, Runner>(session, flags, sink);
}

}  // namespace estoc::profiler
