// Launches a kernel that nvcc has compiled, with clusters and any amount of shared memory.
#pragma once

#include <cuda_runtime.h>

#include "estoc/core/base.hpp"
#include "estoc/host/cuda.hpp"

namespace estoc {

struct LaunchOptions {
  dim3 blocks = 1;
  dim3 threads = 1;
  int shared_bytes = 0;  ///< Dynamic shared memory.
  int cluster = 1;       ///< Consecutive blocks along x.
  /// The kernel may start before the last one ends, and calls `isa::wait_for_previous_kernel`.
  bool dependent = false;
  cudaStream_t stream = nullptr;
};

/// Of the current GPU.
inline int device_attribute(cudaDeviceAttr which) {
  int device = 0;
  int value = 0;
  check_cuda(cudaGetDevice(&device), "finding the GPU");
  check_cuda(cudaDeviceGetAttribute(&value, which, device), "asking about the GPU");
  return value;
}

inline int multiprocessors() { return device_attribute(cudaDevAttrMultiProcessorCount); }

/// Ten times its compute capability.
inline int device_architecture() {
  return 10 * device_attribute(cudaDevAttrComputeCapabilityMajor) +
         device_attribute(cudaDevAttrComputeCapabilityMinor);
}

/// A kernel and its options in the runtime's terms.
class KernelLaunch {
 public:
  KernelLaunch(const void* kernel, const LaunchOptions& options)
      : kernel_(kernel), config_{options.blocks, options.threads, size_t(options.shared_bytes),
                                 options.stream, attributes_,     0} {
    if (options.shared_bytes > 0) allow_shared_bytes(options.shared_bytes);
    if (options.cluster != 1) {
      add(cudaLaunchAttributeClusterDimension).clusterDim = {unsigned(options.cluster), 1, 1};
    }
    if (options.dependent) {
      add(cudaLaunchAttributeProgrammaticStreamSerialization)
          .programmaticStreamSerializationAllowed = 1;
    }
  }

  KernelLaunch(const KernelLaunch&) = delete;

  void run(void** arguments) const {
    if (config_.gridDim.x == 0 || config_.gridDim.y == 0 || config_.gridDim.z == 0) return;
    check_cuda(cudaLaunchKernelExC(&config_, kernel_, arguments), "launching a kernel");
  }

  /// How many of its clusters, of two or more blocks, the GPU holds at once.
  [[nodiscard]] int resident_clusters() const {
    int clusters = 0;
    check_cuda(cudaOccupancyMaxActiveClusters(&clusters, kernel_, &config_), "counting clusters");
    return clusters;
  }

 private:
  void allow_shared_bytes(int bytes) const {
    const cudaError_t status =
        cudaFuncSetAttribute(kernel_, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes);
    if (status == cudaErrorInvalidValue) {
      static_cast<void>(cudaGetLastError());
      throw_error(
          "launch: shared_bytes is %d; on this GPU a block has %d, less any static shared memory",
          bytes, device_attribute(cudaDevAttrMaxSharedMemoryPerBlockOptin));
    }
    check_cuda(status, "asking for the kernel's shared memory");
  }

  cudaLaunchAttributeValue& add(cudaLaunchAttributeID id) {
    attributes_[config_.numAttrs].id = id;
    return attributes_[config_.numAttrs++].val;
  }

  const void* kernel_;
  cudaLaunchAttribute attributes_[2] = {};
  cudaLaunchConfig_t config_;
};

/// Queues `kernel(arguments...)`, or throws `Error`. A grid with no blocks does nothing.
template <class... Parameters>
void launch(void (*kernel)(Parameters...), const LaunchOptions& options,
            const Either<true, Parameters, void>&... arguments) {
  const void* pointers[] = {&arguments..., nullptr};
  KernelLaunch(reinterpret_cast<const void*>(kernel), options).run(const_cast<void**>(pointers));
}

}  // namespace estoc
