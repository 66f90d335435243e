// What the main loops ask of their parts, for those that need none of it. A part hides the members
// that it has a use for.
#pragma once

#include "estoc/core/base.hpp"

namespace estoc {

struct Work;

/// `ClaimedGroupSchedule` has them all.
struct ScheduleDefaults {
  static constexpr int posted_bytes = 0;  ///< Of shared memory, if its producer claims tiles.

  ESTOC_DEVICE void claim(const Work& /*work*/, int /*step*/) const {}
  template <int Threads>
  ESTOC_DEVICE void follow() const {}
};

struct SourceDefaults {
  static constexpr int threads = 1;  ///< Of the producer's warpgroup, that run it.
  static constexpr int copiers = 0;  ///< Those that follow their own copies into each stage.
};

struct StepDefaults {
  /// How many started steps may still read their stages when `settle` returns.
  static constexpr int in_flight = 0;
  static constexpr int together = 1;  ///< The warps that free a stage as one.
};

/// `StagedOutput` has them all.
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
