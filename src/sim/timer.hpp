// What `clock()` and `%globaltimer` read. It lets a wait that watches the time be seen to be stuck.
#pragma once

#include <cstdint>
#include <optional>
#include <utility>

namespace estoc::sim {

/// It counts the launch's warp instructions, but for when every warp only waits: then it stands
/// still, so that their registers repeat, and leaps, so that their timeouts expire.
class Timer {
 public:
  std::uint64_t read(std::uint64_t steps) {
    is_watched_ = true;
    return stopped_at_.value_or(steps) + skipped_;
  }

  void stop(std::uint64_t steps) { stopped_at_ = stopped_at_.value_or(steps); }

  void resume() {
    stopped_at_.reset();
    leap_ = first_leap;
  }

  /// False if more time would change nothing. The early leaps also suit a count in 32 bits.
  bool leap() {
    if (!std::exchange(is_watched_, false) || leap_ > last_leap) return false;
    skipped_ += std::exchange(leap_, leap_ * 2);
    return true;
  }

 private:
  static constexpr std::uint64_t first_leap = std::uint64_t{1} << 24;
  static constexpr std::uint64_t last_leap = std::uint64_t{1} << 39;

  std::optional<std::uint64_t> stopped_at_;
  std::uint64_t skipped_ = 0;
  std::uint64_t leap_ = first_leap;
  bool is_watched_ = false;
};

}  // namespace estoc::sim
