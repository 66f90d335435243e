// The solvers as the rest of the profiler sees them: their flags, and each problem's kernels.
#include "ops/linalg/planner.hpp"
#include "profiler/sieve.hpp"
#include "profiler/solvers/problem.hpp"
#include "profiler/text.hpp"
#include "runtime/dry_device.hpp"

namespace estoc::profiler {
namespace {

using enum linalg::Solver;

/// In the order of `solver_families`.
constexpr std::array solvers{cholesky, lu_factor, geqrf, solve_triangular, solve};
constexpr std::array types{DataType::f32, DataType::f64, DataType::c64, DataType::c128};

int64_t number_of(const Problem& problem, const std::string& name, int64_t otherwise) {
  return integer_or(problem, name, otherwise, 1, INT64_MAX);
}

SolverProblem untyped_problem(const Session& session, const Problem& problem) {
  SolverProblem made{.solver = solvers.at(session.options.family - solver_families().data()),
                     .batch_count = number_of(problem, "batch_count", 1),
                     .triangle = triangle_of(problem)};
  made.columns = number_of(problem, "n", number_of(problem, "m", made.columns));
  made.rows = number_of(problem, "m", made.columns);
  if (made.solver == solve) made.sides = number_of(problem, "nrhs", 1);
  if (made.solver == solve_triangular) {
    made.sides = made.triangle.left ? std::exchange(made.columns, made.rows)
                                    : std::exchange(made.rows, made.columns);
  }
  return made;
}

Record record_of(const Session& session, const SolverProblem& problem, const std::string& operation,
                 Columns columns) {
  const bool sized_by_b = problem.solver == solve_triangular;
  columns.merge(
      Columns{{"m", text(sized_by_b && !problem.triangle.left ? problem.sides : problem.rows)},
              {"n", text(sized_by_b && problem.triangle.left ? problem.sides : problem.columns)},
              {"nrhs", text(problem.sides)},
              {"batch_count", text(problem.batch_count)},
              {"A", to_string(problem.format)}});
  columns.merge(problem.triangle.columns());
  Record record = make_record(session, problem, operation, std::move(columns));
  record.peak = wide_peak(real_type(problem.format.type));
  return record;
}

/// Adds the candidates that the flags allow, the planner's choice first.
void select(const Session& session, const Problem& flags, SolverField& field) {
  const Options& options = session.options;
  const SolverProblem& problem = field.problem;
  const linalg::Tuning user{.max_shared_bytes = int(std::min<int64_t>(
                                number_of(flags, "max_shared_bytes", 0), INT32_MAX)),
                            .max_sms = options.max_sms,
                            .architecture = options.architecture};
  require_room(options, problem.stored_bytes());
  Explanation all = linalg::explain(problem.call(user, problem.shapes()), options.target);
  all.runners_up.insert(all.runners_up.begin(),
                        all.chosen.value_or(Candidate{
                            .operation = "blocks", .description = all.description, .config = ""}));
  Sieve sieve(options, flags);
  for (const Candidate& candidate : all.runners_up) {
    if (!is_named(options, flags, candidate.operation, field.entries.empty())) continue;
    const bool planned = &candidate == all.runners_up.data();
    linalg::Tuning tuning = user;
    Columns columns{
        {"max_shared_bytes", user.max_shared_bytes > 0 ? flags.at("max_shared_bytes") : ""}};
    if (const Operation* operation = linalg::manifest().find(candidate.operation)) {
      const std::array tile = operation->describe().tile;
      columns.merge(Columns{{"cta_m", text(tile[0])}, {"cta_n", text(tile[1])}});
      if (!planned) tuning.operation = operation->name();
    }
    Record record = record_of(session, problem, candidate.operation, std::move(columns));
    record.plan = candidate.description;
    record.planned = planned;
    if (sieve.passes(record)) field.entries.push_back({std::move(record), tuning});
  }
  if (field.entries.empty()) fail(sieve.complaint());
}

std::string compile(const Session& session, std::span<const Problem> problems) {
  return compile_planned(session, [&](runtime::Device& dry) {
    for_each_kernel<solver_fields>(session, problems, [&](const auto& problem, const auto& tuning) {
      SolverViews views = problem.shapes();
      for (ArrayView* view : views.all()) view->data = runtime::DryDevice::stand_in();
      ops::plan_solver(dry, ops::SolverArrays(problem.call(tuning, views)));
    });
  });
}

using enum Argument::Kind;
using enum Argument::Role;

Family family_of(std::string name, std::string description, std::string peer,
                 std::vector<Argument> arguments) {
  arguments.insert(
      arguments.end(),
      {{"batch_count batch", integer, problem, "The number of matrices; 1"},
       {"A", tensor, problem,
        "TYPE:LAYOUT of every matrix: f32, f64, cf32 or cf64. * sweeps either; f32:column"},
       {"max_shared_bytes", integer, setting, "Cut into blocks what needs more shared memory"},
       {"cta_m threadblock-shape::m", integer, filter,
        "Only kernels whose panel has this many rows"},
       {"cta_n threadblock-shape::n", integer, filter,
        "Only kernels whose panel has this many columns"}});
  return {.name = std::move(name),
          .description = std::move(description),
          .manifest = linalg::manifest(),
          .peer = std::move(peer),
          .arguments = std::move(arguments),
          .plan = plan_fields<solver_fields>,
          .compile = compile,
          .run = run_solver};
}

}  // namespace

std::vector<SolverField> solver_fields(const Session& session, const Problem& flags) {
  const SolverProblem untyped = untyped_problem(session, flags);
  const std::string given = flags.contains("A") ? flags.at("A") : "";
  std::vector<SolverProblem> choices;
  try {
    for (const Format format : formats_of(parse_format("A", given), untyped.format, types))
      choices.emplace_back(untyped).format = format;
  } catch (const Error& error) {
    return {{untyped, {{refused(record_of(session, untyped, "", {{"A", given}}), error), {}}}}};
  }
  return fields_among<SolverField>(
      choices, [&](SolverField& field) { select(session, flags, field); },
      [&](const SolverProblem& choice) { return record_of(session, choice, "", {}); });
}

std::span<const Family> solver_families() {
  static const auto all = [] {
    const Argument order{"n problem-size::n", integer, size, "Rows and columns of A; 1024"};
    const Argument rows{"m problem-size::m", integer, problem, "Rows of A; n"};
    const Argument columns{"n problem-size::n", integer, size, "Columns of A; m, or 1024"};
    return std::array{
        family_of("cholesky", "A = L * L^H", "cuSOLVER", {order, fill_argument()}),
        family_of("lu", "A = P * L * U, with partial pivoting", "cuSOLVER", {rows, columns}),
        family_of("geqrf", "A = Q * R, with Q as reflectors", "cuSOLVER", {rows, columns}),
        family_of("trsm", "A * X = B or X * A = B, for a triangular A", "cuBLAS",
                  {{rows.names, integer, problem, "Rows of B; n"},
                   {columns.names, integer, size, "Columns of B; m, or 1024"},
                   side_argument(),
                   fill_argument(),
                   diagonal_argument()}),
        family_of("solve", "A * X = B, by LU", "cuSOLVER",
                  {order, {"nrhs", integer, problem, "Columns of B; 1"}})};
  }();
  static_assert(std::tuple_size_v<decltype(all)> == solvers.size());
  return all;
}

}  // namespace estoc::profiler
