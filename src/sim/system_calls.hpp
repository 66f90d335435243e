// The functions that the driver gives a kernel.
#pragma once

#include <span>

#include "program.hpp"

namespace estoc::sim {

struct SystemCall {
  std::vector<Word> parameter_bytes;
  Word (*run)(Warp& warp, unsigned lane, std::span<const Word> arguments);
};

/// An `unsupported` fault for any but `vprintf` and `__assertfail`.
SystemCall find_system_call(std::string_view name);

}  // namespace estoc::sim
