// The arguments that describe a problem, and the sweep over all combinations of their values.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "profiler/format.hpp"

namespace estoc::profiler {

inline constexpr int64_t most_problems = 100000;

struct Argument {
  enum class Kind { integer, real, scalar, tensor, type, word, custom };
  enum class Role {
    size,     ///< A problem file must give it.
    problem,  ///< Describes the problem.
    setting,  ///< Tells a kernel how to run.
    filter,   ///< Only kernels with this value run.
    ignored,  ///< Means nothing here; `help` says why.
  };

  std::string names;  ///< The name, then its aliases, between spaces.
  Kind kind;
  Role role;
  std::string help;
  std::string choices = {};  ///< For a word, between spaces.
  int64_t least = 1;         ///< For an integer.
  /// For a custom kind: checks one item of a list, and gives its value.
  std::string (*read)(const std::string& subject, const std::string& item) = nullptr;
  bool is_extra = false;  ///< cutlass_profiler lacks it, so it is a column only if it is given.

  [[nodiscard]] std::string name() const { return names.substr(0, names.find(' ')); }
};

/// The argument that has this name or alias, or null. Letter case, `-`, `_` and ` ` are all alike.
const Argument* find_argument(std::span<const Argument> arguments, std::string_view name);

/// The given arguments by name, each with a list of values and ranges such as `8,64:192:64`.
using Lists = std::map<std::string, std::string>;

/// The given arguments by name, each with one checked value. A tensor may hold `*`.
using Problem = std::map<std::string, std::string>;

/// Values by the names of arguments.
using Columns = std::map<std::string, std::string>;

inline bool says(const Problem& problem, const std::string& name, std::string_view value) {
  return problem.contains(name) && problem.at(name) == value;
}

/// The whole number of that name, or `otherwise`. Throws if it is outside the range.
int64_t integer_or(const Problem& problem, const std::string& name, int64_t otherwise,
                   int64_t least = 1, int64_t most = INT32_MAX);

/// In a `Problem`: the exact name of the one kernel to run.
inline const std::string kernel_key = "kernel";

/// Throws, naming `subject`, unless `list` suits the argument.
void check_list(const Argument& argument, std::string_view subject, std::string_view list);

/// Every combination within each of `sweeps`; the first argument changes fastest. More than
/// `most_problems` are refused before any is listed.
std::vector<Problem> expand(std::span<const Argument> arguments, std::span<const Lists> sweeps,
                            uint64_t seed);

}  // namespace estoc::profiler
