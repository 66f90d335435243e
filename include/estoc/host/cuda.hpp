// Turns a failed call of the CUDA runtime into an exception.
#pragma once

#include <cuda_runtime_api.h>

#include "estoc/error.hpp"

namespace estoc {

/// Throws `Error` unless `status` is success. `what` says what was being done.
inline void check_cuda(cudaError_t status, const char* what) {
  if (status == cudaSuccess) return;
  // The runtime would otherwise report this failure again, as that of the next launch.
  static_cast<void>(cudaGetLastError());
  throw_error("%s: %s (%s)", what, cudaGetErrorString(status), cudaGetErrorName(status));
}

}  // namespace estoc
