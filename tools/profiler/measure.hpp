// Times a kernel and the vendor's library in turns, as the flags for iterations ask.
#pragma once

#include "profiler/family.hpp"
#include "runtime/timing.hpp"

namespace estoc::profiler {

[[nodiscard]] bool is_timed(const Session& session);

/// How many copies of operands of this size the launches must go through to find them cold.
/// It is 1 if nothing is timed.
int copies_for(const Session& session, double bytes);

/// Sets the record's times, unless it is wrong or nothing is timed. `peer` may be empty. Launch `i`
/// uses copy `i % copies`.
void measure(const Session& session, int copies, const runtime::TimedLaunch& own,
             const runtime::TimedLaunch& peer, Record& record);

}  // namespace estoc::profiler
