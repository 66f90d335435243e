// Finds the framework that an array belongs to, and holds what the frameworks' adapters share.
#include "array_kind.hpp"

#include <algorithm>

namespace estoc::python {
namespace {

struct Framework {
  const char* module_name;
  const char* array_type_name;
  std::unique_ptr<ArrayKind> (*make_kind)(nb::handle module);

  // Set at its first array. They are never freed, because the interpreter is gone by then.
  PyTypeObject* array_type = nullptr;
  const ArrayKind* kind = nullptr;

  /// Sets the two above if `array` is this framework's.
  bool load_for(nb::handle array) {
    const nb::handle module = PyDict_GetItemString(PyImport_GetModuleDict(), module_name);
    if (!module.is_valid()) return false;
    nb::object type = nb::getattr(module, array_type_name, nb::none());
    auto* const type_object = reinterpret_cast<PyTypeObject*>(type.ptr());
    if (!type.is_type() || !PyObject_TypeCheck(array.ptr(), type_object)) return false;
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
  static constinit std::array frameworks{Framework{"torch", "Tensor", make_torch_kind},
                                         Framework{"numpy", "ndarray", make_numpy_kind},
                                         Framework{"estoc._calls", "Outline", make_outline_kind}};
  for (Framework& framework : frameworks) {
    if (framework.array_type == nullptr
            ? framework.load_for(array)
            : PyObject_TypeCheck(array.ptr(), framework.array_type) != 0) {
      return framework.kind;
    }
  }
  return nullptr;
}

const ArrayKind& kind_of(const Argument& array) {
  if (const ArrayKind* kind = find_kind(array.value)) return *kind;
  constexpr const char* rule = "it must be a NumPy array or a PyTorch tensor";
  if (nb::isinstance(array.value, nb::module_::import_("estoc._calls").attr("Composite")))
    throw NeedsOperator(array, array.found_type(), rule);
  array.refuse(array.found_type(), rule);
}

int checked_rank(std::size_t rank, const Argument& array) {
  if (rank > ArrayView::max_rank) {
    array.refuse("has " + std::to_string(rank) + " axes",
                 "an array may have at most " + std::to_string(ArrayView::max_rank));
  }
  return static_cast<int>(rank);
}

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
