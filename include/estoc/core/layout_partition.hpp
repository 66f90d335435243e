// Shares a tile among threads. Each result maps (thread, value) to an offset in the tile, so
// `result(thread, 0)` is where a thread starts, and `result.mode(1)` lays out its values.
#pragma once

#include "estoc/core/layout_algebra.hpp"

namespace estoc {

/// Repeats a patch over a tile, which it must fit evenly. `patch` is a `tile_shape`, and `owners`
/// maps (thread, value) to the column-major index of an element of the patch. The result is
/// (thread, (value, patch)), where `patch` has the tile's rank.
ESTOC_HOST_DEVICE_CALL constexpr Layout distribute(const Layout& tile, const Layout& owners,
                                                   const Layout& patch) {
  const Layout patches = zipped_divide(tile, patch);
  if (patches.size() != tile.size()) {
    refuse_with("The tile must be a whole number of the patches that the threads cover.");
  }
  detail::check_plain(owners);
  if (owners.rank() != 2) refuse_with("A thread-value layout needs two modes: thread and value.");
  if (owners.cosize() > patch.size()) refuse_with("The thread-value layout leaves its patch.");
  const Layout first = compose(patches.mode(0), owners);
  return concatenate(first.mode(0), concatenate(first.mode(1), patches.mode(1)));
}

/// `threads` numbers the threads by their places in a grid. Each holds a block of neighbouring
/// elements, which `values` numbers. The result is the `owners` of the patch that they cover.
ESTOC_HOST_DEVICE_CALL constexpr Layout thread_values(const Layout& threads, const Layout& values) {
  const int64_t thread_count = inverse(threads).size();
  const int64_t value_count = inverse(values).size();
  const Layout elements = inverse(raked_product(threads, values));
  return compose(elements, Layout::column_major(thread_count, value_count));
}

/// Repeats the patch of `thread_values` over a tile, as `distribute` does.
ESTOC_HOST_DEVICE_CALL constexpr Layout partition(const Layout& tile, const Layout& threads,
                                                  const Layout& values = {.modes = {{1, 0}}}) {
  const Layout owners = thread_values(threads, values);
  const Layout numbers = raked_product(threads, values);
  LayoutBuilder patch;
  for (int index = 0; index < numbers.rank(); ++index) patch.add(numbers.mode(index).size(), 1);
  return distribute(tile, owners, patch.finish());
}

}  // namespace estoc
