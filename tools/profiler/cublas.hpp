// cuBLAS, loaded at run time so that the profiler builds and runs without it.
#pragma once

#include <memory>

#include "profiler/shared_library.hpp"
#include "runtime/device.hpp"

namespace estoc::profiler {

class Cublas {
 public:
  /// For the current GPU, which must be `device`. Null, after a note, if cuBLAS cannot start.
  static const Cublas* load(runtime::Device& device);

  /// Queues `d = alpha * a @ b + beta * d` on dense batches or parts of them, summing in fp32,
  /// or for int8 in int32.
  void gemm(const ArrayView& a, const ArrayView& b, const ArrayView& d, double alpha, double beta,
            Stream stream) const;

  /// Calls a function that takes the handle first. The arguments must have its parameters' sizes.
  void queue(const char* name, Stream stream, auto... arguments) const {
    // Setting the stream drops the workspace.
    call("cublasSetStream_v2", handle_, stream);
    call("cublasSetWorkspace_v2", handle_, workspace_.get(), workspace_bytes);
    call(name, handle_, arguments...);
  }

 private:
  /// What cuBLAS's manual recommends for Hopper.
  static constexpr std::size_t workspace_bytes = 32 << 20;

  explicit Cublas(runtime::Device& device);

  /// Every cuBLAS function returns a status.
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const {
    const int status = library_.function<int(Arguments...)>(name)(arguments...);
    if (status != 0)
      fail(name, ": ", library_.function<const char*(int)>("cublasGetStatusString")(status));
  }

  SharedLibrary library_{"libcublas.so.13"};
  void* handle_ = nullptr;
  std::shared_ptr<void> workspace_;
};

}  // namespace estoc::profiler
