// JAX's arrays, which show no memory, and the buffers that XLA lends when it runs a call of theirs.
#include "dlpack.hpp"
#include "outline_kind.hpp"

namespace estoc::python {
namespace {

/// It serves to check and to explain a call, which `estoc.jax` then gives to XLA.
class JaxKind final : public OutlineKind {
 public:
  JaxKind() { nb::module_::import_("estoc.jax"); }  // It makes pytrees of Estoc's types.

  [[nodiscard]] const char* noun() const override { return "a JAX array"; }

  [[nodiscard]] bool has_memory(const Argument& first) const override {
    throw NeedsOperator(first, "is a JAX array",
                        "this function needs its memory, so use NumPy arrays, with jax.device_get "
                        "before and jax.device_put after");
  }

  [[nodiscard]] ArrayView view(const Argument& array) const override {
    ArrayView view;
    view.type = data_type_named(text_of(array.value.attr("dtype")), array);
    view.place = ArrayView::on_host;
    set_shape(view, array.value.attr("shape"), array);
    int64_t stride = 1;
    for (int axis = view.rank - 1; axis >= 0; --axis) {
      view.strides[axis] = stride;
      stride *= view.extents[axis];
    }
    return view;
  }
};

/// `estoc.jax._lowering.Buffer`. Every result is given, so nothing is allocated.
class XlaBufferKind final : public OutlineKind {
 public:
  [[nodiscard]] const char* noun() const override { return "a buffer of XLA's"; }
  [[nodiscard]] bool has_memory(const Argument& /*first*/) const override { return true; }

  [[nodiscard]] ArrayView view(const Argument& array) const override {
    ArrayView view = view_of(array.value.attr("outline"), array);
    const nb::object capsule = array.value.attr("memory").attr("__dlpack__")();
    // The capsule's `DLManagedTensor` starts with its tensor.
    const auto* tensor =
        static_cast<const dlpack::Tensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
    if (tensor == nullptr) throw nb::python_error();
    const auto [device_type, ordinal] = tensor->device;
    if (device_type != dlpack::cuda && device_type != dlpack::cpu)
      array.refuse("is on another kind of device", "it must be on a CPU or a CUDA GPU");
    view.data = data_of(*tensor);
    view.place = device_type == dlpack::cuda ? ordinal : ArrayView::on_host;
    return view;
  }

  [[nodiscard]] Queue queue(nb::handle array, int /*gpu*/) const override {
    const nb::object stream = array.attr("context").attr("stream");
    return {static_cast<Stream>(PyLong_AsVoidPtr(stream.ptr())), false};
  }
};

}  // namespace

std::unique_ptr<ArrayKind> make_jax_kind(nb::handle /*jax*/) { return std::make_unique<JaxKind>(); }

std::unique_ptr<ArrayKind> make_xla_buffer_kind(nb::handle /*module*/) {
  return std::make_unique<XlaBufferKind>();
}

}  // namespace estoc::python
