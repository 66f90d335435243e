// Reads the value of --dist.
#include "profiler/distribution.hpp"

#include <algorithm>
#include <array>

#include "profiler/text.hpp"

namespace estoc::profiler {

Distribution parse_distribution(std::string_view text) {
  constexpr std::string_view kinds = "uniform gaussian sequential identity";
  constexpr std::array keys{"min max scale integer", "mean stddev scale integer pnza pnzb pnzc",
                            "start delta scale integer", "scale integer"};
  const auto items = split(text, ',');
  const auto names = split(kinds, ' ');
  const auto kind = std::ranges::find(names, choose("--dist", items[0], kinds)) - names.begin();
  Distribution distribution{static_cast<Distribution::Kind>(kind), kind == 0 ? -4.0 : 0.0};

  for (const std::string& item : std::span(items).subspan(1)) {
    const std::size_t colon = item.find(':');
    const std::string key =
        choose("a key of --dist=" + names[kind], item.substr(0, colon), keys[kind]);
    const std::string value = colon == std::string::npos ? "" : item.substr(colon + 1);
    const std::string subject = "--dist's " + key;
    if (key == "integer") {
      distribution.scale = 0;
    } else if (key == "scale") {
      distribution.scale = static_cast<int>(integer_of(subject, value, -64, 64));
    } else if (key.starts_with("pnz")) {
      note(subject + " has no effect: the operands are dense");
    } else {
      const bool first = key == "min" || key == "mean" || key == "start";
      (first ? distribution.first : distribution.second) = real_of(subject, value);
    }
  }
  if (distribution.kind == Distribution::Kind::uniform &&
      distribution.first > distribution.second) {
    fail("--dist has min ", exact(distribution.first), " and max ", exact(distribution.second),
         "; min may not be the greater");
  }
  return distribution;
}

}  // namespace estoc::profiler
