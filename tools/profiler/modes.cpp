// Takes the problems through planning, compiling, running and reporting.
#include "profiler/modes.hpp"

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <set>

#include "profiler/output.hpp"
#include "profiler/progress.hpp"
#include "profiler/reports.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

/// The simulator takes about ten seconds for this much.
constexpr double many_simulated_flops = 2e10;
constexpr int64_t many_simulated_runs = 20;

constexpr std::size_t compiled_together = 256;

volatile std::sig_atomic_t stop_asked = 0;

/// The first Ctrl-C ends the run after the present kernel, and the second at once.
void catch_interrupt() {
  std::signal(SIGINT, [](int) {
    stop_asked = 1;
    std::signal(SIGINT, SIG_DFL);
  });
}

void print(const Options& options, const std::string& lines) {
  if (!options.verbose) return;
  std::fputs(lines.c_str(), stdout);
  std::fflush(stdout);
}

bool has_results(const Options& options) {
  return options.mode != Mode::tune && options.mode != Mode::precompile;
}

struct Survey {
  std::vector<Problem> runnable;
  int64_t runs = 0;
  double flops = 0;
};

/// Says which problems and patterns have no kernel, before anything runs.
Survey survey(const Session& session, std::span<const Problem> problems) {
  constexpr std::size_t most_notes = 10;
  const Options& options = session.options;
  Survey found;
  std::set<std::string> kernels;
  std::set<std::string> reasons;
  const Progress progress(std::ssize(problems));
  for (const Problem& problem : problems) {
    progress.show(&problem - problems.data(), "planning");
    const int64_t runs_before = found.runs;
    const std::vector<Record> records = options.family->plan(session, problem);
    if (has_results(options)) check_configs(options, records);
    for (const Record& record : records) {
      if (record.is_refused()) continue;
      ++found.runs;
      found.flops += record.flops;
      kernels.insert(record.operation);
    }
    if (found.runs > runs_before) {
      found.runnable.push_back(problem);
    } else if (reasons.size() < most_notes && reasons.insert(records[0].remark).second) {
      note(text("problem ", &problem - problems.data() + 1, " (", records[0].problem,
                ") cannot run: ", records[0].remark));
    }
  }
  const std::size_t idle = problems.size() - found.runnable.size();
  if (idle > 0 && problems.size() > 1)
    note(text(idle, " of ", problems.size(), " problems cannot run"));
  for (const std::string& pattern : options.kernels) {
    const auto matches_it = [&](const std::string& name) { return matches(pattern, name); };
    if (found.runs > 0 && std::ranges::none_of(kernels, matches_it)) {
      note(text("no kernel that can run matches '", pattern, "'"));
    }
  }
  return found;
}

ExitStatus tune(const Session& session, std::span<const Problem> problems) {
  catch_interrupt();
  const Progress progress(std::ssize(problems));
  ExitStatus status = all_right;
  for (const Problem& problem : problems) {
    if (stop_asked != 0) return interrupted;
    progress.show(&problem - problems.data(), "tuning");
    const Tuned tuned = session.options.family->tune(session, problem);
    progress.hide();
    print(session.options, tuned.lines);
    for (const std::string& failure : tuned.failures) note(failure);
    if (!tuned.failures.empty()) status = wrong_result;
  }
  return status;
}

void compile_ahead(const Session& session, std::span<const Problem> problems) {
  try {
    session.options.family->compile(session, problems);
  } catch (const Error& error) {
    note(text("kernels will be compiled one at a time: ", error.what()));
  }
}

