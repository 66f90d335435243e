// Walks over the tiles of an array in shared memory, whose layout is known at compile time.
#pragma once

#include "estoc/isa/matrices.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/tile/fragment.hpp"
#include "estoc/tile/shared_tile.hpp"

namespace estoc {

/// What an iterator must know of a layout, which is a `SharedTile` or a `Layout` of two modes.
ESTOC_HOST_DEVICE constexpr Place extents_of(const SharedTile& tile) { return tile.shape(); }

ESTOC_HOST_DEVICE constexpr Place extents_of(const Layout& layout) {
  if (layout.rank() != 2) return {};
  return {int(layout.mode(0).size()), int(layout.mode(1).size())};
}

/// How many elements along `axis` are always contiguous and aligned, up to `most`.
ESTOC_HOST_DEVICE constexpr int run_of(const SharedTile& tile, int axis, int most) {
  return axis == int{tile.order == Order::row_major} ? most : 1;
}

ESTOC_HOST_DEVICE constexpr int run_of(const Layout& layout, int axis, int most) {
  int64_t bits = layout.swizzle.bits == 0 ? most : most | 1 << layout.swizzle.base;
  int top = -1;
  for (const Layout::Mode& leaf : layout.modes) {
    if (!leaf.used) break;
    const bool first = leaf.depth == 0 && ++top == axis;
    bits |= !first ? (leaf.extent > 1 ? leaf.stride : 0) : leaf.stride == 1 ? leaf.extent : 1;
  }
  return int(bits & -bits);
}

/// Whether a thread's coordinates and its values' add without a carry inside the swizzle's pattern.
/// Their offsets then combine by XOR, which leaves a thread few addresses to keep.
ESTOC_HOST_DEVICE constexpr bool combines_by_xor(const SharedTile& tile, ThreadMap map) {
  const Place pattern = SharedTile{tile.type, 8, tile.panel_length(), tile.order}.shape();
  bool can = tile.lines % 8 == 0;
  for (int index = 0; index < 2 * PlaceLayout::capacity; ++index) {
    const auto [extent, axis, step] = (index % 2 == 0 ? map.threads : map.values).modes[index / 2];
    can = can && (step * extent % pattern[axis] == 0 || (extent & (extent - 1)) == 0);
  }
  return can;
}

/// How `ldmatrix` and `stmatrix` can move a map's values. Without them, `count` is zero.
struct MatrixForm {
  int count = 0;      ///< Matrices of 8 lines by 16 bytes in one instruction.
  int line_axis = 0;  ///< The axis along which a matrix's lines follow one another.
  bool transposed = false;
};

ESTOC_HOST_DEVICE constexpr MatrixForm matrix_form(const ThreadMap& map, int element_bytes,
                                                   int contiguous_axis) {
  const int word = 4 / element_bytes;
  const auto [quad, axis, step] = map.threads.modes[0];
  const PlaceLayout::Mode next = map.threads.modes[1];
  const bool transposed = axis != contiguous_axis;
  if (word == 0 || quad != 4 || step != word || next.extent % 8 != 0 || next.axis == axis ||
      next.step != 1 || (transposed && element_bytes != 2) ||
      (word > 1 && (map.vector_axis() != axis || map.vector_length() != word))) {
    return {};
  }
  int count = 1;
  for (int index = word > 1 ? 1 : 0; index < PlaceLayout::capacity; ++index) {
    const int extent = map.values.modes[index].extent;
    count *= extent & -extent;
    if ((extent & (extent - 1)) != 0) break;
  }
  return {lesser(count, 4), 1 - contiguous_axis, transposed};
}

/// `layout` is a `SharedTile`, or a `Layout` from a row and a column to an offset in elements.
/// `map` gives the tile's shape and each thread's share. A step moves by one tile along axis
/// `Advance`, and from the last tile back to the first.
///
/// An access moves up to `Alignment` elements; by default, as many as the map and the layout allow.
/// With a tensor core's map it is `ldmatrix` or `stmatrix`, so whole warps load and store together.
template <class T, ThreadMap map, auto layout, int Advance = 1, int Alignment = 16 / sizeof(T)>
class RegularTileIterator {
  static constexpr bool is_tile = is_same<WithoutConst<decltype(layout)>, SharedTile>;
  static constexpr Place extents = extents_of(layout);
  static_assert(Advance == 0 || Advance == 1, "A tile's axes are 0 and 1.");
  static_assert(extents[0] > 0, "The layout must have two modes: rows and columns.");
  static_assert(extents[0] % map.shape[0] == 0 && extents[1] % map.shape[1] == 0,
                "The layout's shape must be a multiple of the thread map's.");
  static_assert(bits_in<T> % 8 == 0,
                "A tile iterator moves whole bytes. Hold 4-bit elements as Vector<T, 2>.");
  static_assert(Alignment > 0 && (Alignment & (Alignment - 1)) == 0 && Alignment * sizeof(T) <= 16,
                "The alignment counts elements. It must be a power of two, of at most 16 bytes.");

  static constexpr uint32_t tiles = extents[Advance] / map.shape[Advance];
  static constexpr int line = 16 / sizeof(T);
  static constexpr MatrixForm matrices =
      run_of(layout, 1, Alignment) == line   ? matrix_form(map, sizeof(T), 1)
      : run_of(layout, 0, Alignment) == line ? matrix_form(map, sizeof(T), 0)
                                             : MatrixForm{};

