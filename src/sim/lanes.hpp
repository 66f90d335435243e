// Sets of a warp's threads.
#pragma once

#include <bit>
#include <cstdint>

namespace estoc::sim {

/// A set of a warp's threads, one bit for each.
using Lanes = std::uint32_t;

constexpr Lanes all_lanes = ~Lanes{0};

constexpr Lanes lane_bit(unsigned lane) { return Lanes{1} << lane; }
constexpr unsigned first_lane(Lanes lanes) {
  return static_cast<unsigned>(std::countr_zero(lanes));
}
constexpr unsigned lane_count(Lanes lanes) { return static_cast<unsigned>(std::popcount(lanes)); }

/// Both the range of the set bits and its iterator.
struct LaneRange {
  Lanes rest;

  [[nodiscard]] LaneRange begin() const { return *this; }
  [[nodiscard]] static LaneRange end() { return {0}; }
  unsigned operator*() const { return first_lane(rest); }
  void operator++() { rest &= rest - 1; }
  bool operator==(const LaneRange&) const = default;
};

constexpr LaneRange each(Lanes lanes) { return {lanes}; }

}  // namespace estoc::sim
