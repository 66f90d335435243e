// Views a call's arrays, and takes its result and workspace from their framework.
#include "call.hpp"

#include <string>

#include "factors.hpp"

namespace estoc::python {

Call::Call(const char* operation, const char* first_name, nb::handle first, First allowed)
    : first_{operation, first_name, first},
      first_codes_{operation, first_name, allowed == first_is_factor ? codes_of(first) : first},
      kind_(kind_of(first_codes_)),
      first_view_(kind_.view(first_codes_)) {}

ArrayView Call::view(const Argument& operand) const {
  const ArrayKind& kind = kind_of(operand);
  if (&kind != &kind_) {
    operand.refuse(std::string("is ") + kind.noun() + " but " + first_.name + " is " + kind_.noun(),
                   "all arrays must be of one kind");
  }
  return kind_.view(operand);
}

Factor Call::factor(const char* name, nb::handle operand) const {
  return with_parts(view(name, codes_of(operand)), argument(name, operand));
}

Factor Call::with_parts(const ArrayView& codes, const Argument& operand) const {
  Factor factor(codes);
  if (find_kind(operand.value) != nullptr) return factor;
  const auto* scaled = as_instance<Scaled>(operand.value);
  if (const auto* packed =
          as_instance<Packed>(scaled != nullptr ? nb::handle(scaled->q) : operand.value)) {
    factor.packed = packed->shape;
  }
  if (scaled == nullptr) return factor;
  if (nb::isinstance<nb::float_>(scaled->scale)) {
    factor.scaling = {.number = nb::cast<double>(scaled->scale)};
  } else {
    const std::string name = std::string(operand.name) + "'s scale";
    factor.scaling = {.array = view(name.c_str(), scaled->scale), .block = scaled->block};
  }
  return factor;
}

nb::object Call::new_result(ArrayView& view) const {
  view.place = first_view_.place;
  return kind_.allocate(view);
}

nb::object Call::new_zeros(ArrayView& view) const {
  nb::object array = new_result(view);
  kind_.clear(array);
  return array;
}

ArrayView Call::given_result(const char* name, nb::handle out, std::optional<DataType> type) {
  const ArrayView given = view(name, out);
  if (type && *type != given.type) {
    argument(name, out).refuse(
        std::string("is ") + name_of(given.type) + " but out_dtype is " + name_of(*type),
        "they must agree");
  }
  given_results_.push_back(nb::borrow(out));
  return given;
}

void* Call::allocate_workspace(std::size_t bytes) {
  ArrayView words;
  words.rank = 1;
  words.extents[0] = ceil_div<int64_t>(static_cast<int64_t>(bytes), bytes_of(words.type));
  words.strides[0] = 1;
  const nb::gil_scoped_acquire locked;
  hold(new_result(words));
  return words.data;
}

}  // namespace estoc::python
