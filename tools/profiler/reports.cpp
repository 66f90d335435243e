// The reports in plain text: the console's blocks and summary, CSV, JUnit and C++.
#include "profiler/reports.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "profiler/family.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

constexpr double gibibyte = 1 << 30;

std::string labelled(const std::string& label, const std::string& value) {
  return std::string(16 - label.size(), ' ') + label + ": " + printable(value) + "\n";
}

std::string flops_per_byte(const Record& record) {
  return fixed(record.bytes > 0 ? std::floor(record.flops / record.bytes) : 0, 0);
}

std::string argument_lines(const Results& results, const Record& record) {
  std::string lines = "       Arguments:";
  std::size_t line_start = 0;
  for (std::size_t at = 0; at < record.arguments.size(); ++at) {
    if (record.arguments[at].empty()) continue;
    if (lines.size() - line_start > 96) {
      line_start = lines.size() + 4;
      lines += "  \\\n                 ";
    }
    lines += " --" + results.family->arguments[at].name() + "=" + record.arguments[at];
  }
  return lines + "\n";
}

std::string speed_lines(const Results& results, const Record& record, double seconds) {
  std::string lines =
      labelled("Runtime", significant(seconds * 1e3) + "  ms") +
      labelled("Memory", significant(record.bytes / gibibyte / seconds) + " GiB/s") + "\n" +
      labelled("Math", significant(record.flops / seconds / 1e9) + " GFLOP/s");
  if (const auto share = results.roofline.share(record)) {
    lines += labelled("Roofline", text(fixed(100 * *share, 1), "% of the limit that ",
                                       results.roofline.limit(record), " sets"));
  }
  if (record.peer_seconds) {
    lines += labelled("Speed-up",
                      text(fixed(*record.peer_seconds / seconds, 3), " over ", results.family->peer,
                           ", which took ", significant(*record.peer_seconds * 1e3), " ms"));
  }
  return lines;
}

/// A spreadsheet runs a cell that starts like a formula, unless an apostrophe comes first.
std::string csv_cell(std::string_view value) {
  std::string cell = printable(value);
  const std::string_view start = trim(cell).substr(0, 1);
  if (start.find_first_of("=+-@") == 0 && !to_real(cell)) cell.insert(0, "'");
  if (cell.find_first_of(",;\"") == std::string::npos) return cell;
  return '"' + replace_all(cell, "\"", "\"\"") + '"';
}

bool is_column(const Results& results, const Argument& argument) {
  return !argument.is_extra || results.given.contains(argument.name());
}

std::vector<std::string> column_values(const Results& results, const Record& record) {
  std::vector<std::string> values;
  for (std::size_t at = 0; at < record.arguments.size(); ++at) {
    if (is_column(results, results.family->arguments[at])) values.push_back(record.arguments[at]);
  }
  return values;
}

std::string csv_row(const Results& results, const Record& record) {
  std::string row;
  for (const auto& [name, value] : results.tags) row += csv_cell(value) + ",";
  row += text(record.problem_id, ",", record.provider, ",", results.family->name, ",",
              csv_cell(record.operation), ",", disposition_of(record), ",", status_of(record));
  for (const std::string& value : column_values(results, record)) row += "," + csv_cell(value);
  row +=
      text(",", fixed(record.bytes, 0), ",", fixed(record.flops, 0), ",", flops_per_byte(record));
  if (!record.seconds) return row + ",0,,\n";
  return text(row, ",", significant(*record.seconds * 1e3), ",",
              significant(record.bytes / gibibyte / *record.seconds), ",",
              significant(record.flops / *record.seconds / 1e9), "\n");
}

Record peer_of(const Results& results, Record record) {
  record.provider = record.operation = results.family->peer;
  record.seconds = record.peer_seconds;
  record.disposition = Disposition::not_verified;
  for (std::size_t at = 0; at < record.arguments.size(); ++at) {
    if (results.family->arguments[at].role > Argument::Role::problem) record.arguments[at] = "";
  }
  return record;
}

using Table = std::vector<std::vector<std::string>>;

/// Columns that are empty below their heading are left out.
std::string aligned(const Table& table) {
  std::vector<std::string> lines(table.size());
  for (std::size_t column = 0; column < table[0].size(); ++column) {
    std::size_t width = 0;
    for (const auto& row : std::span(table).subspan(1)) width = std::max(width, row[column].size());
    if (width == 0) continue;
    width = std::max(width, table[0][column].size());
    for (std::size_t row = 0; row < table.size(); ++row) {
      const std::string& cell = table[row][column];
      const std::string padding(width - cell.size(), ' ');
      lines[row] += (column < 2 ? cell + padding : padding + cell) + "  ";
    }
  }
  std::string joined;
  for (const std::string& line : lines) joined += text(trim(line), "\n");
  return joined;
}

std::vector<std::string> summary_row(const Results& results, const Contest& contest) {
  const Record* best = contest.winner;
  std::vector<std::string> row{contest.entries[0]->problem,
                               best != nullptr ? printable(best->operation) : "none"};
  if (best != nullptr && best->seconds) {
    const double seconds = *best->seconds;
    const auto share = results.roofline.share(*best);
    const Record* planned = contest.entries.size() > 1 ? contest.planned : nullptr;
    row.insert(row.end(),
               {fixed(seconds * 1e6, 2), fixed(best->flops / seconds / 1e12, 1),
                share ? fixed(100 * *share, 0) + "%" : "",
                best->peer_seconds ? fixed(*best->peer_seconds / seconds, 3) : "",
                planned != nullptr && planned->seconds ? fixed(*planned->seconds * 1e6, 2) : ""});
  }
  row.resize(7);
  return row;
}

}  // namespace

