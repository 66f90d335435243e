// `estoc._calls.Outline`, an array with no memory. A call on those only describes its results.
#pragma once

#include "array_kind.hpp"

namespace estoc::python {

class OutlineKind : public ArrayKind {
 public:
  explicit OutlineKind(nb::handle module = nb::module_::import_("estoc._calls"))
      : type_(module.attr("Outline")) {}

  [[nodiscard]] const char* noun() const override { return "an outline of an array"; }
  [[nodiscard]] bool has_memory(const Argument& /*first*/) const override { return false; }
  [[nodiscard]] ArrayView view(const Argument& array) const override;
  [[nodiscard]] nb::object data_type(DataType type) const override;
  [[nodiscard]] nb::object allocate(ArrayView& view) const override;
  void clear(nb::handle array) const override { array.attr("starts_as_zeros") = true; }

 protected:
  [[nodiscard]] static ArrayView view_of(nb::handle outline, const Argument& array);

 private:
  nb::object type_;
};

}  // namespace estoc::python
