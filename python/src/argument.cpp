// Converts the arguments that are not arrays.
#include "argument.hpp"

#include <limits>

#include "estoc/error.hpp"

namespace estoc::python {

std::string Argument::refusal(std::string_view found, std::string_view rule) const {
  std::string message = std::string(operation) + ": " + name + " ";
  return message.append(found).append("; ").append(rule);
}

void Argument::refuse(std::string_view found, std::string_view rule) const {
  throw Error(refusal(found, rule));
}

void Argument::refuse_data_type(std::string_view type_name) const {
  std::string rule = "Estoc's number formats are";
  for (const DataType type : data_types) {
    rule += type == data_types.front() ? " " : type == data_types.back() ? " and " : ", ";
    rule += name_of(type);
  }
  refuse("is " + std::string(type_name), rule);
}

std::string Argument::found_type() const {
  return "has type " + text_of(value.type().attr("__name__"));
}

std::string text_of(nb::handle value) {
  const nb::str text(value);
  const char* const characters = text.c_str();
  if (characters == nullptr) throw nb::python_error();
  return characters;
}

bool is_real(nb::handle value) {
  // `__float__` alone is not enough: it would wait for a GPU tensor, and drop an imaginary part.
  return PyLong_Check(value.ptr()) || PyFloat_Check(value.ptr()) ||
         nb::isinstance(value, nb::module_::import_("numbers").attr("Real"));
}

double to_real(const Argument& argument) {
  PyObject* const value = argument.value.ptr();
  if (!is_real(value)) argument.refuse(argument.found_type(), "it must be a real number");
  const double real = PyFloat_AsDouble(value);
  if (real == -1 && PyErr_Occurred() != nullptr) {
    PyErr_Clear();
    argument.refuse("is out of range", "it must fit in a float64");
  }
  return real;
}

bool is_integer(nb::handle value) {
  return !PyBool_Check(value.ptr()) &&
         nb::isinstance(value, nb::module_::import_("numbers").attr("Integral"));
}

bool is_sequence(nb::handle value) {
  return nb::isinstance<nb::tuple>(value) || nb::isinstance<nb::list>(value);
}

nb::tuple to_tuple(const Argument& argument) {
  if (!is_sequence(argument.value))
    argument.refuse(argument.found_type(), "it must be a tuple or a list");
  return nb::tuple(argument.value);
}

std::uint64_t to_count(const Argument& argument, std::uint64_t limit) {
  const nb::object number = nb::steal(PyNumber_Index(argument.value.ptr()));
  PyErr_Clear();
  if (!number.is_valid()) argument.refuse(argument.found_type(), "it must be an integer");
  std::uint64_t count = 0;
  if (!nb::try_cast(number, count) || count > limit) {
    const bool printable = nb::cast<int64_t>(number.attr("bit_length")()) <= 128;
    argument.refuse(printable ? "is " + text_of(number) : "is out of range",
                    "it must be from 0 to " + std::to_string(limit));
  }
  return count;
}

int to_int(const Argument& argument) {
  return static_cast<int>(to_count(argument, std::numeric_limits<int>::max()));
}

int64_t to_side(const Argument& argument, std::optional<int64_t> whole) {
  const nb::handle value = argument.value;
  if (whole && (value.is_none() || (is_integer(value) && value.equal(nb::int_(-1))))) return *whole;
  return static_cast<int64_t>(to_count(argument, std::numeric_limits<int64_t>::max()));
}

bool to_flag(const Argument& argument) {
  if (!PyBool_Check(argument.value.ptr())) {
    argument.refuse(argument.found_type(), "it must be True or False");
  }
  return argument.value.is(Py_True);
}

std::string to_text(const Argument& argument) {
  if (!PyUnicode_Check(argument.value.ptr())) {
    argument.refuse(argument.found_type(), "it must be a str");
  }
  const auto bytes = nb::borrow<nb::bytes>(argument.value.attr("encode")("utf-8", "replace"));
  return {bytes.c_str(), bytes.size()};
}

std::string to_path(const Argument& argument) {
  PyObject* bytes = nullptr;
  if (PyUnicode_FSConverter(argument.value.ptr(), static_cast<void*>(&bytes)) == 0) {
    PyErr_Clear();
    argument.refuse(argument.found_type(), "it must be a path, with no null character");
  }
  return nb::steal<nb::bytes>(bytes).c_str();
}

DataType to_data_type(const Argument& argument) {
  const nb::handle value = argument.value;
  const std::string text = value.is_type() ? text_of(value.attr("__name__")) : text_of(value);
  constexpr std::string_view prefix = "torch.";
  return data_type_named(text.substr(text.starts_with(prefix) ? prefix.size() : 0), argument);
}

DataType data_type_named(std::string_view type_name, const Argument& argument) {
  for (const DataType type : data_types) {
    if (type_name == name_of(type)) return type;
  }
  if (argument.may_be_bool && type_name == "bool") return DataType::u8;
  argument.refuse_data_type(type_name);
}

}  // namespace estoc::python