void collect(const Session& session, std::span<const Problem> problems, const Survey& work,
             Results& results) {
  const Options& options = session.options;
  const bool runs = options.runs_kernels();
  if (runs && results.simulated &&
      (work.flops > many_simulated_flops || work.runs > many_simulated_runs)) {
    note(text("the simulator has ", work.runs, " runs and ", significant(work.flops / 1e9, 3),
              " Gflop to do, which may take long; Ctrl-C keeps the results so far"));
  }
  catch_interrupt();
  const Progress progress(work.runs);
  int64_t done = 0;
  for (std::size_t at = 0; at < problems.size() && stop_asked == 0; ++at) {
    const auto keep = [&](Record record) {
      record.problem_id = static_cast<int64_t>(at) + 1;
      done += record.is_refused() ? 0 : 1;
      progress.hide();
      if (!record.is_refused() || options.reports_not_run) {
        print(options, options.mode == Mode::enumerate && !record.is_refused()
                           ? text(results.family->name, " ", record.problem, " ",
                                  printable(record.operation), "\n")
                           : console_block(results, record));
      }
      if (record.is_wrong())
        note(text(record.operation, " on ", record.problem, ": ", record.remark));
      progress.show(done, record.problem);
      results.records.push_back(std::move(record));
      return stop_asked == 0;
    };
    if (runs && at % compiled_together == 0) {
      progress.show(done, "compiling");
      compile_ahead(session,
                    problems.subspan(at, std::min(compiled_together, problems.size() - at)));
    }
    progress.show(done, "");
    if (runs) {
      options.family->run(session, problems[at], keep);
    } else {
      for (Record& record : options.family->plan(session, problems[at])) keep(std::move(record));
    }
  }
}

void sort(Order order, std::vector<Record>& records) {
  if (order == Order::as_run) return;
  std::ranges::stable_sort(records, {}, [&](const Record& record) {
    return order == Order::flops_per_byte ? record.flops / record.bytes
                                          : -record.flops / record.seconds.value_or(INFINITY);
  });
}

/// The CSV comes last, because scripts take all that follows its title.
void print_ending(const Options& options, const Results& results) {
  if (!options.verbose || options.mode == Mode::enumerate) return;
  const std::string rule = "\n=============================\n\n";
  print(options, rule + summary(results));
  const bool timed = std::ranges::any_of(results.records,
                                         [](const Record& one) { return one.seconds.has_value(); });
  const bool compared = results.records.size() > 1 && contests(results).size() == 1;
  if (timed && compared && options.config_path.empty())
    print(options, "\n" + config_report(results));
  if (options.csv_path.empty() && options.prints_csv) {
    print(options, text(rule, "CSV Results:\n\n", csv_header(results), csv_rows(options, results)));
  }
}

}  // namespace

ExitStatus run_mode(const Session& session, std::span<const Problem> problems) {
  const Options& options = session.options;
  const runtime::DeviceInfo& device = session.device.info();
  Results results{options.family, device.name, session.architecture(), device.simulated, {},
                  options.tags,   {}};
  for (const Problem& problem : problems) {
    for (const auto& [name, value] : problem) results.given.insert(name);
  }
  if (!device.simulated) results.roofline = roofline_of(device);
  if (has_results(options)) check_outputs(options, results);
  if (!has_results(options) && wants_outputs(options))
    note("tuning and precompiling write no report");

  const Survey work = survey(session, problems);
  const bool some_idle = work.runnable.size() < problems.size();
  if (work.runs == 0 || (some_idle && options.error_on_no_match)) return cannot_run;

  if (options.mode == Mode::tune) return tune(session, work.runnable);
  if (options.mode == Mode::precompile) {
    print(options, options.family->compile(session, work.runnable));
    return some_idle ? cannot_run : all_right;
  }

  collect(session, problems, work, results);
  sort(options.order, results.records);
  if (stop_asked != 0) note("interrupted; the reports hold the results so far");
  // The files come first, as a closed pipe on standard output would end the program.
  const bool written = write_outputs(options, results);
  print_ending(options, results);
  if (std::ranges::any_of(results.records, &Record::is_wrong)) return wrong_result;
  return stop_asked != 0 ? interrupted : written ? all_right : cannot_run;
}

}  // namespace estoc::profiler
