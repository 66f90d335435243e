// Turns counts and durations into rounds of short bursts, which the library's timer replays.
#include "profiler/measure.hpp"

#include <algorithm>
#include <cmath>
#include <thread>

namespace estoc::profiler {
namespace {

constexpr int bursts_per_round = 9;
/// After a longer burst, the GPU's clock would tell more of that side than of the next.
constexpr double burst_seconds = 5e-3;
constexpr double most_launches = 1000;
constexpr double most_copies = 256;

/// Returns a rough time for one launch.
double warm_up(const Session& session, const runtime::TimedLaunch& launch) {
  double seconds = 0;
  double left =
      std::max(std::ceil(1.0 * session.options.warmup_iterations / bursts_per_round), 1.0);
  while (left > 0) {
    const double launches = std::min(left, most_launches);
    seconds = runtime::seconds_per_launch(session.place, static_cast<int>(launches), launch,
                                          bursts_per_round);
    left -= launches;
  }
  return seconds;
}

}  // namespace

bool is_timed(const Session& session) {
  const Options& options = session.options;
  return options.profiling && options.mode == Mode::profile && !session.device.info().simulated;
}

int copies_for(const Session& session, double bytes) {
  if (!is_timed(session)) return 1;
  if (session.options.workspace_count > 0) return session.options.workspace_count;
  const double cache = session.options.cache_bytes.value_or(session.device.info().l2_bytes);
  return static_cast<int>(std::clamp(std::ceil(3 * cache / bytes), 1.0, most_copies));
}

void measure(const Session& session, int copies, const runtime::TimedLaunch& own,
             const runtime::TimedLaunch& peer, Record& record) {
  if (record.is_wrong() || !is_timed(session)) return;
  const Options& options = session.options;
  std::this_thread::sleep_for(std::chrono::milliseconds(options.sleep_milliseconds));
  std::vector sides{own};
  if (peer) sides.push_back(peer);
  double rough = 0;
  for (const auto& side : sides) rough = std::max(rough, warm_up(session, side));

  const double wanted = options.iterations > 0
                            ? options.iterations
                            : std::max<double>(options.least_iterations,
                                               1e-3 * options.duration_milliseconds / rough);
  const double useful = std::min(std::max<double>(wanted, copies), most_launches);
  const int burst = static_cast<int>(std::clamp(burst_seconds / rough, 1.0, useful));
  // Each side goes first as often as the other.
  const int rounds =
      2 * static_cast<int>(std::max(std::ceil(wanted / (2 * bursts_per_round * burst)), 1.0));
  const auto seconds =
      runtime::seconds_in_turn(session.place, burst, sides, rounds * bursts_per_round);
  record.seconds = seconds.front();
  if (peer) record.peer_seconds = seconds.back();
}

}  // namespace estoc::profiler
