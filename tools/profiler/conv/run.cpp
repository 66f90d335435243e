// Runs, verifies and times a convolution's kernels on one set of operands.
#include "profiler/conv/problem.hpp"
#include "profiler/measure.hpp"
#include "profiler/text.hpp"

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
      : session_(session), problem_(problem), host_(make_operands(problem, session.options)) {
    const auto uploaded = [&](const Matrices& source) {
      return memory_.emplace_back(session.device, source).view;
    };
    const int count = is_timed(session) ? copies_for(session, problem.bytes()) : 1;
    while (std::ssize(copies_) < count) {
      copies_.push_back({uploaded(host_.a), uploaded(host_.b), uploaded(host_.c),
                         uploaded(host_.bias), uploaded(host_.d)});
    }
    if (session.options.verifying)
      reference_ = conv_reference(problem, host_, session.options.seed);
  }

  void run(const GemmTuning& tuning, Record& record) {
    std::vector<ConvCall> calls;
    calls.reserve(copies_.size());
    for (const auto& views : copies_) calls.push_back(problem_.call(tuning, views));
    const ConvPlan plan(calls[0]);
    record.plan = plan.description();
    const auto workspace = allocate(session_.device, plan.workspace_bytes());
    const runtime::TimedLaunch launch = [&](int turn, Stream stream) {
      ConvCall& call = calls[turn % calls.size()];
      call.options.stream = stream;
      plan(call, workspace.get());
    };
    const Matrices found = run_once(launch);
    verify(found, record);
    const auto [a, b, d] = problem_.roles();
    save_operands(session_.options, record,
                  {{tensor_names.at(a), &host_.a},
                   {tensor_names.at(b), &host_.b},
                   {"C", &host_.c},
                   {"bias", &host_.bias},
                   {tensor_names.at(d), &found}});
    if (!record.is_wrong() && is_timed(session_))
      measure(session_, int(calls.size()), launch, nullptr, record);
  }

 private:
  /// The result starts as NaN.
  [[nodiscard]] Matrices run_once(const runtime::TimedLaunch& launch) const {
    Matrices found = host_.d;
    const std::span bytes = found.bytes();
    session_.device.copy(copies_[0].d.data, bytes.data(), bytes.size(), nullptr);
    launch(0, nullptr);
    session_.device.copy(bytes.data(), copies_[0].d.data, bytes.size(), nullptr);
    return found;
  }

  void verify(const Matrices& found, Record& record) const {
    record.disposition = Disposition::not_verified;
    if (!reference_) return;
    const auto [compared, mistake] = reference_->check(found, nullptr, session_.options.tolerance);
    record.disposition = mistake.empty() ? Disposition::passed : Disposition::incorrect;
    record.remark = mistake.empty() ? verified_text(compared, found.size()) : mistake;
  }

  const Session& session_;
  const ConvProblem& problem_;
  ConvOperands<Matrices> host_;
  std::vector<DeviceMatrices> memory_;
  std::vector<ConvOperands<ArrayView>> copies_;
  std::optional<Reference> reference_;
};

}  // namespace

bool run_conv(const Session& session, const ConvField& field, const Sink& sink) {
  return run_entries<Runner>(session, field.problem, field.entries, sink);
}

}  // namespace estoc::profiler
