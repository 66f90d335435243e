// Shows what an operand is made of, in a way that torch.compile can read.
#pragma once

#include <array>

#include "argument.hpp"

namespace estoc::python {

/// Gives a class the attribute `_parts`, which is `Parts(self)`. It is not a property, because
/// torch.compile would have to trace that one's function.
template <class T, nb::tuple (*Parts)(const T&)>
nb::type_slots parts_slot() {
  const auto get = [](PyObject* self, void* /*closure*/) noexcept -> PyObject* {
    try {
      if (nb::inst_ready(self)) return Parts(*nb::inst_ptr<T>(self)).release().ptr();
      PyErr_SetString(PyExc_AttributeError, "it has not been initialised");
    } catch (const std::exception& error) {
      PyErr_SetString(PyExc_RuntimeError, error.what());
    }
    return nullptr;
  };
  static std::array<PyGetSetDef, 2> attributes{{{"_parts", get, nullptr, nullptr, nullptr}, {}}};
  static const std::array<PyType_Slot, 2> slots{{{Py_tp_getset, attributes.data()}, {}}};
  return slots.data();
}

}  // namespace estoc::python
