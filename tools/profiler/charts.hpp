// Bar and scatter charts in SVG. The page's style sheet colours them.
#pragma once

#include <functional>
#include <span>
#include <string>

namespace estoc::profiler {

struct Bar {
  std::string label;
  double own;
  double peer;  ///< Zero for no bar.
};

/// `peer` names the second series, or is empty.
std::string bar_chart(std::span<const Bar> bars, const std::string& peer);

struct Dot {
  double x;
  double y;
  std::string hint;
  bool of_peer = false;
};

struct Captions {
  std::string x;
  std::string y;
  std::string peer;
};

/// Both axes are logarithmic. `limit` is drawn as a line, and may not fall as x grows. The x axis
/// takes in `shown_x`, as well as the dots.
std::string scatter_chart(std::span<const Dot> dots, const Captions& captions,
                          const std::function<double(double)>& limit, double shown_x);

}  // namespace estoc::profiler
