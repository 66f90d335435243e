// Turns failures into CUDA's error codes, and remembers them as CUDA does.
#include "simulated_runtime/calls.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <mutex>

namespace estoc::simulated_runtime {
namespace {

thread_local cudaError_t last_error = cudaSuccess;
std::atomic<cudaError_t> sticky_error = cudaSuccess;

struct ErrorText {
  cudaError_t code;
  const char* name;
  const char* meaning;
};

/// Only the codes that this runtime returns are known.
ErrorText text_of(cudaError_t code) {
#define ESTOC_ERROR(name, meaning) \
  ErrorText { name, #name, meaning }
  static constexpr std::array texts{
      ESTOC_ERROR(cudaSuccess, "no error"),
      ESTOC_ERROR(cudaErrorInvalidValue, "invalid argument"),
      ESTOC_ERROR(cudaErrorMemoryAllocation, "out of memory"),
      ESTOC_ERROR(cudaErrorInvalidConfiguration, "a GPU would refuse this launch"),
      ESTOC_ERROR(cudaErrorInvalidClusterSize, "a GPU would refuse this cluster"),
      ESTOC_ERROR(cudaErrorInvalidPitchValue, "a pitch is less than the width"),
      ESTOC_ERROR(cudaErrorInvalidMemcpyDirection, "a copy has the wrong kind"),
      ESTOC_ERROR(cudaErrorInvalidSymbol, "there is no such device variable"),
      ESTOC_ERROR(cudaErrorInvalidDeviceFunction, "there is no such kernel"),
      ESTOC_ERROR(cudaErrorInvalidDevice, "there is no such device"),
      ESTOC_ERROR(cudaErrorNoKernelImageForDevice, "the program holds no PTX for the simulator"),
      ESTOC_ERROR(cudaErrorInvalidPtx, "the simulator cannot read the program's PTX"),
      ESTOC_ERROR(cudaErrorInvalidResourceHandle, "there is no such stream or event"),
      ESTOC_ERROR(cudaErrorIllegalAddress, "a kernel touched memory that is not allocated"),
      ESTOC_ERROR(cudaErrorMisalignedAddress, "a kernel used a misaligned address"),
      ESTOC_ERROR(cudaErrorIllegalInstruction,
                  "a kernel ran an instruction that the simulator lacks"),
      ESTOC_ERROR(cudaErrorLaunchTimeout, "a kernel would never end"),
      ESTOC_ERROR(cudaErrorLaunchFailure, "the simulator found a fault in a kernel"),
      ESTOC_ERROR(cudaErrorNotSupported, "the simulator lacks this"),
      ESTOC_ERROR(cudaErrorUnknown, "unknown error")};
#undef ESTOC_ERROR
  const auto* found = std::ranges::find(texts, code, &ErrorText::code);
  constexpr const char* unknown = "unrecognized error code";
  return found != texts.end() ? *found : ErrorText{code, unknown, unknown};
}

}  // namespace

void report(const std::string& text) {
  std::fprintf(stderr, "estoc simulator: %s\n", text.c_str());
}

cudaError_t call(const char* name, const std::function<void()>& body) {
  const std::scoped_lock lock(lasting<std::mutex>());
  if (sticky_error != cudaSuccess) return sticky_error;
  try {
    body();
    return cudaSuccess;
  } catch (const Failure& failure) {
    // A fault names its own kernel, and is no mistake of the call that launched it.
    report(failure.sticky ? failure.what() : name + std::string(": ") + failure.what());
    if (failure.sticky) sticky_error = failure.code;
    return last_error = failure.code;
  } catch (const std::exception& other) {
    report(name + std::string(": ") + other.what());
    return last_error = cudaErrorUnknown;
  }
}

}  // namespace estoc::simulated_runtime

using namespace estoc::simulated_runtime;

cudaError_t cudaPeekAtLastError() {
  return sticky_error != cudaSuccess ? sticky_error.load() : last_error;
}

cudaError_t cudaGetLastError() {
  const cudaError_t error = cudaPeekAtLastError();
  last_error = cudaSuccess;
  return error;
}

const char* cudaGetErrorName(cudaError_t error) { return text_of(error).name; }

const char* cudaGetErrorString(cudaError_t error) { return text_of(error).meaning; }
