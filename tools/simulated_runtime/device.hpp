// The facts of the simulated GPU.
#pragma once

#include "simulated_runtime/calls.hpp"

namespace estoc::simulated_runtime {

const cudaDeviceProp& properties();

/// How many blocks a multiprocessor holds. PTX does not say how many registers a thread has, so
/// they set no limit here.
int resident_blocks(std::size_t threads, std::size_t shared_bytes);

/// How many clusters of `size` blocks the chip holds, if a multiprocessor holds `blocks`.
int resident_clusters(unsigned size, int blocks);

}  // namespace estoc::simulated_runtime
