// Converts the arguments of one call in `estoc.layout`, and names them in its refusal.
#pragma once

#include "argument.hpp"
#include "estoc/core/error.hpp"
#include "estoc/core/layout.hpp"

namespace estoc::python {

class LayoutCall {
 public:
  explicit LayoutCall(const char* operation) : operation_(operation) {}

  /// From a `Layout`, its text, or an integer `n` that stands for `n:1`.
  Layout layout(const char* name, nb::handle value);

  /// From a tuple or list of those, each of which becomes a top-level mode.
  Layout modes(const char* name, nb::handle values);

  /// From integers in nested tuples or lists. Strides of None are column-major.
  Layout nested(nb::handle shape, nb::handle stride);

  int64_t integer(const char* name, nb::handle value);

  /// Calls the library. A refusal's sentence follows the arguments that were converted so far.
  template <class Function>
  auto run(const Function& function) const {
    try {
      return function();
    } catch (const Error& error) {
      refuse(error);
    }
  }

  [[noreturn]] void refuse(const Error& cause) const;

 private:
  void note(const char* name, const std::string& text);

  const char* operation_;
  std::string found_;
};

/// `rule` is for an argument of another type.
int64_t to_integer(const Argument& argument, const char* rule);

}  // namespace estoc::python
