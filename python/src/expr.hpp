// Traces a Python function into the library's `Epilogue`.
#pragma once

#include <vector>

#include "argument.hpp"
#include "estoc/expr.hpp"

namespace estoc::python {

/// What `estoc.per_group` returns.
struct PerGroup {
  nb::object value;
};

struct Traced {
  Epilogue epilogue;
  std::vector<nb::object> captured;  ///< Arrays that the function used. They follow its parameters.
  std::vector<bool> typed;           ///< Which results decide their own type.
  bool several = false;              ///< It returned a tuple or a list.
};

/// Calls the function with that many values. Nothing is kept for a later call, so nothing is stale.
Traced trace(const Argument& function, std::size_t products, std::size_t arguments);

/// A number, also as a NumPy scalar or as an array with no axis on the host.
std::optional<double> host_number(const Argument& argument);

/// The names of `estoc.expr`, and `per_group` in `top`.
void define_expressions(nb::module_& top);

}  // namespace estoc::python
