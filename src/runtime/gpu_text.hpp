// A GPU as one line of text, so that a machine without it can plan for it.
#pragma once

#include "runtime/device.hpp"

namespace estoc::runtime {

std::string gpu_text(const DeviceInfo& device);

/// Reads such a line, or an architecture, which stands for the simulator's model of that GPU. The
/// result is never `simulated`, unless the line describes the simulator.
DeviceInfo parse_gpu(std::string_view line);

}  // namespace estoc::runtime
