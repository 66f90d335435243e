// A progress bar on standard error, if that is a terminal.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>

namespace estoc::profiler {

class Progress {
 public:
  explicit Progress(int64_t total);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { hide(); }

  void show(int64_t done, const std::string& activity) const;

  /// Clears the line, for other output to take.
  void hide() const;

 private:
  int64_t total_;
  bool visible_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace estoc::profiler
