// The simulator as a `Device`.
#pragma once

#include <vector>

#include "runtime/device.hpp"

namespace estoc::runtime {

/// An H100, or a GPU of the requested architecture, whose memory is the host's. A launch returns
/// when its kernel has finished.
Device& simulated_device();

/// Those of the GPUs that it can stand in for.
std::vector<int> simulated_architectures();

/// The GPU that it stands in for. `architecture` is one of those.
DeviceInfo simulated_info(int architecture);

/// Says once that a problem of so many multiply-adds will be slow, if it will.
void warn_if_slow(double products);

/// The value of `ESTOC_SIM_SEED`, or 0.
std::uint64_t schedule_seed();

}  // namespace estoc::runtime
