// What became of one kernel on one problem. All reports are made from these.
#pragma once

#include <optional>
#include <set>

#include "profiler/options.hpp"

namespace estoc::profiler {

enum class Disposition { passed, incorrect, failed, not_verified, not_run, not_supported };

struct Record {
  int64_t problem_id = 0;
  std::string problem;  ///< In brief. Records that share it and the id compete.
  std::string provider = "Estoc";
  std::string operation;
  std::vector<std::string> arguments;  ///< In the order of the family's.
  std::string plan;
  std::string config;    ///< C++ that runs this kernel, where there is any.
  bool planned = false;  ///< A plain call would take this kernel.

  Disposition disposition = Disposition::not_run;
  std::string remark;  ///< What was compared, what is wrong, or why it did not run.
  bool compared_with_peer = false;

  double bytes = 0;
  double flops = 0;
  double peak = 1;  ///< The tensor cores' rate for these operands, over that for dense 16-bit ones.
  std::optional<double> seconds;       ///< Only on a GPU, and never for a wrong result.
  std::optional<double> peer_seconds;  ///< The vendor's library, timed in turns with it.

  /// With no `mistake` it has passed, and `compared` says how.
  void judge(const std::string& mistake, const std::string& compared) {
    disposition = mistake.empty() ? Disposition::passed : Disposition::incorrect;
    remark = mistake.empty() ? compared : mistake;
  }

  [[nodiscard]] bool is_wrong() const {
    return disposition == Disposition::incorrect || disposition == Disposition::failed;
  }
  [[nodiscard]] bool is_refused() const { return disposition == Disposition::not_supported; }
};

/// The most that a device can compute and move. Zero where it is not known.
struct Roofline {
  double flops_per_second = 0;  ///< For dense 16-bit operands.
  double bytes_per_second = 0;

  [[nodiscard]] bool is_known() const { return flops_per_second > 0 && bytes_per_second > 0; }

  /// The least time that the record's work could take, over the time that it took.
  [[nodiscard]] std::optional<double> share(const Record& record) const;
  [[nodiscard]] const char* limit(const Record& record) const;
};

struct Results {
  const Family* family = nullptr;
  std::string device;
  int architecture = 0;
  bool simulated = false;
  Roofline roofline;
  Pairs tags;
  std::vector<Record> records;
  std::set<std::string> given = {};  ///< The names of the arguments that any problem gives.
};

/// The records of one problem.
struct Contest {
  std::vector<const Record*> entries;  ///< The fastest first, then the untimed.
  /// The fastest right one. If none was timed, the planner's choice or else the first that can run.
  const Record* winner = nullptr;
  const Record* planned = nullptr;
  const Record* configured = nullptr;  ///< As `winner`, among those that have a config.
};

std::vector<Contest> contests(const Results& results);

/// "3 passed, 1 incorrect".
std::string tally(const Results& results);

/// As cutlass_profiler spells them in files, or with `pretty` on the console.
std::string disposition_of(const Record& record, bool pretty = false);
std::string status_of(const Record& record, bool pretty = false);

}  // namespace estoc::profiler
