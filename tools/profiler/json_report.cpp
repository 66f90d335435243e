// The results as JSON.
#include <nlohmann/json.hpp>

#include "profiler/family.hpp"
#include "profiler/reports.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

using Json = nlohmann::ordered_json;

Json or_null(std::optional<double> number) { return number ? Json(*number) : Json(); }

Json typed(const std::string& value) {
  if (const auto whole = to_integer(value)) return *whole;
  if (const auto real = to_real(value)) return *real;
  return value;
}

Json entry(const Results& results, const Record& record, bool best) {
  Json entry;
  entry["problem"] = record.problem_id;
  entry["provider"] = record.provider;
  entry["operation"] = record.operation;
  entry["plan"] = record.plan;
  entry["planned"] = record.planned;
  entry["best"] = best;
  entry["disposition"] = disposition_of(record);
  entry["remark"] = record.remark;
  for (std::size_t at = 0; at < record.arguments.size(); ++at) {
    if (record.arguments[at].empty()) continue;
    entry["arguments"][results.family->arguments[at].name()] = typed(record.arguments[at]);
  }
  entry["bytes"] = typed(fixed(record.bytes, 0));
  entry["flops"] = typed(fixed(record.flops, 0));
  entry["seconds"] = or_null(record.seconds);
  entry["peer_seconds"] = or_null(record.peer_seconds);
  entry["roofline_share"] = or_null(results.roofline.share(record));
  if (best && !record.config.empty()) entry["config"] = record.config;
  return entry;
}

}  // namespace

std::string json_report(const Results& results) {
  Json report;
  report["format"] = 1;
  report["operation_kind"] = results.family->name;
  report["peer"] = results.family->peer;
  report["device"] = results.device;
  report["simulated"] = results.simulated;
  if (results.roofline.is_known()) {
    report["roofline"]["flops_per_second"] = results.roofline.flops_per_second;
    report["roofline"]["bytes_per_second"] = results.roofline.bytes_per_second;
  }
  report["tags"] = Json::object();
  for (const auto& [name, value] : results.tags) report["tags"][name] = value;

  std::vector<bool> best(results.records.size());
  for (const Contest& contest : contests(results)) {
    const Record* winner = contest.winner;
    if (winner != nullptr && winner->seconds) best[winner - results.records.data()] = true;
  }
  Json& entries = report["results"] = Json::array();
  for (std::size_t at = 0; at < best.size(); ++at) {
    entries.push_back(entry(results, results.records[at], best[at]));
  }
  return report.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace estoc::profiler
