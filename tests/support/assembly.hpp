// What ptxas says of a kernel.
#pragma once

#include <gtest/gtest.h>

#include "estoc/core/architecture.hpp"
#include "runtime/compiler.hpp"

namespace estoc::testing {

/// It does not spill, has no stack frame, and does not have its wgmma serialised.
inline ::testing::AssertionResult assembles_cleanly(const runtime::KernelSource& source,
                                                    int architecture = hopper) {
  const std::string log = runtime::compile(source, runtime::Target::gpu, architecture).log;
  const auto says = [&](const char* text) { return log.contains(text); };
  return ::testing::AssertionResult(
             says(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads") &&
             !says("C75") && !says("warning"))
         << source.code << log;
}

}  // namespace estoc::testing
