// Streams and events. Work is done when it is queued, so they hold none.
#include "simulated_runtime/streams.hpp"

#include <cstdint>
#include <limits>
#include <set>

namespace estoc::simulated_runtime {
namespace {

/// A handle is a number that is never given twice, so one used after its end is always noticed.
template <class Handle>
class Handles {
 public:
  Handle create() { return *live_.insert(reinterpret_cast<Handle>(++count_ * 16)).first; }

  void check(Handle handle) const {
    require(live_.contains(handle), "the stream or event was never created, or has been destroyed",
            cudaErrorInvalidResourceHandle);
  }

  void destroy(Handle handle) {
    check(handle);
    live_.erase(handle);
  }

 private:
  std::set<Handle> live_;
  std::uintptr_t count_ = 0;
};

auto& streams() { return lasting<Handles<cudaStream_t>>(); }
auto& events() { return lasting<Handles<cudaEvent_t>>(); }

}  // namespace

cudaError_t call(const char* name, cudaStream_t stream, const std::function<void()>& body) {
  return call(name, [&] {
    if (stream != nullptr && stream != cudaStreamLegacy && stream != cudaStreamPerThread) {
      streams().check(stream);
    }
    body();
  });
}

}  // namespace estoc::simulated_runtime

using namespace estoc::simulated_runtime;

cudaError_t cudaDeviceSynchronize() {
  return call(__func__, [] {});
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return call(__func__, [&] { argument(stream) = streams().create(); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  return cudaStreamCreate(stream);
}

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned /*flags*/,
                                         int /*priority*/) {
  return cudaStreamCreate(stream);
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return call(__func__, [&] { streams().destroy(stream); });
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return call(__func__, stream, [] {});
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return call(__func__, stream, [] {});
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return call(__func__, stream, [&] { argument(status) = cudaStreamCaptureStatusNone; });
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned /*flags*/) {
  return call(__func__, stream, [&] { events().check(event); });
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return call(__func__, [&] { argument(event) = events().create(); });
}

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned /*flags*/) {
  return cudaEventCreate(event);
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return call(__func__, [&] { events().destroy(event); });
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return call(__func__, stream, [&] { events().check(event); });
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return call(__func__, [&] { events().check(event); });
}

cudaError_t cudaEventQuery(cudaEvent_t event) { return cudaEventSynchronize(event); }

/// The simulator models no time.
cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return call(__func__, [&] {
    events().check(start);
    events().check(end);
    argument(milliseconds) = std::numeric_limits<float>::quiet_NaN();
  });
}
