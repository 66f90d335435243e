// A table of problems, as people and spreadsheets write it.
#pragma once

#include "profiler/sweep.hpp"

namespace estoc::profiler {

struct ProblemTable {
  std::string name;  ///< For messages.
  std::string text;
  bool starts_with_kernels = false;  ///< Whatever its heading, the first column names kernels.
};

/// One sweep for each row. `given` fills in what a row leaves out. Errors name the line.
std::vector<Lists> read_problems(const ProblemTable& table, std::span<const Argument> arguments,
                                 const Lists& given);

}  // namespace estoc::profiler
