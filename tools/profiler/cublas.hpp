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

 private:
  explicit Cublas(runtime::Device& device);

  /// Every cuBLAS function returns a status. The arguments must have its parameters' sizes.
  template <class... Arguments>
  void call(const char* name, Arguments... arguments) const;

  SharedLibrary library_{"libcublas.so.13"};
  void* handle_ = nullptr;
  std::shared_ptr<void> workspace_;
};

}  // namespace estoc::profiler
