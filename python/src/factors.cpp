// Binds `Packed` and `Scaled`, as far as they are views: their shapes, transposes and parts.
#include "factors.hpp"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "call.hpp"
#include "estoc/weights.hpp"
#include "expr.hpp"
#include "module.hpp"
#include "parts.hpp"

namespace estoc::python {
namespace {

constexpr const char* scaled_help = R"(Return an operand worth q * scale. Nothing is copied.

q is an array or a Packed. scale is a number, or an array that broadcasts to q. With
block=(rows, columns), it has one value for each such block, counts rounded up.)";

Factor factor_of(const char* operation, nb::handle operand) {
  const Call call(operation, "the operand", operand, Call::first_is_factor);
  return call.first_factor();
}

nb::object shape_tuple(nb::handle operand) {
  const ArrayView shape = shape_of(factor_of("shape", operand));
  return tuple_of(shape.extents, shape.rank);
}

Scaled make_scaled(nb::handle q, nb::handle scale, nb::handle block) {
  const Call call("scaled", "q", q, Call::first_is_factor);
  const Argument given = call.argument("scale", scale);
  Scaled made{nb::borrow(q), nb::borrow(scale), to_block(call.argument("block", block))};
  if (find_kind(scale) != nullptr) {
    scaled(call.first_factor(), call.view(given), made.block);
    return made;
  }
  const std::optional<double> number = host_number(given);
  if (!number) given.refuse(given.found_type(), "it must be a number or an array");
  if (made.block) given.refuse("is a number but block is given", "blocks need an array");
  scaled(call.first_factor(), *number);
  made.scale = nb::float_(*number);
  return made;
}

nb::object block_of(const Scaled& own) {
  if (!own.block) return nb::none();
  return tuple_of(*own.block, 2);
}

Packed transposed_packed(Packed own) {
  own.shape.is_b = !own.shape.is_b;
  return own;
}

Scaled transposed_scaled(Scaled own) {
  if (rank_of(own.q) < 2) return own;
  own.q = find_kind(own.q) != nullptr ? own.q.attr("swapaxes")(-1, -2) : own.q.attr("T");
  if (rank_of(own.scale) == 1) own.scale = own.scale[nb::none()];
  if (rank_of(own.scale) > 1) own.scale = own.scale.attr("swapaxes")(-1, -2);
  if (own.block) std::ranges::reverse(*own.block);
  return own;
}

void check_index(const char* type, int rank, nb::handle index) {
  const Argument given{type, "the index", index};
  if (rank < 3) given.refuse("is given to one matrix", "only a batch axis can be indexed");
  if (!is_integer(index) && !nb::isinstance<nb::slice>(index)) {
    given.refuse(given.found_type(), "it must be an integer or a slice");
  }
}

Packed packed_part(const Packed& own, nb::handle index) {
  check_index("Packed", rank_of(own.data) + 1, index);
  return {own.data[index], own.shape};
}

Scaled scaled_part(Scaled own, nb::handle index) {
  const int rank = rank_of(own.q);
  check_index("Scaled", rank, index);
  own.q = own.q[index];
  if (rank_of(own.scale) < rank) return own;
  if (nb::len(own.scale) != 1) {
    own.scale = own.scale[index];
  } else if (is_integer(index)) {
    own.scale = own.scale[nb::int_(0)];
  }
  return own;
}

Packed moved(const Packed& own, nb::handle device) {
  const Argument data{"to", "the data", own.data};
  if (!nb::hasattr(own.data, "to"))
    data.refuse(std::string("is ") + kind_of(data).noun(), "it must be a PyTorch tensor");
  return {own.data.attr("to")(nb::arg("device") = device), own.shape};
}

const char* format_name(const Packed& own) { return name_of(format_of(own.shape.format)); }

nb::object group_of(const Packed& own) {
  const int group = own.shape.format.group;
  return group == 0 ? nb::none() : nb::cast(group);
}

std::string packed_text(nb::pointer_and_handle<Packed> own) {
  const Packing& format = own.p->shape.format;
  std::string text = std::string("Packed(format='") + format_name(*own.p) +
                     "', shape=" + text_of(shape_tuple(own.h));
  if (format.sparse()) return text + ", dtype=" + name_of(format.type) + ")";
  return text + ", group=" + text_of(group_of(*own.p)) + ", scale=" + name_of(format.type) +
         (format.zeros ? ", zeros=True)" : ")");
}

std::string part_text(nb::handle part) {
  if (find_kind(part) == nullptr) return nb::repr(part).c_str();
  return "<" + text_of(part.attr("dtype")) + " " + text_of(nb::tuple(part.attr("shape"))) + ">";
}

nb::tuple parts_of(const Scaled& own) {
  return nb::make_tuple("scaled", own.q, own.scale, block_of(own));
}

nb::tuple parts_of(const Packed& own) {
  const auto& [format, lines, k, is_b] = own.shape;
  return nb::make_tuple("packed", own.data, int(format.code), int(format.type), format.group,
                        format.zeros, lines, k, is_b);
}

/// The reverse of `parts_of`. Each call checks that the data suits the rest.
Packed packed_of(nb::object data, int code, int type, int group, bool zeros, int64_t lines,
                 int64_t k, bool is_b) {
  return {std::move(data), {{Code(code), DataType(type), group, zeros}, lines, k, is_b}};
}

/// The same for a `Scaled`, whose parts may be whatever a framework puts in the place of arrays.
Scaled scaled_of(nb::object q, nb::object scale, nb::handle block) {
  return {std::move(q), std::move(scale), to_block({"scaled", "block", block})};
}

template <class T>
nb::class_<T> define_operand(nb::module_& module, const char* name, const char* help,
                             auto transpose, auto part) {
  nb::class_<T> type(module, name, help, nb::is_final(), parts_slot<T, parts_of>());
  type.attr("__module__") = "estoc";
  constexpr const char* transpose_help = "The same memory, with the last two axes exchanged.";
  type.def_prop_ro("shape", shape_tuple, "Of the values that it stands for.")
      .def_prop_ro("ndim", rank_of)
      .def_prop_ro("T", transpose, transpose_help)
      .def_prop_ro("mT", transpose, transpose_help)
      .def("__getitem__", part, any("index"));
  return type;
}

}  // namespace

