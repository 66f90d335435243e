// Makes a layout, composes and divides it, and swizzles its bank conflicts away. It needs no GPU.
#include <iostream>

#include "estoc/core/layout_partition.hpp"
#include "estoc/host/layout_picture.hpp"

using namespace estoc;

int main() try {
  // A layout is shape:stride. It maps a coordinate, or an index in column-major order, to an
  // offset.
  constexpr Layout matrix = parse_layout("(4,6):(6,1)");
  static_assert(matrix == Layout::row_major(4, 6));
  static_assert(matrix(1, 2) == 8 && matrix(1 + 4 * 2) == 8);
  std::cout << picture(matrix).text() << "\n\n";

  // Composition picks indices. These are every second column's.
  constexpr Layout even_columns = compose(matrix, parse_layout("(4,3):(1,8)"));
  static_assert(even_columns(3, 2) == matrix(3, 4));
  std::cout << picture(even_columns).text() << "\n\n";

  // Division gives (place in a tile, tile), so each column of this picture is one 2x3 tile.
  constexpr Layout tiles = zipped_divide(matrix, tile_shape(2, 3));
  static_assert(tiles(0, 3) == matrix(2, 3));
  std::cout << picture(tiles).text() << "\n\n";

  // The same functions work at run time. They are right or they refuse.
  bool refused = false;
  try {
    divide(matrix, 6);
  } catch (const Error& error) {
    std::cout << matrix << " by 6 is refused: " << error.what() << "\n\n";
    refused = true;
  }

  // A warp reads 16 bytes from each of 32 rows of halves. Every row starts in bank 0, until a
  // swizzle XORs three bits of the row's number into the number of the 8-element vector.
  const Layout tile = Layout::row_major(32, 64);
  const auto conflicts = [](const Layout& layout) {
    const Layout shares = partition(layout, Layout::column_major(32, 1), Layout::row_major(1, 8));
    const int count = bank_conflicts(shares, {.element_bytes = 2, .vector = 8});
    std::cout << picture(layout, {.max_rows = 8, .max_columns = 16, .element_bytes = 2}).text()
              << "\n"
              << count << " bank conflicts\n\n";
    return count;
  };
  const int before = conflicts(tile);
  const int after = conflicts(swizzle(tile, {.bits = 3, .base = 3, .shift = 3}));
  return refused && before == 28 && after == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 1;
}
