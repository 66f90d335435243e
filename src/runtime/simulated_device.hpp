// The simulator as a `Device`.
#pragma once

#include "runtime/device.hpp"

namespace estoc::runtime {

/// An H100 whose memory is the host's. A launch returns when its kernel has finished.
Device& simulated_device();

/// The value of `ESTOC_SIM_SEED`, or 0.
std::uint64_t schedule_seed();

}  // namespace estoc::runtime
