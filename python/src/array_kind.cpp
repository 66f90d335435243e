// Finds the framework that an array belongs to, and holds what the frameworks' adapters share.
#include "array_kind.hpp"

#include <algorithm>
#include <utility>

namespace estoc::python {
namespace {

struct Framework {
  const char* module_name;
  const char* array_type_name;
  std::unique_ptr<ArrayKind> (*make_kind)(nb::handle module);
  bool has_virtual_subclasses = false;  ///< Only `isinstance` knows those, and it is slower.

  // Set at its first array. They are never freed, because the interpreter is gone by then.
  PyTypeObject* array_type = nullptr;
  const ArrayKind* kind = nullptr;

  [[nodiscard]] bool is_instance(nb::handle array, PyTypeObject* type) const {
    return has_virtual_subclasses ? nb::isinstance(array, nb::handle(type))
                                  : PyObject_TypeCheck(array.ptr(), type) != 0;
  }

  /// Sets the two above if `array` is this framework's.
  bool load_for(nb::handle array) {
    const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
    if (!module.is_valid()) return false;
    nb::object type = nb::getattr(module, array_type_name, nb::none());
    auto* const type_object = reinterpret_cast<PyTypeObject*>(type.ptr());
    if (!type.is_type() || !is_instance(array, type_object)) return false;
    std::unique_ptr<ArrayKind> made = make_kind(module);
    if (kind == nullptr) {  // Making it may have let another thread in first.
      kind = made.release();
      array_type = reinterpret_cast<PyTypeObject*>(type.release().ptr());
    }
    return true;
  }
};

}  // namespace

const ArrayKind* find_kind(nb::handle array) {
  static constinit std::array frameworks{
      Framework{"torch", "Tensor", make_torch_kind},
      Framework{"cupy", "ndarray", make_cupy_kind},
      Framework{"numpy", "ndarray", make_numpy_kind},
      Framework{"estoc._calls", "Outline", make_outline_kind},
      Framework{"estoc.jax._lowering", "Buffer", make_xla_buffer_kind},
      Framework{"jax", "Array", make_jax_kind, true},
  };
  for (const Framework& framework : frameworks) {
    if (framework.kind != nullptr && framework.is_instance(array, framework.array_type))
      return framework.kind;
  }
  if (nb::inst_check(array) || PyFloat_CheckExact(array.ptr()) || PyLong_CheckExact(array.ptr()))
    return nullptr;
  for (Framework& framework : frameworks) {
    // Another thread may have loaded it since the loop above.
    if (framework.kind == nullptr ? framework.load_for(array)
                                  : framework.is_instance(array, framework.array_type))
      return framework.kind;
  }
  return nullptr;
}

const ArrayKind& kind_of(const Argument& array) {
  if (const ArrayKind* kind = find_kind(array.value)) return *kind;
  if (nb::isinstance(array.value, nb::module_::import_("estoc._calls").attr("Composite")))
    throw NeedsOperator(array, array.found_type(), array_rule);
  array.refuse(array.found_type(), array_rule);
}

int checked_rank(std::size_t rank, const Argument& array) {
  if (rank > ArrayView::max_rank) {
    array.refuse("has " + std::to_string(rank) + " axes",
                 "an array may have at most " + std::to_string(ArrayView::max_rank));
  }
  return static_cast<int>(rank);
}

void set_shape(ArrayView& view, nb::handle shape, const Argument& array) {
  const auto sides = nb::cast<nb::tuple>(shape);
  view.rank = checked_rank(sides.size(), array);
  for (int axis = 0; axis < view.rank; ++axis) {
    if (!nb::try_cast(sides[axis], view.extents[axis]))
      array.refuse("has shape " + text_of(shape), "each size must be a known integer");
  }
}

void set_byte_strides(ArrayView& view, nb::handle strides, const Argument& array) {
  const auto all = nb::cast<nb::tuple>(strides);
  const int size = bytes_of(view.type);
  for (int axis = 0; axis < view.rank; ++axis) {
    const auto bytes = nb::cast<int64_t>(all[axis]);
    if (bytes % size != 0 && view.extents[axis] > 1 && !is_empty(view)) {
      array.refuse(
          "has a stride of " + std::to_string(bytes) + " bytes on axis " + std::to_string(axis),
          "it must be a multiple of the element's " + std::to_string(size) + " bytes");
    }
    view.strides[axis] = bytes / size;
  }
}

DataType numpy_data_type(nb::handle dtype, const Argument& array) {
  // NumPy spells a name in Python code, so the latest object of each type is remembered.
  static constinit std::array<nb::handle, data_type_count> known{};
  for (const DataType type : data_types) {
    if (known[static_cast<int>(type)].is(dtype)) return type;
  }
  if (!nb::cast<bool>(dtype.attr("isnative")))
    array.refuse("is byte-swapped", "its bytes must be in this machine's order");
  const std::string name = text_of(dtype);
  const DataType type = data_type_named(name, array);
  if (name == name_of(type))
    std::exchange(known[static_cast<int>(type)], dtype.inc_ref()).dec_ref();
  return type;
}

nb::object numpy_type_name(DataType type) {
  if (type == DataType::bf16 || type == DataType::e4m3 || type == DataType::e5m2) {
    nb::module_::import_("ml_dtypes");  // It teaches NumPy these names.
  }
  return nb::str(name_of(type));
}

nb::object interned(const char* name) { return nb::steal(PyUnicode_InternFromString(name)); }

bool is_empty(const ArrayView& view) {
  return std::ranges::count(std::span(view.extents).first(view.rank), 0) > 0;
}

nb::object tuple_of(std::span<const int64_t> values, int rank) {
  nb::object tuple = nb::steal(PyTuple_New(rank));
  if (!tuple.is_valid()) throw nb::python_error();
  for (int axis = 0; axis < rank; ++axis) {
    PyTuple_SetItem(tuple.ptr(), axis, nb::cast(values[axis]).release().ptr());
  }
  return tuple;
}

}  // namespace estoc::python
