// Ranks records, and words their outcomes.
#include "profiler/record.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "profiler/text.hpp"

namespace estoc::profiler {

std::optional<double> Roofline::share(const Record& record) const {
  if (!is_known() || !record.seconds) return {};
  return std::max(record.flops / record.peak / flops_per_second, record.bytes / bytes_per_second) /
         *record.seconds;
}

const char* Roofline::limit(const Record& record) const {
  return record.flops / record.peak / flops_per_second > record.bytes / bytes_per_second ? "math"
                                                                                         : "memory";
}

std::vector<Contest> contests(const Results& results) {
  std::map<std::pair<int64_t, std::string>, Contest> by_problem;
  for (const Record& record : results.records) {
    by_problem[{record.problem_id, record.problem}].entries.push_back(&record);
  }
  std::vector<Contest> all;
  for (auto& [key, contest] : by_problem) {
    std::ranges::stable_sort(contest.entries, {}, [](const Record* record) {
      return std::tuple(record->is_wrong() || record->is_refused(),
                        record->seconds.value_or(INFINITY), !record->planned);
    });
    for (const Record* record : contest.entries) {
      if (record->planned) contest.planned = record;
      if (record->is_wrong() || record->is_refused()) continue;
      if (contest.winner == nullptr) contest.winner = record;
      if (contest.configured == nullptr && !record->config.empty()) contest.configured = record;
    }
    all.push_back(std::move(contest));
  }
  return all;
}

std::string tally(const Results& results) {
  std::map<Disposition, std::pair<int64_t, const Record*>> counts;
  for (const Record& record : results.records) {
    ++counts[record.disposition].first;
    counts[record.disposition].second = &record;
  }
  std::string line;
  for (const auto& [disposition, count] : counts) {
    line += text(line.empty() ? "" : ", ", count.first, " ",
                 lower(disposition_of(*count.second, true)));
  }
  return line;
}

std::string disposition_of(const Record& record, bool pretty) {
  constexpr std::array names{"Passed",       "Incorrect", "Failed",
                             "Not verified", "Not run",   "Not supported"};
  const std::string name = names[static_cast<int>(record.disposition)];
  return pretty ? name : replace_all(lower(name), " ", "_");
}

std::string status_of(const Record& record, bool pretty) {
  if (record.is_refused()) return pretty ? "Error: not supported" : "not_supported";
  if (record.disposition == Disposition::failed) return pretty ? "Error: internal" : "internal";
  return pretty ? "Success" : "success";
}

}  // namespace estoc::profiler
