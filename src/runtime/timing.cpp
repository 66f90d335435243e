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

double median_seconds(Stream stream, int iterations, const TimedLaunch& launch, int bursts) {
  const auto burst = capture(stream, iterations, launch);
  const auto start = make_event();
  const auto stop = make_event();
  std::vector<float> milliseconds(bursts);
  for (float& elapsed : milliseconds) {
    ESTOC_DRIVER_CALL(cuEventRecord, start.get(), stream);
    ESTOC_DRIVER_CALL(cuGraphLaunch, burst.get(), stream);
    ESTOC_DRIVER_CALL(cuEventRecord, stop.get(), stream);
    ESTOC_DRIVER_CALL(cuEventSynchronize, stop.get());
    ESTOC_DRIVER_CALL(cuEventElapsedTime, &elapsed, start.get(), stop.get());
  }
  std::ranges::sort(milliseconds);
  return milliseconds[milliseconds.size() / 2] * 1e-3 / iterations;
}

}  // namespace

double seconds_per_launch(int gpu, int iterations, const TimedLaunch& launch, int bursts) {
  const ContextScope scope(retain_primary_context(gpu));
  const auto stream = make_stream();
  if (iterations == 0) {
    const double estimate = median_seconds(stream.get(), 1, launch, bursts);
    iterations = static_cast<int>(std::clamp(burst_seconds / estimate, 1.0, most_iterations));
  }
  return median_seconds(stream.get(), iterations, launch, bursts);
}

}  // namespace estoc::runtime
