// The values with which operands are filled.
#pragma once

#include <string_view>

namespace estoc::profiler {

struct Distribution {
  enum class Kind { uniform, gaussian, sequential, identity };

  Kind kind = Kind::uniform;
  double first = -4;  ///< The least value, the mean or the start.
  double second = 4;  ///< The greatest value, the deviation or the step.
  int scale = 0;      ///< Values are rounded to this many binary places, unless it is negative.
};

inline constexpr Distribution standard_normal{Distribution::Kind::gaussian, 0, 1, -1};

/// Reads the value of `--dist`, such as `uniform,min:0,max:3,scale:-1`.
Distribution parse_distribution(std::string_view text);

}  // namespace estoc::profiler
