// Walks over the tiles of a matrix in global memory, and touches nothing outside it.
#pragma once

#include "estoc/core/tensor_view.hpp"
#include "estoc/tile/fragment.hpp"

namespace estoc {

/// `map` gives the tile's shape and each thread's share, and `Mapping` is the view's layout. A step
/// moves by one tile along axis `Advance`, up to 2^30 elements from where the iterator was made.
///
/// An access moves `Alignment` elements where the view's address and strides allow that, and single
/// elements elsewhere. So any view works, and alignment changes only the speed.
template <class T, ThreadMap map, int Advance = 1, int Alignment = 1, class Mapping = Strided>
class PredicatedTileIterator {
  static_assert(Advance == 0 || Advance == 1, "A tile's axes are 0 and 1.");
  static_assert(bits_in<T> % 8 == 0,
                "A tile iterator moves whole bytes. For 4-bit elements, walk as_pairs(view).");
  static_assert(Alignment > 0 && (Alignment & (Alignment - 1)) == 0 && Alignment * sizeof(T) <= 16,
                "The alignment counts elements. It must be a power of two, of at most 16 bytes.");
  static_assert(map.vector_length() % greater(Alignment, 1) == 0,
                "The alignment must divide the length of the thread map's vectors.");

  static constexpr bool strided = is_same<Mapping, Strided>;
  static constexpr int along = map.vector_axis();

 public:
  using Element = WithoutConst<T>;
  using Tile = Fragment<Element, map>;
  using Access = Vector<Element, Alignment>;
  static constexpr int accesses = Tile::size / Alignment;

  /// `origin` is the first tile's corner, which may lie outside the view.
  ESTOC_DEVICE PredicatedTileIterator(const TensorView<T, 2, Mapping>& view, Coord<2> origin,
                                      uint32_t thread = threadIdx.x)
      : view_(view.moved(origin + Tile::origin(thread))) {
    constexpr int64_t reach = 1 << 30;
    ESTOC_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t start = greater<int64_t>(origin[axis] - reach, 0);
      at_[axis] = uint32_t(greater(origin[axis] - start, -reach - 1)) + Tile::origin(thread)[axis];
      end_[axis] = uint32_t(lesser(greater<int64_t>(view.extents[axis] - start, 0), 2 * reach));
    }
    if constexpr (strided && Alignment > 1) {
      aligned_ = view.strides[along] == 1 && origin[along] % Alignment == 0 &&
                 view.strides[1 - along] % Alignment == 0 &&
                 reinterpret_cast<uint64_t>(view.data) % sizeof(Access) == 0;
    }
  }

  /// Promises that every access is contiguous and aligned, which leaves out the code for the rest.
  ESTOC_DEVICE void assume_aligned() { aligned_ = true; }

  /// From now on every element counts as outside.
  ESTOC_DEVICE void close() { end_[Advance] = 0; }

  ESTOC_DEVICE void advance(int tiles = 1) {
    constexpr int side = map.shape[Advance];
    if constexpr (strided) {
      view_.data += int64_t{tiles} * side * view_.strides[Advance];
    } else {
      view_.origin[Advance] += tiles * side;  // A mapping need not be assignable.
    }
    at_[Advance] += tiles * side;
  }

  ESTOC_DEVICE PredicatedTileIterator& operator++() {
    advance();
    return *this;
  }

  /// Elements outside the view become `outside`.
  ESTOC_DEVICE Tile load(Element outside = {}) const {
    Tile tile;
    if (by_accesses()) {
      ESTOC_UNROLL
      for (int access = 0; access < accesses; ++access) {
        Access some = filled<Access>(outside);
        if (starts_inside(access)) some = *reinterpret_cast<const Access*>(address(access));
        tile.set(access * Alignment, some);
      }
    } else {
      Tile singly;
      for_elements(
          [&](int index, bool wanted, const T* from) { singly[index] = wanted ? *from : outside; });
      tile = singly;
    }
    return tile;
  }

