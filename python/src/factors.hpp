// The operands that are more than an array: `estoc.Packed` and `estoc.Scaled`.
#pragma once

#include "argument.hpp"
#include "estoc/factor.hpp"

namespace estoc::python {

using Block = std::optional<std::array<int64_t, 2>>;

struct Packed {
  nb::object data;
  PackedShape shape;
};

struct Scaled {
  nb::object q;      ///< An array or a `Packed`.
  nb::object scale;  ///< An array or a float.
  Block block;
};

/// Null if the value is of another type.
template <class T>
const T* as_instance(nb::handle value) {
  return nb::isinstance<T>(value) && nb::inst_ready(value) ? nb::inst_ptr<T>(value) : nullptr;
}

/// The array that holds the codes of a `Packed` or a `Scaled`. Any other value is its own.
nb::handle codes_of(nb::handle operand);

/// The number of axes of an array, a `Packed` or a `Scaled`, or zero for anything else.
int rank_of(nb::handle operand);

/// None, or two sides. With `whole`, a side of None or -1 gives that.
Block to_block(const Argument& block, std::optional<int64_t> whole = {});

/// `Packed`, `Scaled` and `scaled`.
void define_factors(nb::module_& module);

}  // namespace estoc::python
