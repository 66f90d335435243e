// The sizes of a grouped GEMM's groups, in the three ways that cutlass_profiler takes them.
#pragma once

#include "profiler/sweep.hpp"

namespace estoc::profiler {

struct GroupSize {
  int64_t m;
  int64_t n;
  int64_t k;
};

using GroupSizes = std::vector<GroupSize>;

/// "[8x16x32][4x16x32]".
std::string to_string(const GroupSizes& groups);

/// These check a value of `--problem-sizes` and the file that `--problem-sizes-file` names. Both
/// give the groups as `to_string` does.
std::string read_sizes(const std::string& subject, const std::string& item);
std::string read_sizes_file(const std::string& subject, const std::string& path);

/// At least one. Throws if the problem gives them in several ways.
GroupSizes groups_of(const Problem& problem);

}  // namespace estoc::profiler
