// Finds a kernel's compiled image in memory or on disk, and compiles it only if it is in neither.
#pragma once

#include <string>

#include "runtime/compiler.hpp"

namespace estoc::runtime {

/// The image lives as long as the process, so its address identifies the kernel.
const std::string& kernel_image(const KernelSource& source, Target target,
                                int architecture = hopper);

}  // namespace estoc::runtime
