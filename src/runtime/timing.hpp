// Times work on a GPU, with the host's launch costs taken out by a graph.
#pragma once

#include <functional>
#include <vector>

#include "estoc/stream.hpp"

namespace estoc::runtime {

/// Queues launch number `iteration` of a burst.
using TimedLaunch = std::function<void(int iteration, Stream stream)>;

/// The median over `bursts` of `iterations` launches. With zero, a burst lasts about 5 ms.
double seconds_per_launch(int gpu, int iterations, const TimedLaunch& launch, int bursts = 9);

/// The same for several, which take turns, so that all run at the same clock.
std::vector<double> seconds_in_turn(int gpu, int iterations,
                                    const std::vector<TimedLaunch>& launches, int bursts);

}  // namespace estoc::runtime