std::string console_block(const Results& results, const Record& record) {
  std::string block =
      text("\n=============================\n  Problem ID: ", record.problem_id, "\n");
  std::string tags;
  for (const auto& [name, value] : results.tags)
    tags += text(tags.empty() ? "" : ",", name, ":", value);
  if (!tags.empty()) block += "        Tags: " + tags + "\n";

  const bool checked = record.disposition <= Disposition::incorrect;
  const std::string outcome = disposition_of(record, true);
  block += "\n" + labelled("Provider", record.provider) +
           labelled("OperationKind", results.family->name) +
           labelled("Operation", record.operation);
  if (!record.plan.empty()) {
    block += labelled("Plan", record.plan + (record.planned ? " (the planner's choice)" : ""));
  }
  block += "\n" + labelled("Status", status_of(record, true)) +
           labelled("Verification", checked ? "ON" : "OFF") + labelled("Disposition", outcome) +
           "\n";
  if (checked) {
    block += labelled("reference_host", outcome) +
             labelled(results.family->peer, record.compared_with_peer ? outcome : "Not run");
  }
  if (!record.remark.empty()) block += labelled("Remark", record.remark);
  block += text("\n", argument_lines(results, record), "\n",
                labelled("Bytes", fixed(record.bytes, 0) + "  bytes"),
                labelled("FLOPs", fixed(record.flops, 0) + "  flops"),
                "           FLOPs/Byte: ", flops_per_byte(record), "\n\n");
  return record.seconds ? block + speed_lines(results, record, *record.seconds) : block;
}

std::string summary(const Results& results) {
  Table table{{"Problem", "Kernel", "Time/us", "TFLOP/s", "Roofline", "vs " + results.family->peer,
               "Planner/us"}};
  for (const Contest& contest : contests(results)) table.push_back(summary_row(results, contest));
  return text(aligned(table), "\n", results.device, ": ", tally(results), ".",
              results.simulated ? " The simulator has no GPU speed, so nothing was timed." : "",
              "\n");
}

std::string csv_header(const Results& results) {
  std::string header;
  for (const auto& [name, value] : results.tags) header += csv_cell(name) + ",";
  header += "Problem,Provider,OperationKind,Operation,Disposition,Status";
  for (const Argument& argument : results.family->arguments) {
    if (is_column(results, argument)) header += "," + argument.name();
  }
  return header + ",Bytes,Flops,Flops/Byte,Runtime,GB/s,GFLOPs\n";
}

std::string csv_rows(const Results& results, bool peer_rows) {
  std::set<const Record*> winners;
  for (const Contest& contest : contests(results)) winners.insert(contest.winner);
  std::string rows;
  for (const Record& record : results.records) {
    rows += csv_row(results, record);
    if (peer_rows && record.peer_seconds && winners.contains(&record)) {
      rows += csv_row(results, peer_of(results, record));
    }
  }
  return rows;
}

std::string junit_report(const Results& results) {
  std::string cases;
  int64_t failures = 0;
  int64_t skips = 0;
  for (const Record& record : results.records) {
    std::string name;
    for (const auto& [column, value] : results.tags) name += value + "_";
    name += results.family->name + "_" + record.operation;
    for (const std::string& value : column_values(results, record)) name += "_" + value;
    const bool skipped = record.disposition >= Disposition::not_run;
    const std::string message =
        text(" message=\"", disposition_of(record), "\">", escape_markup(record.remark));
    cases += text("  <testcase name=\"", escape_markup(printable(name)), "\" status=\"",
                  skipped ? "notrun" : "run", "\">\n",
                  record.is_wrong() ? "    <failure" + message + "</failure>\n" : "",
                  skipped ? "    <skipped" + message + "</skipped>\n" : "", "    <system-out>",
                  escape_markup(console_block(results, record)), "</system-out>\n  </testcase>\n");
    failures += record.is_wrong() ? 1 : 0;
    skips += skipped ? 1 : 0;
  }
  return text(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuite name=\"estoc-profiler\" tests=\"",
      results.records.size(), "\" failures=\"", failures, "\" skipped=\"", skips, "\">\n", cases,
      "</testsuite>\n");
}

std::string config_report(const Results& results) {
  std::string spaces;
  int number = 0;
  for (const Contest& contest : contests(results)) {
    const Record* best = contest.configured;
    ++number;
    if (best == nullptr) continue;
    const char* rank = best == contest.winner ? ", the fastest" : ", the fastest for launch_gemm";
    // The words after the name keep a final backslash in it from joining the next line.
    spaces += text("\n// ", best->problem, ": ", printable(best->operation),
                   best->seconds ? rank : ", not timed", ".\nnamespace problem_", number, " {\n",
                   best->config, "}  // namespace problem_", number, "\n");
  }
  return spaces.empty() ? "" : results.family->config_preamble(results.architecture) + spaces;
}

}  // namespace estoc::profiler
