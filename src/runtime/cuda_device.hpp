// A GPU as a `Device`.
#pragma once

#include <memory>

#include "runtime/device.hpp"

namespace estoc::runtime {

/// The empty kernel with which a Hopper GPU is asked how many clusters it can hold.
KernelSource probe_source();

/// Works in the GPU's primary context, whichever context the calling thread has.
std::unique_ptr<Device> make_cuda_device(int ordinal);

}  // namespace estoc::runtime
