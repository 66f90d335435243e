// Draws the progress bar, within the terminal's width.
#include "profiler/progress.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>

#include "profiler/text.hpp"
#include "runtime/environment.hpp"

namespace estoc::profiler {

Progress::Progress(int64_t total)
    : total_(std::max<int64_t>(total, 1)),
      visible_(isatty(STDERR_FILENO) != 0 && runtime::environment("TERM") != "dumb") {}

void Progress::show(int64_t done, const std::string& activity) const {
  if (!visible_) return;
  constexpr int64_t cells = 24;
  const int64_t filled = std::min(cells * done / total_, cells);
  std::string line = text("[", std::string(filled, '#'), std::string(cells - filled, '.'), "] ",
                          done, "/", total_);
  if (done > 0 && done < total_) {
    const std::chrono::duration<double> spent = std::chrono::steady_clock::now() - start_;
    const double left = spent.count() / done * (total_ - done);
    line +=
        left < 100 ? ", " + fixed(left, 0) + " s left" : ", " + fixed(left / 60, 0) + " min left";
  }
  winsize window{};
  ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
  line = (line + "  " + activity).substr(0, window.ws_col > 0 ? window.ws_col - 1 : 79);
  std::fprintf(stderr, "\r%s\033[K", line.c_str());
}

void Progress::hide() const {
  if (visible_) std::fputs("\r\033[K", stderr);
}

}  // namespace estoc::profiler