nb::handle codes_of(nb::handle operand) {
  if (!nb::inst_check(operand)) return operand;
  if (const auto* scaled = as_instance<Scaled>(operand)) operand = scaled->q;
  const auto* packed = as_instance<Packed>(operand);
  return packed != nullptr ? nb::handle(packed->data) : operand;
}

int rank_of(nb::handle operand) {
  if (const auto* scaled = as_instance<Scaled>(operand)) operand = scaled->q;
  if (const auto* packed = as_instance<Packed>(operand)) return rank_of(packed->data) + 1;
  return find_kind(operand) != nullptr ? nb::cast<int>(operand.attr("ndim")) : 0;
}

Block to_block(const Argument& block, std::optional<int64_t> whole) {
  if (block.value.is_none()) return {};
  if (!is_sequence(block.value) || nb::len(block.value) != 2) {
    block.refuse("is " + text_of(block.value), "it must be None or (rows, columns)");
  }
  std::array<int64_t, 2> sides{};
  for (const int axis : {0, 1}) {
    const nb::object side = block.value[axis];
    sides[axis] = to_side({block.operation, "a side of block", side}, whole);
  }
  return sides;
}

void define_factors(nb::module_& module) {
  nb::class_<Packed> packed = define_operand<Packed>(
      module, "Packed", "Weights in the order in which tensor cores take them.", transposed_packed,
      packed_part);
  packed.def_ro("data", &Packed::data, "The uint8 array: any batch axes, then a matrix's bytes.")
      .def_prop_ro("nbytes",
                   [](const Packed& own) -> nb::object { return own.data.attr("nbytes"); })
      .def_prop_ro("format", format_name, "int4, int8, mxfp4, nvfp4 or sparse_2_4.")
      .def_prop_ro("group", group_of, "The elements that share a scale, or None for a column.")
      .def("to", moved, any("device"), "Return it on that PyTorch device.")
      .def("__repr__", packed_text);
  define_weights(module, packed);
  define_packed_files(module, packed);

  define_operand<Scaled>(module, "Scaled", "An operand worth q * scale.", transposed_scaled,
                         scaled_part)
      .def_ro("q", &Scaled::q)
      .def_ro("scale", &Scaled::scale)
      .def_prop_ro("block", block_of)
      .def("__getstate__",
           [](const Scaled& own) { return nb::make_tuple(own.q, own.scale, block_of(own)); })
      .def("__setstate__",
           [](Scaled& own, const nb::tuple& state) {
             new (&own) Scaled(
                 make_scaled(nb::object(state[0]), nb::object(state[1]), nb::object(state[2])));
           })
      .def("__repr__", [](const Scaled& own) {
        return "Scaled(q=" + part_text(own.q) + ", scale=" + part_text(own.scale) +
               ", block=" + text_of(block_of(own)) + ")";
      });
  module.def("_packed", packed_of, any("data"), any("code"), any("type"), any("group"),
             any("zeros"), any("lines"), any("k"), any("is_b"));
  module.def("_scaled", scaled_of, any("q"), any("scale"), any("block"));
  module.def("scaled", make_scaled, any("q"), any("scale"), any("block") = nb::none(), scaled_help);
  define_quantize(module);
}

}  // namespace estoc::python
