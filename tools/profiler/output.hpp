// The files that a run was asked to write.
#pragma once

#include "profiler/record.hpp"

namespace estoc::profiler {

bool wants_outputs(const Options& options);

/// Throws if one cannot be written, or the CSV to append to has other columns. Only the family and
/// the tags of `results` matter.
void check_outputs(const Options& options, const Results& results);

/// Throws if configs are to be written, and a problem that can run has none. Takes its plan.
void check_configs(const Options& options, const std::vector<Record>& records);

/// Writes each file that it can, and returns whether that was all of them.
bool write_outputs(const Options& options, const Results& results);

/// The rows that the flags ask for.
std::string csv_rows(const Options& options, const Results& results);

}  // namespace estoc::profiler
