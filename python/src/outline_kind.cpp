// `estoc._calls.Outline`, an array with no memory. A call on those only describes its results.
#include "array_kind.hpp"

namespace estoc::python {
namespace {

class OutlineKind final : public ArrayKind {
 public:
  explicit OutlineKind(nb::handle module) : type_(module.attr("Outline")) {}

  [[nodiscard]] const char* noun() const override { return "an outline of an array"; }
  [[nodiscard]] bool has_memory() const override { return false; }

  [[nodiscard]] ArrayView view(const Argument& array) const override {
    const nb::object shape = array.value.attr("shape");
    const nb::object strides = array.value.attr("strides");
    ArrayView view;
    view.type = data_type_named(text_of(array.value.attr("dtype")), array);
    view.place = ArrayView::on_host;
    view.rank = checked_rank(nb::len(shape), array);
    for (int axis = 0; axis < view.rank; ++axis) {
      view.extents[axis] = nb::cast<int64_t>(shape[axis]);
      view.strides[axis] = nb::cast<int64_t>(strides[axis]);
    }
    return view;
  }

  [[nodiscard]] nb::object data_type(DataType type) const override {
    return nb::str(name_of(type));
  }

  [[nodiscard]] nb::object allocate(ArrayView& view) const override {
    return type_(data_type(view.type), tuple_of(view.extents, view.rank),
                 tuple_of(view.strides, view.rank));
  }

  void clear(nb::handle /*array*/) const override {}

 private:
  nb::object type_;
};

}  // namespace

std::unique_ptr<ArrayKind> make_outline_kind(nb::handle module) {
  return std::make_unique<OutlineKind>(module);
}

}  // namespace estoc::python
