// NumPy's arrays, read through their attributes: neither DLPack nor the buffer protocol gives
// ml_dtypes' bfloat16.
#include <algorithm>
#include <numeric>

#include "array_kind.hpp"

namespace estoc::python {
namespace {

void* data_of(nb::handle array) {
  const nb::object address = array.attr("__array_interface__")["data"][0];
  return PyLong_AsVoidPtr(address.ptr());
}

class NumpyKind final : public ArrayKind {
 public:
  explicit NumpyKind(nb::handle numpy)
      : empty_(numpy.attr("empty")), masked_array_(numpy.attr("ma").attr("MaskedArray")) {}

  [[nodiscard]] const char* noun() const override { return "a NumPy array"; }
  [[nodiscard]] bool is_on_host(nb::handle /*array*/) const override { return true; }

  [[nodiscard]] ArrayView view(const Argument& array) const override {
    const nb::handle value = array.value;
    if (nb::isinstance(value, masked_array_)) {
      array.refuse("is a masked array", "Estoc cannot honour a mask, so pass its filled()");
    }
    ArrayView view;
    view.type = numpy_data_type(value.attr("dtype"), array);
    view.data = data_of(value);
    view.place = ArrayView::on_host;
    view.writable = nb::cast<bool>(value.attr("flags").attr("writeable"));
    set_shape(view, value.attr("shape"), array);
    set_byte_strides(view, value.attr("strides"), array);
    return view;
  }

  [[nodiscard]] nb::object data_type(DataType type) const override { return numpy_type_name(type); }

  [[nodiscard]] nb::object allocate(ArrayView& view) const override {
    // `empty` makes the axes in the order of their strides, and `transpose` puts them in the
    // view's.
    std::array<int64_t, ArrayView::max_rank> order{};
    const std::span axes = std::span(order).first(view.rank);
    std::iota(axes.begin(), axes.end(), 0);
    if (!is_empty(view))
      std::ranges::stable_sort(axes, std::greater(),
                               [&](int64_t axis) { return view.strides[axis]; });
    auto extents = order;
    auto places = order;
    for (int place = 0; place < view.rank; ++place) {
      extents[place] = view.extents[order[place]];
      places[order[place]] = place;
    }
    nb::object array = empty_(tuple_of(extents, view.rank), data_type(view.type));
    if (!std::ranges::is_sorted(axes)) array = array.attr("transpose")(tuple_of(places, view.rank));
    view.data = data_of(array);
    return array;
  }

  void clear(nb::handle array) const override { array.attr("fill")(0); }

 private:
  nb::object empty_;
  nb::object masked_array_;
};

}  // namespace

std::unique_ptr<ArrayKind> make_numpy_kind(nb::handle numpy) {
  return std::make_unique<NumpyKind>(numpy);
}

}  // namespace estoc::python
