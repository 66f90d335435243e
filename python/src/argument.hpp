// One argument of a Python call, its conversion to a plain value, and the wording of its refusal.
#pragma once

#include <nanobind/nanobind.h>

#include <array>
#include <optional>
#include <string>
#include <string_view>

#include "estoc/core/data_type.hpp"

namespace estoc::python {

namespace nb = nanobind;

inline constexpr std::array data_types{
    DataType::f16, DataType::bf16, DataType::f32, DataType::f64, DataType::e4m3, DataType::e5m2,
    DataType::i8,  DataType::u8,   DataType::i32, DataType::i64, DataType::c64,  DataType::c128};

struct Argument {
  const char* operation;
  const char* name;
  nb::handle value;
  bool may_be_bool = false;  ///< An array of that type is then read as uint8.

  /// "operation: name found; rule".
  [[nodiscard]] std::string refusal(std::string_view found, std::string_view rule) const;

  /// Throws that as an `Error`.
  [[noreturn]] void refuse(std::string_view found, std::string_view rule) const;

  /// Refuses the number format of that name, which is not in `data_types`.
  [[noreturn]] void refuse_data_type(std::string_view type_name) const;

  /// "has type list", or the like.
  [[nodiscard]] std::string found_type() const;
};

/// A parameter that lets any object through, so that a bad one raises `Error`.
inline auto any(const char* name) { return nb::arg(name).none(); }

/// Python's `str(value)`.
std::string text_of(nb::handle value);

/// Whether it is a Python or NumPy number with no imaginary part.
bool is_real(nb::handle value);

double to_real(const Argument& argument);

/// Whether it is a Python or NumPy integer, and not a bool.
bool is_integer(nb::handle value);

/// Whether it is a tuple or a list.
bool is_sequence(nb::handle value);

/// A list or a tuple, as a tuple, which nothing can change while the GIL is released.
nb::tuple to_tuple(const Argument& argument);

/// Both refuse negative numbers.
std::uint64_t to_count(const Argument& argument, std::uint64_t limit);
int to_int(const Argument& argument);

/// A count. With `whole`, None and -1 give that.
int64_t to_side(const Argument& argument, std::optional<int64_t> whole);

bool to_flag(const Argument& argument);

std::string to_text(const Argument& argument);

/// Converts a `str` or an `os.PathLike`.
std::string to_path(const Argument& argument);

/// Converts a framework's data type, or the name of one.
DataType to_data_type(const Argument& argument);

/// Finds the type that `type_name` names, or refuses the argument that it came from.
DataType data_type_named(std::string_view type_name, const Argument& argument);

}  // namespace estoc::python
