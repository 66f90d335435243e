// Decides whether a launch's results depend on shared memory that nothing wrote.
//
// Kernels let matrix loads run over unwritten rows whose sums they never store. Such rows hold NaN,
// so if a NaN reaches the results, the launch runs again with zeros there, and the two must agree.
#include <algorithm>

#include "machine.hpp"

namespace estoc::sim {
namespace {

using Result = GlobalMemory::Result;

/// Whether these 16 bits could be part of the NaN that fills memory, or of the one that sums give.
bool is_like_nan(const Result& result, unsigned low) {
  return result.values[low] == 0xff && (result.values[low + 1] & 0x7f) == 0x7f;
}

bool may_hold_nan(const Result& result) {
  for (unsigned low = 0; low < result.bytes; low += 2) {
    if (is_like_nan(result, low)) return true;
  }
  return false;
}

/// A store that starts well and ends in NaN or zeros is taken to run over a ragged edge.
bool agree(const Result& with_nan, const Result& with_zeros) {
  const auto differs = std::ranges::mismatch(with_nan.values, with_zeros.values).in1;
  const auto first = static_cast<unsigned>(differs - with_nan.values.begin()) / 2 * 2;
  for (unsigned low = first; low < with_nan.bytes; low += 2) {
    const bool zero = with_nan.values[low] == 0 && with_nan.values[low + 1] == 0;
    if (!zero && !is_like_nan(with_nan, low)) return false;
  }
  return first > 0;
}

}  // namespace

void require_defined_results(Grid& grid) {
  const std::optional<Unwritten::Read> read = grid.unwritten.blind;
  if (!read) return;
  const std::vector<Result> with_nan = grid.memory.results();
  if (std::ranges::none_of(with_nan, may_hold_nan)) return;
  grid.memory.undo();
  grid.signals.clear();
  grid.watchdog.mute();
  grid.random_state = grid.launch.seed;
  grid.unwritten = {.fill = std::byte{0}, .plain = {}, .blind = {}};
  schedule(grid);
  const std::vector<Result> with_zeros = grid.memory.results();
  const auto first = std::ranges::mismatch(with_nan, with_zeros, agree).in1;
  if (first == with_nan.end()) return;
  throw Fault(Kind::uninitialised,
              join("the result at global address ", hex(first->address),
                   " depends on shared memory that nothing has written, first read at address ",
                   hex(read->offset), "\n  in ", describe(grid, read->record)));
}

}  // namespace estoc::sim
