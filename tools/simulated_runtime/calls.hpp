// What every call of the simulated CUDA runtime shares: its declaration, a lock, and error codes.
#pragma once

// The library exports what CUDA's header declares, and nothing else.
#pragma GCC visibility push(default)
#include <cuda_runtime_api.h>
#pragma GCC visibility pop

#include <functional>
#include <stdexcept>
#include <string>

namespace estoc::simulated_runtime {

class Failure : public std::runtime_error {
 public:
  Failure(cudaError_t failure_code, const std::string& text, bool is_sticky = false)
      : std::runtime_error(text), code(failure_code), sticky(is_sticky) {}

  cudaError_t code;
  bool sticky;  ///< Every later call fails in the same way, as after a fault on a GPU.
};

inline void require(bool condition, const std::string& text,
                    cudaError_t code = cudaErrorInvalidValue) {
  if (!condition) throw Failure(code, text);
}

/// What a pointer argument points to.
template <class T>
T& argument(T* pointer) {
  require(pointer != nullptr, "a pointer argument is null");
  return *pointer;
}

/// Writes one line to standard error.
void report(const std::string& text);

/// Runs the body of the call `name`, one thread at a time. A `Failure` is reported, and its code is
/// returned and kept for `cudaGetLastError`.
cudaError_t call(const char* name, const std::function<void()>& body);

/// Calls may come before `main` and after it, so state is made on first use and never destroyed.
template <class State>
State& lasting() {
  static State& state = *new State;
  return state;
}

}  // namespace estoc::simulated_runtime
