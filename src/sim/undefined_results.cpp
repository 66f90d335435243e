// Decides whether a launch's results depend on shared memory that nothing wrote.
//
// Kernels let matrix loads run over unwritten rows whose sums they never store. Such rows hold NaN,
// so if a NaN reaches the results, the launch runs again with zeros there, and the two must agree.
#include <algorithm>

#include "machine.hpp"

namespace estoc::sim {
namespace {

using Result = GlobalMemory::Result;

/// Whether some 16 bits are the top of the NaN that fills memory, or of the one that sums give.
bool may_hold_nan(const Result& result) {
  for (Word low = 0; low < chunk_bytes; low += 2) {
    if (result.values[low] == std::byte{0xff} &&
        (result.values[low + 1] | std::byte{0x80}) == std::byte{0xff}) {
      return true;
    }
  }
  return false;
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
  const auto [first, second] =
      std::ranges::mismatch(with_nan, with_zeros, {}, &Result::values, &Result::values);
  if (first == with_nan.end()) return;
  Word address = first->chunk;
  if (second != with_zeros.end()) {
    address += std::ranges::mismatch(first->values, second->values).in1 - first->values.begin();
  }
  throw Fault(Kind::uninitialised,
              join("the result at global address ", hex(address),
                   " depends on shared memory that nothing has written, first read at address ",
                   hex(read->offset), "\n  in ", describe(grid, read->record)));
}

}  // namespace estoc::sim
