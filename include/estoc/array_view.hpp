// The operand of a library call: a view whose type, rank and place are run-time values.
#pragma once

#include <array>
#include <type_traits>
#include <vector>

#include "estoc/core/data_type.hpp"
#include "estoc/core/tensor_view.hpp"
#include "estoc/error.hpp"

namespace estoc {

/// Any strided `TensorView` converts to this. Strides count elements, and may be zero or negative.
struct ArrayView {
  static constexpr int max_rank = 8;
  static constexpr int on_host = -1;
  static constexpr int unknown_place = -2;  ///< The library asks the driver.

  void* data = nullptr;
  DataType type = DataType::f32;
  int rank = 0;
  std::array<int64_t, max_rank> extents{};
  std::array<int64_t, max_rank> strides{};
  int place = unknown_place;  ///< A GPU's ordinal, or one of the two constants above.
  bool writable = true;
  bool conjugated = false;  ///< Complex elements stand for the conjugates of what memory holds.

  ArrayView() = default;

  template <class T, int Rank>
  ArrayView(const TensorView<T, Rank>& view)  // NOLINT(*-explicit-*)
      : type(data_type_of<T>), rank(Rank), writable(!std::is_const_v<T>) {
    static_assert(Rank <= max_rank, "An operand may have at most 8 axes.");
    if constexpr (is_packed<T>) {
      if (view.data.is_high_half()) throw Error("an operand of 4-bit elements starts mid-byte");
      data = const_cast<std::remove_const_t<T>*>(view.data.byte());
    } else {
      data = const_cast<std::remove_const_t<T>*>(view.data);
    }
    for (int axis = 0; axis < Rank; ++axis) {
      extents[axis] = view.extents[axis];
      strides[axis] = view.strides[axis];
    }
  }
};

/// One array, or several in braces.
template <class View>
struct OneOrMore : std::vector<View> {
  using Base = std::vector<View>;

  OneOrMore() = default;
  OneOrMore(Base all) : Base(std::move(all)) {}  // NOLINT(*-explicit-*)
  OneOrMore(std::initializer_list<View> all) : Base(all) {}

  template <class One>
    requires std::is_convertible_v<const One&, View>
  OneOrMore(const One& one) : Base{View(one)} {}  // NOLINT(*-explicit-*)
};

using ArrayViews = OneOrMore<ArrayView>;

}  // namespace estoc
