// CuPy's arrays, read through their attributes: CuPy's DLPack export has no fp8, and allocates.
#include "array_kind.hpp"

namespace estoc::python {
namespace {

class CupyKind final : public ArrayKind {
 public:
  explicit CupyKind(nb::handle cupy) : cupy_(nb::borrow(cupy)) {}

  [[nodiscard]] const char* noun() const override { return "a CuPy array"; }

  [[nodiscard]] ArrayView view(const Argument& array) const override {
    const nb::handle value = array.value;
    const nb::object memory = value.attr(data_name_);
    ArrayView view;
    view.type = numpy_data_type(value.attr(dtype_name_), array);
    view.data = address_in(memory);
    view.place = gpu_of(memory);
    set_shape(view, value.attr(shape_name_), array);
    set_byte_strides(view, value.attr(strides_name_), array);
    return view;
  }

  [[nodiscard]] nb::object data_type(DataType type) const override {
    nb::object& known = dtypes_[static_cast<int>(type)];
    if (!known.is_valid()) known = cupy_.attr("dtype")(numpy_type_name(type));
    return known;
  }

  /// Around memory that it is given, CuPy makes arrays even of types that it has no kernels for.
  [[nodiscard]] nb::object allocate(ArrayView& view) const override {
    int64_t bytes = bytes_of(view.type);
    auto byte_strides = view.strides;
    for (int axis = 0; axis < view.rank; ++axis) {
      byte_strides[axis] *= bytes_of(view.type);
      if (__builtin_mul_overflow(bytes, view.extents[axis], &bytes)) throw std::bad_alloc();
    }
    const nb::object memory = on_gpu(view.place, [&] { return allocate_(bytes); });
    view.data = address_in(memory);
    return array_type_(tuple_of(view.extents, view.rank), data_type(view.type), memory,
                       tuple_of(byte_strides, view.rank));
  }

  void clear(nb::handle array) const override {
    const nb::object memory = array.attr(data_name_);
    on_gpu(gpu_of(memory), [&] { return memory.attr("memset_async")(0, array.attr("nbytes")); });
  }

  /// CuPy's pool knows nothing of graphs: it would lend a captured workspace to later arrays.
  [[nodiscard]] Queue queue(nb::handle /*array*/, int gpu) const override {
    const nb::object current = current_stream_(gpu);
    auto* const stream = static_cast<Stream>(address_in(current));
    return {stream, stream == nullptr || !nb::cast<bool>(current.attr(is_capturing_name_)())};
  }

 private:
  /// Of a `MemoryPointer` or a stream.
  [[nodiscard]] void* address_in(nb::handle holder) const {
    const nb::object address = holder.attr(ptr_name_);
    return PyLong_AsVoidPtr(address.ptr());
  }

  [[nodiscard]] int gpu_of(nb::handle memory) const {
    return nb::cast<int>(memory.attr(device_id_name_));
  }

  /// CuPy allocates and clears on the current GPU, whichever the arrays are on.
  nb::object on_gpu(int gpu, const auto& action) const {
    const int before = nb::cast<int>(current_gpu_());
    if (before == gpu) return action();
    set_gpu_(gpu);
    nb::object result;
    try {
      result = action();
    } catch (...) {
      set_gpu_(before);
      throw;
    }
    set_gpu_(before);
    return result;
  }

  nb::object cupy_;
  mutable std::array<nb::object, data_type_count> dtypes_;

  nb::object data_name_ = interned("data");
  nb::object device_id_name_ = interned("device_id");
  nb::object dtype_name_ = interned("dtype");
  nb::object is_capturing_name_ = interned("is_capturing");
  nb::object ptr_name_ = interned("ptr");
  nb::object shape_name_ = interned("shape");
  nb::object strides_name_ = interned("strides");

  nb::object array_type_ = cupy_.attr("ndarray");
  nb::object allocate_ = cupy_.attr("cuda").attr("alloc");
  nb::object current_stream_ = cupy_.attr("cuda").attr("get_current_stream");
  nb::object current_gpu_ = cupy_.attr("cuda").attr("runtime").attr("getDevice");
  nb::object set_gpu_ = cupy_.attr("cuda").attr("runtime").attr("setDevice");
};

}  // namespace

std::unique_ptr<ArrayKind> make_cupy_kind(nb::handle cupy) {
  return std::make_unique<CupyKind>(cupy);
}

}  // namespace estoc::python
