// Turns Python's integers, tuples and text into layouts.
#include "layout_call.hpp"

#include <vector>

#include "estoc/core/layout_text.hpp"

namespace estoc::python {
namespace {

/// Python's `repr`, cut short if it is long or deep.
std::string brief(nb::handle value) {
  const nb::object writer = nb::module_::import_("reprlib").attr("Repr")();
  writer.attr("maxstring") = 200;
  writer.attr("maxtuple") = writer.attr("maxlist") = 8;
  writer.attr("maxlevel") = 3;
  return text_of(writer.attr("repr")(value));
}

/// Walks a shape and its strides together.
class Nest {
 public:
  void add(nb::handle shape, nb::handle stride, int depth, int level) {
    if (level > Layout::capacity) throw Error("A layout can be nested at most 32 deep.");
    const bool is_tuple = is_sequence(shape);
    if (stride.is_valid() &&
        (is_sequence(stride) != is_tuple || (is_tuple && nb::len(stride) != nb::len(shape)))) {
      throw Error("The strides must be nested as the shape is.");
    }
    if (!is_tuple) return add_leaf(shape, stride, depth);
    if (nb::len(shape) == 0) throw Error("A layout needs at least one mode.");
    for (std::size_t index = 0; index < nb::len(shape); ++index) {
      add(nb::object(shape[index]), stride.is_valid() ? nb::object(stride[index]) : nb::object(),
          index == 0 ? depth : level, level + 1);
    }
  }

  Layout finish() { return builder_.finish(); }

 private:
  static int64_t number(nb::handle value) {
    int64_t result = 0;
    if (!PyIndex_Check(value.ptr()) || !nb::try_cast(value, result)) {
      throw Error("Extents and strides must be integers that fit in 64 bits.");
    }
    return result;
  }

  void add_leaf(nb::handle shape, nb::handle stride, int depth) {
    const int64_t extent = number(shape);
    builder_.add(extent, stride.is_valid() ? number(stride) : size_, depth);
    size_ = checked_product(size_, extent);
  }

  LayoutBuilder builder_;
  int64_t size_ = 1;
};

}  // namespace

int64_t to_integer(const Argument& argument, const char* rule) {
  const nb::object number = nb::steal(PyNumber_Index(argument.value.ptr()));
  if (!number.is_valid()) {
    PyErr_Clear();
    argument.refuse(argument.found_type(), rule);
  }
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow != 0) argument.refuse("is out of range", "it must fit in 64 bits");
  return value;
}

void LayoutCall::refuse(const Error& cause) const {
  throw Error(std::string(operation_) + ": " + found_ + ". " + cause.what());
}

void LayoutCall::note(const char* name, const std::string& text) {
  found_.append(found_.empty() ? "" : ", ").append(name).append(" is ").append(text);
}

int64_t LayoutCall::integer(const char* name, nb::handle value) {
  const int64_t result = to_integer({operation_, name, value}, "it must be an integer");
  note(name, std::to_string(result));
  return result;
}

Layout LayoutCall::layout(const char* name, nb::handle value) {
  Layout result;
  if (nb::isinstance<Layout>(value)) {
    result = nb::cast<Layout>(value);
  } else if (nb::isinstance<nb::str>(value)) {
    const auto text = nb::borrow<nb::bytes>(value.attr("encode")("utf-8", "surrogatepass"));
    try {
      result = parse_layout(text.c_str(), int64_t(text.size()));
    } catch (const Error& error) {
      note(name, brief(value));
      refuse(error);
    }
  } else {
    const int64_t size =
        to_integer({operation_, name, value}, "it must be a Layout, its text or a size");
    if (size < 1) {
      Argument{operation_, name, value}.refuse("is " + std::to_string(size),
                                               "a size must be at least 1");
    }
    result = Layout::column_major(size);
  }
  note(name, to_string(result));
  return result;
}

Layout LayoutCall::modes(const char* name, nb::handle values) {
  const Argument argument{operation_, name, values};
  if (!is_sequence(values)) argument.refuse(argument.found_type(), "it must be a tuple");
  if (nb::len(values) < 1 || nb::len(values) > Layout::capacity) {
    argument.refuse("has " + std::to_string(nb::len(values)) + " items", "it needs from 1 to 32");
  }
  std::vector<Layout> parts;
  for (const nb::handle value : values) {
    parts.push_back(layout((name + ("[" + std::to_string(parts.size()) + "]")).c_str(), value));
  }
  return run([&] { return concatenate_all(parts.data(), std::ssize(parts)); });
}

Layout LayoutCall::nested(nb::handle shape, nb::handle stride) {
  try {
    Nest nest;
    nest.add(shape, stride.is_none() ? nb::handle() : stride, 0, 0);
    return nest.finish();
  } catch (const Error& error) {
    note("shape", brief(shape));
    if (!stride.is_none()) note("stride", brief(stride));
    refuse(error);
  }
}

}  // namespace estoc::python
