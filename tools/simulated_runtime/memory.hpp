// The program's allocations, which are all that its kernels and copies may touch.
#pragma once

#include <vector>

#include "sim/simulator.hpp"

namespace estoc::simulated_runtime {

std::vector<sim::Region> live_allocations();

}  // namespace estoc::simulated_runtime
