// Named arguments that a function takes one by one, so that any left over can be refused.
#pragma once

#include <optional>

#include "argument.hpp"

namespace estoc::python {

class Keywords {
 public:
  /// `named` is a dict, which is left as it is.
  Keywords(const char* operation, nb::handle named) : operation_(operation) { left_.update(named); }

  [[nodiscard]] const char* operation() const { return operation_; }
  [[nodiscard]] bool has(const char* name) const { return left_.contains(name); }

  void put(const char* name, nb::handle value) {
    if (has(name)) Argument{operation_, name, value}.refuse("is given twice", "give it once");
    left_[name] = value;
  }

  /// Nothing if it is absent or None. The value lives as long as the caller's arguments do.
  std::optional<Argument> take(const char* name) {
    known_ += (known_.empty() ? "" : ", ") + std::string(name);
    const nb::object value = left_.attr("pop")(name, nb::none());
    if (value.is_none()) return {};
    return Argument{operation_, name, value};
  }

  /// None if it is absent.
  nb::handle take_value(const char* name) {
    const auto given = take(name);
    return given ? given->value : Py_None;
  }

  Argument require(const char* name) {
    if (const auto given = take(name)) return *given;
    Argument{operation_, name, {}}.refuse("is missing", "a problem needs a and b, or m, n and k");
  }

  void finish() const {
    for (const auto [name, value] : left_) {
      Argument{operation_, text_of(name).c_str(), value}.refuse("is not a keyword here",
                                                                "those are " + known_);
    }
  }

 private:
  const char* operation_;
  nb::dict left_;
  std::string known_;
};

}  // namespace estoc::python
