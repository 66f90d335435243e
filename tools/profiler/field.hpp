// A problem with the kernels that take part in it, and what every family does with such fields.
#pragma once

#include <cstdio>

#include "profiler/family.hpp"

namespace estoc::profiler {

template <class Task, class Tuning>
struct Field {
  struct Entry {
    Record record;
    Tuning tuning;  ///< Any operation that it names is a manifest's, which lives for ever.
  };

  Task problem;
  /// The planner's choice first, if it is among them. If no kernel can run, one says why.
  std::vector<Entry> entries = {};
};

Record make_record(const Session& session, const auto& problem, const std::string& operation,
                   Columns columns) {
  Record record;
  record.problem = problem.label();
  record.operation = operation;
  record.bytes = problem.bytes();
  record.flops = problem.flops();
  for (const Argument& argument : session.options.family->arguments)
    record.arguments.push_back(columns[argument.name()]);
  return record;
}

inline Record refused(Record record, const Error& reason) {
  record.disposition = Disposition::not_supported;
  record.remark = reason.what();
  return record;
}

/// A wildcard stands only for the choices that can run: those to whose field `select` adds entries,
/// and does not throw. If there is none, the first says why, in the record that `blank` makes of
/// it.
template <class Field>
std::vector<Field> fields_among(const auto& choices, const auto& select, const auto& blank) {
  std::vector<Field> fields;
  std::vector<Field> failures;
  for (const auto& choice : choices) {
    try {
      Field field{choice};
      select(field);
      fields.push_back(std::move(field));
    } catch (const Error& error) {
      if (failures.empty()) failures.push_back({choice, {{refused(blank(choice), error), {}}}});
    }
  }
  return fields.empty() ? failures : fields;
}

/// Calls `action(problem, tuning)` for each kernel that can run.
template <auto fields_of>
void for_each_kernel(const Session& session, std::span<const Problem> problems,
                     const auto& action) {
  for (const Problem& flags : problems) {
    for (const auto& [problem, entries] : fields_of(session, flags)) {
      for (const auto& [record, tuning] : entries) {
        if (!record.is_refused()) action(problem, tuning);
      }
    }
  }
}

/// A family's `plan`.
template <auto fields_of>
std::vector<Record> plan_fields(const Session& session, const Problem& flags) {
  std::vector<Record> records;
  for (auto& field : fields_of(session, flags)) {
    for (auto& entry : field.entries) records.push_back(std::move(entry.record));
  }
  return records;
}

/// A family's `run`. A field's kernels share one `Runner`, which holds the operands.
template <auto fields_of, class Runner>
void run_fields(const Session& session, const Problem& flags, const Sink& sink) {
  for (auto& [problem, entries] : fields_of(session, flags)) {
    std::optional<Runner> runner;
    for (auto& [record, tuning] : entries) {
      try {
        if (!record.is_refused()) {
          if (session.options.announces_kernels) {
            std::printf("Profiling kernel: %s\n", record.operation.c_str());
            std::fflush(stdout);
          }
          if (!runner) runner.emplace(session, problem);
          record.disposition = Disposition::not_verified;
          runner->run(tuning, record);
        }
      } catch (const std::exception& error) {
        record.disposition = Disposition::failed;
        record.remark = error.what();
      }
      if (!sink(std::move(record))) return;
    }
  }
}

}  // namespace estoc::profiler
