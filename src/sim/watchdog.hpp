// Keeps a launch within its limits on time, memory and output, and lets its caller interrupt it.
#pragma once

#include <algorithm>
#include <cstdio>

#include "fault.hpp"

namespace estoc::sim {

class Watchdog {
 public:
  static constexpr std::uint64_t max_thread_bytes = std::uint64_t{1} << 31;
  static constexpr std::uint64_t max_printed_bytes = std::uint64_t{1} << 24;

  explicit Watchdog(const Launch& launch) : launch_(launch) {}

  /// `steps` counts the launch's warp instructions.
  void check(std::uint64_t steps) {
    if (steps + extra_steps_ < next_check_) return;
    next_check_ = steps + extra_steps_ + steps_between_checks;
    if (launch_.poll) launch_.poll();
    if (std::max(steps + extra_steps_, steps_at_exit_) - steps_at_exit_ > launch_.exit_limit) {
      fail(Kind::deadlock, "no warp has exited for ", launch_.exit_limit,
           " steps, which is the limit; this may be an endless loop");
    }
  }

  /// An instruction that takes long to simulate counts as several steps.
  void charge(std::uint64_t steps) { extra_steps_ += steps; }

  /// Counts the registers and stacks of the warps that are running.
  void hold(std::uint64_t bytes) {
    thread_bytes_ += bytes;
    if (thread_bytes_ <= max_thread_bytes) return;
    throw Fault(
        Kind::unsupported,
        join("the registers and stacks of the running threads exceed the simulator's limit of ",
             max_thread_bytes, " bytes"));
  }

  void note_exit(std::uint64_t steps, std::uint64_t bytes_held) {
    steps_at_exit_ = steps + extra_steps_;
    thread_bytes_ -= bytes_held;
  }

  /// For a second run of the same launch.
  void mute() { muted_ = true; }

  void print(std::string_view text) {
    if (muted_) return;
    printed_bytes_ += text.size();
    if (printed_bytes_ > max_printed_bytes) {
      fail(Kind::unsupported, "printf exceeds the simulator's limit of ", max_printed_bytes,
           " bytes in a launch");
    }
    if (launch_.print) return launch_.print(text);
    std::fwrite(text.data(), 1, text.size(), stdout);
  }

 private:
  static constexpr std::uint64_t steps_between_checks = 1 << 14;

  const Launch& launch_;
  std::uint64_t extra_steps_ = 0;
  std::uint64_t next_check_ = 0;
  std::uint64_t steps_at_exit_ = 0;
  std::uint64_t thread_bytes_ = 0;
  std::uint64_t printed_bytes_ = 0;
  bool muted_ = false;
};

}  // namespace estoc::sim
