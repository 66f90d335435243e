// The forms in which results are shown. Each keeps the user's text as text.
#pragma once

#include "profiler/record.hpp"

namespace estoc::profiler {

/// One record, as cutlass_profiler prints it.
std::string console_block(const Results& results, const Record& record);

/// Each problem's best kernel, and the count of each outcome.
std::string summary(const Results& results);

std::string csv_header(const Results& results);

/// With `peer_rows`, the vendor's library has a row after each problem's best kernel.
std::string csv_rows(const Results& results, bool peer_rows);

std::string junit_report(const Results& results);
std::string json_report(const Results& results);
std::string html_report(const Results& results);

/// A file for nvcc, with a namespace for each problem's best config. Empty if there is none.
std::string config_report(const Results& results);

}  // namespace estoc::profiler
