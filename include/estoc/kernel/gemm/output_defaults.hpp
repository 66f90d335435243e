// What the main loops ask of an Output beside `accept`, for those that need none of it.
#pragma once

#include "estoc/kernel/gemm/schedule.hpp"

namespace estoc {

/// An Output hides the members that it has a use for. `StagedOutput` has them all.
struct OutputDefaults {
  static constexpr int barrier_bytes = 0;
  static constexpr bool staggers = false;

  ESTOC_DEVICE void init() const {}
  ESTOC_DEVICE void begin(const Work& /*work*/) const {}
  ESTOC_DEVICE bool needless(const Work& /*work*/) const { return false; }
  ESTOC_DEVICE void overlap(bool /*last_step*/) const {}
  ESTOC_DEVICE void prepare(const Work& /*work*/) const {}
  ESTOC_DEVICE void close() const {}
};

}  // namespace estoc
