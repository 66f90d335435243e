// Reads and makes outlines.
#include "outline_kind.hpp"

namespace estoc::python {

ArrayView OutlineKind::view_of(nb::handle outline, const Argument& array) {
  const nb::object strides = outline.attr("strides");
  ArrayView view;
  view.type = data_type_named(text_of(outline.attr("dtype")), array);
  view.place = ArrayView::on_host;
  set_shape(view, outline.attr("shape"), array);
  for (int axis = 0; axis < view.rank; ++axis)
    view.strides[axis] = nb::cast<int64_t>(strides[axis]);
  return view;
}

ArrayView OutlineKind::view(const Argument& array) const { return view_of(array.value, array); }

nb::object OutlineKind::data_type(DataType type) const { return nb::str(name_of(type)); }

nb::object OutlineKind::allocate(ArrayView& view) const {
  return type_(data_type(view.type), tuple_of(view.extents, view.rank),
               tuple_of(view.strides, view.rank));
}

std::unique_ptr<ArrayKind> make_outline_kind(nb::handle module) {
  return std::make_unique<OutlineKind>(module);
}

}  // namespace estoc::python
