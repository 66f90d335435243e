// Streams and events. Work is done when it is queued, so they hold none.
#pragma once

#include "simulated_runtime/calls.hpp"

namespace estoc::simulated_runtime {

/// As `call`, for a call that names a stream, which must exist.
cudaError_t call(const char* name, cudaStream_t stream, const std::function<void()>& body);

}  // namespace estoc::simulated_runtime
