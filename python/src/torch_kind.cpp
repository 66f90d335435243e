// PyTorch's tensors, with no link to PyTorch's libraries and no Python code on the usual path.
#include <algorithm>

#include "array_kind.hpp"
#include "dlpack.hpp"
#include "estoc/error.hpp"
#include "estoc/host/dlpack.hpp"

namespace estoc::python {
namespace {

const dlpack::Exchange& exchange_of(nb::handle torch) {
  const nb::object capsule =
      nb::getattr(torch.attr("Tensor"), dlpack::Exchange::attribute, nb::none());
  const dlpack::Exchange* exchange = nullptr;
  if (PyCapsule_IsValid(capsule.ptr(), dlpack::Exchange::capsule_name) != 0) {
    exchange = static_cast<const dlpack::Exchange*>(
        PyCapsule_GetPointer(capsule.ptr(), dlpack::Exchange::capsule_name));
  }
  while (exchange != nullptr && exchange->major_version != 1) exchange = exchange->older_version;
  if (exchange == nullptr) {
    throw Error("PyTorch " + text_of(torch.attr("__version__")) +
                " lacks version 1 of DLPack's C exchange interface; use PyTorch 2.11 or later");
  }
  return *exchange;
}

DataType data_type_in(const dlpack::Tensor& tensor, const Argument& array) {
  for (const DataType type : data_types) {
    if (DlpackType::of(type) == DlpackType{tensor.dtype.code, tensor.dtype.bits}) return type;
  }
  const nb::object type = array.value.attr("dtype");
  return to_data_type({array.operation, array.name, type, array.may_be_bool});
}

/// Says why a tensor is not strided memory on a CPU or a CUDA GPU.
[[noreturn]] void refuse_storage(const Argument& array) {
  const nb::handle value = array.value;
  const std::string layout = text_of(value.attr("layout"));
  const std::string device = text_of(value.attr("device").attr("type"));
  if (layout != "torch.strided") array.refuse("has layout " + layout, "it must be torch.strided");
  if (device == "meta")
    throw NeedsOperator(array, "is on device meta", "here it must be on cpu or cuda");
  if (device != "cpu" && device != "cuda") {
    array.refuse("is on device " + device, "it must be on cpu or cuda");
  }
  const nb::object type = value.attr("dtype");
  to_data_type({array.operation, array.name, type});
  array.refuse("is a tensor with no strided memory of its own",
               "it must not be nested, freed or inside a torch.func transform");
}

/// `root.path[0].path[1]...`, or None if a part is missing.
nb::object optional_attribute(nb::handle root, std::initializer_list<const char*> path) {
  nb::object found = nb::borrow(root);
  for (const char* name : path) found = nb::getattr(found, name, nb::none());
  return found;
}

class TorchKind final : public ArrayKind {
 public:
  explicit TorchKind(nb::handle torch) : torch_(nb::borrow(torch)) {
    for (const DataType type : data_types)
      dtypes_[static_cast<int>(type)] = torch.attr(name_of(type));
  }

  [[nodiscard]] const char* noun() const override { return "a PyTorch tensor"; }

  [[nodiscard]] bool is_on_host(nb::handle array) const override {
    return nb::cast<bool>(array.attr("is_cpu"));
  }

  [[nodiscard]] ArrayView view(const Argument& array) const override {
    check_is_plain(array);
    dlpack::Tensor tensor{};
    if (exchange_.borrow(array.value.ptr(), &tensor) != 0) {
      PyErr_Clear();
      refuse_storage(array);
    }
    const auto [device_type, ordinal] = tensor.device;
    if (device_type != dlpack::cuda && device_type != dlpack::cpu) refuse_storage(array);
    ArrayView view;
    view.data = data_of(tensor);
    view.type = data_type_in(tensor, array);
    view.place = device_type == dlpack::cuda ? ordinal : ArrayView::on_host;
    view.rank = checked_rank(tensor.ndim, array);
    std::copy_n(tensor.shape, view.rank, view.extents.begin());
    std::copy_n(tensor.strides, view.rank, view.strides.begin());
    if (view.data == nullptr && !is_empty(view)) refuse_storage(array);
    view.conjugated = is_complex(view.type) && is_conjugated_(array.value).is(Py_True);
    check_needs_no_gradient(array);
    return view;
  }

  [[nodiscard]] nb::object data_type(DataType type) const override {
    return dtypes_[static_cast<int>(type)];
  }