  template <class U, ThreadMap other>
  ESTOC_DEVICE void store(const Fragment<U, other>& tile) const {
    static_assert(!is_same<T, const Element>, "A view of const elements cannot be stored to.");
    require_same<Tile, Fragment<U, other>>();
    if (by_accesses()) {
      ESTOC_UNROLL
      for (int access = 0; access < accesses; ++access) {
        const Access some = tile.template vector<Alignment>(access * Alignment);
        if (starts_inside(access)) *reinterpret_cast<Access*>(address(access)) = some;
      }
    } else {
      const Tile singly = tile;
      for_elements([&](int index, bool wanted, T* to) {
        if (wanted) *to = singly[index];
      });
    }
  }

  // The parts of `load` and `store`, for other ways to copy.
  ESTOC_DEVICE bool aligned() const { return aligned_; }

  /// Whether each access is aligned, and all inside the view or all outside.
  ESTOC_DEVICE bool by_accesses() const {
    if constexpr (Alignment == 1) {
      return true;
    } else {
      constexpr uint32_t last = map.values(Tile::size - 1)[along];
      const bool whole =
          int{end_[along] % Alignment == 0} | int{end_[along] - at_[along] - 1 >= last};
      return whole && aligned_;
    }
  }

  ESTOC_DEVICE bool starts_inside(int access) const { return inside(offset_of(access)); }

  /// How many elements of an access lie inside the view. They are its first.
  ESTOC_DEVICE int elements_inside(int access) const {
    const Place offset = offset_of(access);
    const uint32_t position = at_[along] + offset[along];
    const int left =
        position < end_[along] ? lesser<uint32_t>(end_[along] - position, Alignment) : 0;
    return at_[1 - along] + offset[1 - along] < end_[1 - along] ? left : 0;
  }

  ESTOC_DEVICE T* address(int access) const {
    const Place offset = offset_of(access);
    if constexpr (strided && Alignment > 1) {
      return view_.data + offset[1 - along] * view_.strides[1 - along] + offset[along];
    } else {
      return locate(offset);
    }
  }

 private:
  ESTOC_DEVICE static Place offset_of(int access) {
    constexpr PlaceLayout values = map.values;
    return values(access * Alignment);
  }

  ESTOC_DEVICE bool inside(Place offset) const {
    return int{at_[0] + offset[0] < end_[0]} & int{at_[1] + offset[1] < end_[1]};
  }

  /// A mapping may look things up, so it is asked only about the view's own elements.
  ESTOC_DEVICE T* locate(Place offset) const {
    if constexpr (!strided) {
      if (!inside(offset)) return view_.data;
    }
    return &view_[Coord<2>(offset)];
  }

  /// A large tile stays a loop, and so passes through local memory. Unrolled, its addresses would
  /// take the registers that the aligned path needs.
  template <class Action>
  ESTOC_DEVICE void for_elements(const Action& action) const {
    constexpr PlaceLayout values = map.values;
#pragma unroll(Tile::size <= 32 ? Tile::size : 4)
    for (int index = 0; index < Tile::size; ++index) {
      const Place offset = values(index);
      action(index, inside(offset), locate(offset));
    }
  }

  TensorView<T, 2, Mapping> view_;  ///< It starts at this thread's first element.
  // Unsigned, so that one comparison finds what lies before the view and what lies after it.
  Coord<2, uint32_t> at_;
  Coord<2, uint32_t> end_;
  bool aligned_ = Alignment == 1;
};

/// The same, with the element and the layout taken from `view`.
template <ThreadMap map, int Advance = 1, int Alignment = 1, class T, int Rank, class Mapping>
ESTOC_DEVICE auto global_tiles(const TensorView<T, Rank, Mapping>& view, Coord<2> origin) {
  static_assert(Rank == 2, "A tile iterator walks a matrix. Pick one with slice_at<0>(view, i).");
  return PredicatedTileIterator<T, map, Advance, Alignment, Mapping>(view, origin);
}

}  // namespace estoc
