// Captures a burst of launches in a graph, and replays it between two events.
#include "runtime/timing.hpp"

#include <algorithm>
#include <memory>
#include <vector>

#include "runtime/cuda_driver.hpp"

namespace estoc::runtime {
namespace {

constexpr double burst_seconds = 5e-3;
constexpr double most_iterations = 1000;

template <class T>
using Owned = std::unique_ptr<T, CUresult (*)(T*)>;

Owned<CUstream_st> make_stream() {
  CUstream stream = nullptr;
  ESTOC_DRIVER_CALL(cuStreamCreate, &stream, CU_STREAM_NON_BLOCKING);
  return {stream, ESTOC_DRIVER(cuStreamDestroy)};
}

Owned<CUevent_st> make_event() {
  CUevent event = nullptr;
  ESTOC_DRIVER_CALL(cuEventCreate, &event, CU_EVENT_DEFAULT);
  return {event, ESTOC_DRIVER(cuEventDestroy)};
}

Owned<CUgraphExec_st> capture(Stream stream, int iterations, const TimedLaunch& launch) {
  ESTOC_DRIVER_CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
  CUgraph graph = nullptr;
  try {
    for (int iteration = 0; iteration < iterations; ++iteration) launch(iteration, stream);
  } catch (...) {
    // An open capture would forbid this thread's later allocations and waits.
    ESTOC_DRIVER(cuStreamEndCapture)(stream, &graph);
    if (graph != nullptr) ESTOC_DRIVER(cuGraphDestroy)(graph);
    throw;
  }
  ESTOC_DRIVER_CALL(cuStreamEndCapture, stream, &graph);
  const Owned<CUgraph_st> owner(graph, ESTOC_DRIVER(cuGraphDestroy));
  CUgraphExec burst = nullptr;
  ESTOC_DRIVER_CALL(cuGraphInstantiate, &burst, graph, 0);
  return {burst, ESTOC_DRIVER(cuGraphExecDestroy)};
}

}  // namespace

std::vector<double> seconds_in_turn(int gpu, int iterations,
                                    const std::vector<TimedLaunch>& launches, int bursts) {
  const ContextScope scope(retain_primary_context(gpu));
  const auto owner = make_stream();
  Stream stream = owner.get();
  std::vector<Owned<CUgraphExec_st>> graphs;
  graphs.reserve(launches.size());
  for (const TimedLaunch& launch : launches) graphs.push_back(capture(stream, iterations, launch));
  const std::size_t count = graphs.size();
  // Each round starts with another, so that a clock that rises and sinks favours none.
  const auto whose = [&](std::size_t turn) {
    return (turn + turn / count * std::max<std::size_t>(count / bursts, 1)) % count;
  };
  std::vector<Owned<CUevent_st>> events;
  const auto record = [&] {
    ESTOC_DRIVER_CALL(cuEventRecord, events.emplace_back(make_event()).get(), stream);
  };
  for (std::size_t turn = 0; turn < bursts * count; ++turn) {
    record();
    ESTOC_DRIVER_CALL(cuGraphLaunch, graphs[whose(turn)].get(), stream);
    record();
  }
  ESTOC_DRIVER_CALL(cuEventSynchronize, events.back().get());
  std::vector<std::vector<float>> milliseconds(count);
  for (std::size_t turn = 0; turn < bursts * count; ++turn) {
    ESTOC_DRIVER_CALL(cuEventElapsedTime, &milliseconds[whose(turn)].emplace_back(),
                      events[2 * turn].get(), events[2 * turn + 1].get());
  }
  std::vector<double> medians;
  for (std::vector<float>& own : milliseconds) {
    std::ranges::sort(own);
    medians.push_back(own[bursts / 2] * 1e-3 / iterations);
  }
  return medians;
}

double seconds_per_launch(int gpu, int iterations, const TimedLaunch& launch, int bursts) {
  if (iterations == 0) {
    const double estimate = seconds_in_turn(gpu, 1, {launch}, bursts)[0];
    iterations = static_cast<int>(std::clamp(burst_seconds / estimate, 1.0, most_iterations));
  }
  return seconds_in_turn(gpu, iterations, {launch}, bursts)[0];
}

}  // namespace estoc::runtime
