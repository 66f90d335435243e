// Reads a tensor map, and says where the rows of one of its boxes lie.
#pragma once

#include <vector>

#include "numbers.hpp"
#include "simulator.hpp"

namespace estoc::sim {

/// One row of a box. Its bytes in `[skip, skip + bytes)` are inside the tensor, from `address` on.
struct BoxRow {
  Word address = 0;
  Word skip = 0;
  Word bytes = 0;
};

/// What a bulk copy moves. Its rows follow each other in shared memory, before the swizzle.
struct Box {
  Word row_bytes = 0;
  Word swizzle_bytes = 0;
  std::vector<BoxRow> rows;

  [[nodiscard]] Word bytes() const { return row_bytes * rows.size(); }
};

/// The box that starts at `corner` in the tensor that the 128 bytes at `map` describe. Only an
/// im2col load has `offsets`.
Box box_at(const std::byte* map, std::span<const std::int64_t> corner,
           std::span<const std::int64_t> offsets = {});

}  // namespace estoc::sim
