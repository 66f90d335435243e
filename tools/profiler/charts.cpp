// Lays out the charts' axes, bars and dots.
#include "profiler/charts.hpp"

#include <algorithm>
#include <cmath>

#include "profiler/text.hpp"

namespace estoc::profiler {
namespace {

constexpr double width = 1040;
constexpr double top = 30;

std::string attribute(std::string_view name, double value) {
  return text(" ", name, "=\"", fixed(value, 1), "\"");
}

std::string label(double x, double y, std::string_view anchor, std::string_view words) {
  return text("<text", attribute("x", x), attribute("y", y + 4), " text-anchor=\"", anchor, "\">",
              escape_markup(words), "</text>");
}

std::string box(bool of_peer, double x, double y, double length, double height) {
  return text("<rect class=\"", of_peer ? "peer" : "own", "\" rx=\"2\"", attribute("x", x),
              attribute("y", y), attribute("width", length), attribute("height", height), "/>");
}

std::string grid_line(double x1, double y1, double x2, double y2) {
  return text("<line class=\"grid\"", attribute("x1", x1), attribute("y1", y1), attribute("x2", x2),
              attribute("y2", y2), "/>");
}

std::string picture(double height, const std::string& peer, const std::string& shapes) {
  const std::string legend =
      box(false, width - 200, 4, 12, 12) + label(width - 182, 10, "start", "Estoc") +
      box(true, width - 110, 4, 12, 12) + label(width - 92, 10, "start", peer);
  return text("<div class=\"wide\"><svg role=\"img\" viewBox=\"0 0 ", fixed(width, 0), " ",
              fixed(height, 0), "\">", peer.empty() ? "" : legend, shapes, "</svg></div>\n");
}

/// Maps the logarithms of a range, with a margin, to a stretch of the picture.
class Axis {
 public:
  Axis(double least, double most, double from, double to) : from_(from), to_(to) {
    const double margin = std::max(0.05 * std::log10(most / least), 0.03);
    low_ = std::log10(least) - margin;
    high_ = std::log10(most) + margin;
  }

  double operator()(double value) const {
    return from_ + (to_ - from_) * (std::log10(value) - low_) / (high_ - low_);
  }

  /// The value that lies this share of the way along.
  [[nodiscard]] double at(double share) const {
    return std::pow(10, low_ + share * (high_ - low_));
  }

  /// Round values, the finer the shorter the range is.
  [[nodiscard]] std::vector<double> ticks() const {
    std::vector<double> steps{1, 1.1, 1.2, 1.35, 1.5, 1.75, 2, 2.5, 3, 3.5, 4, 4.5, 5, 6, 7, 8, 9};
    if (high_ - low_ > 0.7) steps = {1, 2, 5};
    if (high_ - low_ > 3.5) steps = {1};
    std::vector<double> values;
    for (int decade = static_cast<int>(std::floor(low_)); decade <= high_; ++decade) {
      for (const double step : steps) {
        const double value = step * std::pow(10, decade);
        if (value >= at(0) && value <= at(1)) values.push_back(value);
      }
    }
    return values;
  }

 private:
  double from_;
  double to_;
  double low_;
  double high_;
};

}  // namespace

std::string bar_chart(std::span<const Bar> bars, const std::string& peer) {
  double longest = 0;
  std::size_t letters = 0;
  for (const Bar& bar : bars) {
    longest = std::max({longest, bar.own, bar.peer});
    letters = std::max(letters, bar.label.size());
  }
  const double left = std::min(7.5 * letters + 12, width / 2);
  double y = peer.empty() ? 4 : top;
  std::string shapes;
  for (const Bar& bar : bars) {
    const double rows = bar.peer == 0 ? 1 : 2;
    shapes += label(left - 10, y + 7 * rows - 1, "end", bar.label);
    for (const bool of_peer : {false, true}) {
      const double value = of_peer ? bar.peer : bar.own;
      if (value == 0) continue;
      const double length = value / longest * (width - left - 60);
      const double row = y + (of_peer ? 14 : 0);
      shapes += box(of_peer, left, row, length, 12) +
                label(left + length + 6, row + 6, "start", significant(value, value < 999 ? 3 : 4));
    }
    y += 14 * rows + 10;
  }
  return picture(y, peer, shapes);
}

std::string scatter_chart(std::span<const Dot> dots, const Captions& captions,
                          const std::function<double(double)>& limit, double shown_x) {
  constexpr double left = 60;
  constexpr double bottom = 400;
  constexpr int line_points = 200;
  const auto [least_x, most_x] = std::ranges::minmax(dots, {}, &Dot::x);
  const auto [least_y, most_y] = std::ranges::minmax(dots, {}, &Dot::y);
  const Axis x(std::min(least_x.x, shown_x) / 2, std::max(most_x.x, shown_x) * 2, left, width - 20);
  const Axis y(std::min(least_y.y, limit(x.at(0))), std::max(most_y.y, limit(x.at(1))), bottom,
               top);

  std::string shapes =
      label(0, 10, "start", captions.y) + label(width / 2, bottom + 36, "middle", captions.x);
  for (const double tick : x.ticks()) {
    shapes += grid_line(x(tick), top, x(tick), bottom) +
              label(x(tick), bottom + 14, "middle", significant(tick));
  }
  for (const double tick : y.ticks()) {
    shapes += grid_line(left, y(tick), width - 20, y(tick)) +
              label(left - 8, y(tick), "end", significant(tick));
  }
  shapes += "<polyline class=\"limit\" points=\"";
  for (int point = 0; point <= line_points; ++point) {
    const double at = x.at(static_cast<double>(point) / line_points);
    shapes += fixed(x(at), 1) + "," + fixed(y(limit(at)), 1) + " ";
  }
  shapes += "\"/>";
  for (const Dot& dot : dots) {
    shapes +=
        text("<circle class=\"", dot.of_peer ? "peer" : "own", "\"", attribute("cx", x(dot.x)),
             attribute("cy", y(dot.y)), attribute("r", dot.of_peer ? 6 : 4), "><title>",
             escape_markup(dot.hint), "</title></circle>");
  }
  return picture(bottom + 48, captions.peer, shapes);
}

}  // namespace estoc::profiler