  [[nodiscard]] nb::object allocate(ArrayView& view) const override {
    const nb::object extents = tuple_of(view.extents, view.rank);
    const nb::object strides = tuple_of(view.strides, view.rank);
    const nb::handle dtype = dtypes_[static_cast<int>(view.type)];
    nb::object array;
    if (is_current_gpu(view.place) && !empty_on_current_gpu_.is_none()) {
      array = empty_on_current_gpu_(extents, strides, dtype);
    } else {
      const std::string device = view.place < 0 ? "cpu" : "cuda:" + std::to_string(view.place);
      array = torch_.attr("empty_strided")(extents, strides, nb::arg("dtype") = dtype,
                                           nb::arg("device") = device.c_str());
    }
    dlpack::Tensor tensor{};
    if (exchange_.borrow(array.ptr(), &tensor) != 0) throw nb::python_error();
    view.data = data_of(tensor);
    return array;
  }

  void clear(nb::handle array) const override { array.attr("zero_")(); }

  [[nodiscard]] Queue queue(nb::handle /*array*/, int gpu) const override {
    void* current = nullptr;
    if (exchange_.current_stream(dlpack::cuda, gpu, &current) != 0) throw nb::python_error();
    return {static_cast<Stream>(current)};
  }

  /// Autograd then notices that a tensor which it saved has been overwritten.
  void mark_written(nb::handle array) const override { increment_version_(nb::make_tuple(array)); }

 private:
  /// Refuses tensors whose values are not the ones in their memory.
  void check_is_plain(const Argument& array) const {
    const nb::handle type = array.value.type();
    if (!type.is(tensor_type_) && !nb::getattr(type, dispatch_name_).is(plain_dispatch_)) {
      throw NeedsOperator(array, array.found_type(),
                          "here a subclass of Tensor must not define __torch_dispatch__");
    }
    if (is_negated_(array.value).is(Py_True)) {
      array.refuse("is lazily negated",
                   "its memory must hold its values, so pass its resolve_neg()");
    }
  }

  void check_needs_no_gradient(const Argument& array) const {
    if (nb::getattr(array.value, requires_grad_name_).is(Py_True) &&
        is_grad_enabled_().is(Py_True)) {
      throw NeedsOperator(array, "requires grad",
                          "this call has no gradient, so detach it or call under torch.no_grad()");
    }
    if (nb::cast<int>(nb::getattr(forward_mode_, level_name_)) >= 0 &&
        !forward_mode_.attr("unpack_dual")(array.value).attr("tangent").is_none()) {
      array.refuse("has a forward-mode tangent", "Estoc has only reverse mode, so pass its primal");
    }
  }

  [[nodiscard]] bool is_current_gpu(int place) const {
    return place >= 0 && nb::cast<int>(current_gpu_()) == place;
  }

  nb::object torch_;
  const dlpack::Exchange& exchange_ = exchange_of(torch_);
  std::array<nb::object, data_type_count> dtypes_;

  nb::object dispatch_name_ = interned("__torch_dispatch__");
  nb::object requires_grad_name_ = interned("requires_grad");
  nb::object level_name_ = interned("_current_level");

  nb::object tensor_type_ = torch_.attr("Tensor");
  nb::object plain_dispatch_ = tensor_type_.attr(dispatch_name_);
  nb::object is_negated_ = tensor_type_.attr("is_neg");
  nb::object is_conjugated_ = tensor_type_.attr("is_conj");
  nb::object is_grad_enabled_ = torch_.attr("is_grad_enabled");
  nb::object forward_mode_ = torch_.attr("autograd").attr("forward_ad");
  nb::object increment_version_ = torch_.attr("_C").attr("_increment_version");
  nb::object current_gpu_ = optional_attribute(torch_, {"_C", "_cuda_getDevice"});

  /// What torch.compile's code allocates with. It skips the argument parser and the dispatcher,
  /// which are over half the cost of `torch.empty`. DLPack's allocator gives no resizable tensor.
  nb::object empty_on_current_gpu_ =
      optional_attribute(torch_, {"_C", "_dynamo", "guards", "_empty_strided_cuda"});
};

}  // namespace

std::unique_ptr<ArrayKind> make_torch_kind(nb::handle torch) {
  return std::make_unique<TorchKind>(torch);
}

}  // namespace estoc::python