 public:
  using Element = T;
  using Tile = Fragment<T, map>;

  /// The elements in an access that is not of matrices.
  static constexpr int width = run_of(
      layout, map.vector_axis(), lesser(map.vector_length() & -map.vector_length(), Alignment));

  /// `array` is the shared address of offset 0, a multiple of 16. `tile` counts tiles down and
  /// across.
  ESTOC_DEVICE explicit RegularTileIterator(uint32_t array, Place tile = {},
                                            uint32_t thread = threadIdx.x)
      : array_(array), tile_(tile), thread_(thread) {
    if constexpr (is_tile) {
      static_assert(bytes_of(layout.type) == sizeof(T),
                    "The SharedTile's type must have the size of the iterator's element.");
    }
    // Plain bytes may carry any format of 8 bits.
    if constexpr (is_tile && is_number<T> && sizeof(T) <= 2 && !is_same<T, uint8_t>) {
      static_assert(data_type_of<T> == layout.type,
                    "The iterator's element must be of the SharedTile's type.");
    }
  }

  ESTOC_DEVICE explicit RegularTileIterator(const T* array, Place tile = {},
                                            uint32_t thread = threadIdx.x)
      : RegularTileIterator(isa::shared_address(array), tile, thread) {}

  ESTOC_DEVICE void advance(int count = 1) {
    const uint32_t forward = count >= 0 ? count : count % int{tiles} + int{tiles};
    tile_[Advance] = (tile_[Advance] + forward) % tiles;
  }

  ESTOC_DEVICE RegularTileIterator& operator++() {
    advance();
    return *this;
  }

  ESTOC_DEVICE Tile load() const {
    Tile tile;
    if constexpr (matrices.count > 0) {
      ESTOC_UNROLL
      for (int first = 0; first < Tile::size; first += matrix_values) {
        tile.set(first, bits_as<Vector<T, matrix_values>>(
                            isa::load_matrices<matrices.count, matrices.transposed>(
                                matrix_address(first / matrix_values))));
      }
    } else {
      // A loop over the modes for each value would use up the compiler's budget for unrolling.
      constexpr Places<map.values, width> offsets;
      const Place own = Tile::origin(thread_);
      ESTOC_UNROLL
      for (int first = 0; first < Tile::size; first += width) {
        tile.set(first, isa::shared_at<Vector<T, width>>(address_of(own, offsets[first / width])));
      }
    }
    return tile;
  }

  template <class U, ThreadMap other>
  ESTOC_DEVICE void store(const Fragment<U, other>& tile) const {
    require_same<Tile, Fragment<U, other>>();
    if constexpr (matrices.count > 0 && isa::can_store_matrices) {
      ESTOC_UNROLL
      for (int first = 0; first < Tile::size; first += matrix_values) {
        isa::store_matrices<matrices.transposed>(
            matrix_address(first / matrix_values),
            bits_as<Vector<uint32_t, matrices.count>>(tile.template vector<matrix_values>(first)));
      }
    } else {
      ESTOC_UNROLL
      for (int first = 0; first < Tile::size; first += width) {
        isa::shared_at<Vector<T, width>>(address<width>(first / width)) =
            tile.template vector<width>(first);
      }
    }
  }

  /// The shared address of one of this thread's runs of `Length` values.
  template <int Length>
  ESTOC_DEVICE uint32_t address(int run) const {
    constexpr PlaceLayout values = map.values;
    return address_of(Tile::origin(thread_), values(run * Length));
  }

 private:
  static constexpr int matrix_values = greater<int>(matrices.count * 4 / sizeof(T), 1);

  /// Each lane gives the address of one line of one matrix.
  ESTOC_DEVICE uint32_t matrix_address(int instruction) const {
    constexpr PlaceLayout values = map.values;
    constexpr Places<map.values, matrix_values> offsets;
    Place own = Tile::origin(thread_ / 32 * 32) + values(thread_ / 8 % matrices.count * (line / 4));
    own[matrices.line_axis] += thread_ % 8;
    return address_of(own, offsets[instruction]);
  }

  ESTOC_DEVICE uint32_t address_of(Place own, Place offset) const {
    [[maybe_unused]] constexpr auto place = layout;
    constexpr Place shape = map.shape;
    [[maybe_unused]] const Place rest = offset + tile_ * shape;
    if constexpr (!is_tile) {
      return array_ +
             sizeof(T) * offset_in<layout>(uint32_t(own[0] + rest[0]), uint32_t(own[1] + rest[1]));
    } else if constexpr (combines_by_xor(layout, map)) {
      constexpr uint32_t swizzled = layout.line_bytes - 16;
      // The tile's place may be known only at run time, so it stays apart from the constant.
      const uint32_t corner = place.offset(tile_ * shape);
      const uint32_t bytes = place.offset(offset);
      return array_ + (corner & ~swizzled) +
             (place.offset(own) ^ (corner & swizzled) ^ (bytes & swizzled)) + (bytes & ~swizzled);
    } else {
      return array_ + place.offset(own + rest);
    }
  }

  uint32_t array_;
  Place tile_;
  uint32_t thread_;
};

}  // namespace estoc
