// A view of an `mdspan`: the standard library's, libcu++'s, or any type with their interface.
#pragma once

#include <type_traits>
#include <utility>

#include "estoc/core/mapped_view.hpp"

namespace estoc {

/// The mapping of an `mdspan` whose layout has no strides.
template <class Layout, int... Axes>
struct MdspanMapping {
  using At = Coord<sizeof...(Axes)>;

  Layout layout;

  ESTOC_HOST_DEVICE constexpr int64_t operator()(const At& at) const {
    return layout(static_cast<typename Layout::index_type>(at[Axes])...);
  }

  ESTOC_HOST_DEVICE constexpr int64_t capacity(const At& /*whole*/) const {
    return layout.required_span_size();
  }
};

/// A layout that is always strided gives a plain `TensorView<T, Rank>`.
template <class Mdspan>
constexpr auto from_mdspan(const Mdspan& span) {
  using T = typename Mdspan::element_type;
  constexpr int rank = Mdspan::rank();
  static_assert(rank > 0, "A view has at least one axis.");
  static_assert(
      is_same<typename Mdspan::data_handle_type, T*> && is_same<typename Mdspan::reference, T&>,
      "A view needs an mdspan whose accessor reads plain memory through a pointer.");
  return [&]<int... Axes>(std::integer_sequence<int, Axes...>) {
    const Coord<rank> extents{static_cast<int64_t>(span.extent(Axes))...};
    const MdspanMapping<typename Mdspan::mapping_type, Axes...> mapping{span.mapping()};
    if constexpr (Mdspan::is_always_strided()) {
      const int64_t first = span.empty() ? 0 : mapping({});
      return TensorView<T, rank>{
          span.data_handle() + first, extents, {static_cast<int64_t>(span.stride(Axes))...}};
    } else {
      return make_view(span.data_handle(), extents, mapping);
    }
  }(std::make_integer_sequence<int, rank>{});
}

}  // namespace estoc
