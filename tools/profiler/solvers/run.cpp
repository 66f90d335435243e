// Runs, verifies and times a solver's kernels on one set of operands, beside the vendor's.
#include "profiler/operand_copies.hpp"
#include "profiler/solvers/vendor.hpp"

namespace estoc::profiler {
namespace {

using Operands = OperandCopies<SolverOperands>;

Operands operands_of(const Session& session, const SolverProblem& problem, int count) {
  const Options& options = session.options;
  return {session.device, make_operands(problem, options.distribution, options.seed), count};
}

/// The vendor's routines on operands of their own. It throws unless they are right and can be
/// timed.
struct Peer {
  Peer(const Session& session, const SolverProblem& by_columns)
      : operands(operands_of(session, by_columns, 1)),
        solver(session.device, by_columns, operands.copies[0]) {
    operands.run_once(launch);
    const std::string mistake =
        session.options.verifying ? check_residuals(by_columns, operands.host, true).mistake : "";
    if (!mistake.empty()) fail(mistake);
    runtime::seconds_per_launch(session.place, 1, launch, 1);
    Record copying;
    measure(session, 1, [this](int, Stream stream) { solver.restore(stream); }, nullptr, copying);
    copy_seconds = copying.seconds.value_or(0);
  }

  Operands operands;
  VendorSolver solver;
  runtime::TimedLaunch launch = [this](int, Stream stream) {
    solver.restore(stream);
    solver.run(stream);
  };
  double copy_seconds = 0;  ///< Of restoring the inputs, which is no part of the vendor's work.
};

class Runner {
 public:
  Runner(const Session& session, const SolverProblem& problem)
      : session_(session),
        problem_(problem),
        operands_(operands_of(session, problem, copies_for(session, problem.stored_bytes()))) {
    if (!is_timed(session) || !session.options.times_peer) return;
    SolverProblem by_columns = problem;
    by_columns.format.row_major = false;
    try {
      peer_ = std::make_unique<Peer>(session, by_columns);
    } catch (const Error& error) {
      note(text(session.options.family->peer, " is left out of ", problem.label(), ": ",
                error.what()));
    }
  }

  void run(const linalg::Tuning& tuning, Record& record) {
    const std::vector calls = operands_.calls(problem_, tuning);
    const runtime::TimedLaunch launch = in_turn(session_.device, linalg::Plan(calls[0]), calls);
    operands_.run_once(launch);
    if (session_.options.verifying) {
      const auto [ratio, mistake] = check_residuals(problem_, operands_.host);
      record.judge(mistake, "verified: the greatest residual ratio is " + significant(ratio, 3));
    }
    const auto& [a, b, out, line, info] = operands_.host;
    save_operands(session_.options, record,
                  {{"A", &a},
                   {"B", &b},
                   {"out", &out},
                   {problem_.solver == linalg::Solver::geqrf ? "tau" : "pivots", &line},
                   {"info", &info}});
    measure(session_, int(calls.size()), launch, peer_ ? peer_->launch : nullptr, record);
    if (!record.peer_seconds) return;
    const double alone = *record.peer_seconds - peer_->copy_seconds;
    record.peer_seconds = alone > 0 ? std::optional(alone) : std::nullopt;
  }

 private:
  const Session& session_;
  const SolverProblem& problem_;
  Operands operands_;
  std::unique_ptr<Peer> peer_;
};

}  // namespace

void run_solver(const Session& session, const Problem& flags, const Sink& sink) {
  run_fields<solver_fields, Runner>(session, flags, sink);
}

}  // namespace estoc::profiler
