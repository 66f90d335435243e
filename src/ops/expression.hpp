// A traced epilogue, as the operations see it: C++ for the device, and the numbers that it needs.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>
#include <string>

#include "estoc/expr.hpp"

namespace estoc {

struct Epilogue::State {
  struct Result {
    /// The name of a float in `code`. A last cast is left to the store, which rounds to that type.
    std::string value;
    std::optional<DataType> type = {};
    Fold fold = Fold::none;
    std::optional<int> axis = {};
  };

  int parameters = 0;
  /// Statements that read `x0`, `x1` and so on: the parameters, and after them the constants.
  std::string code;
  std::vector<float> constants;
  std::vector<Result> results;
  double work = 0;             ///< About how many instructions an element takes.
  bool needs_formats = false;  ///< It casts to a format of 8 bits.
  std::string signature;       ///< All but the constants' values.
};

namespace ops {

/// The types that fp32 holds exactly, and so those of an epilogue's arrays.
inline constexpr std::array argument_types{DataType::f16,  DataType::bf16, DataType::f32,
                                           DataType::e4m3, DataType::e5m2, DataType::i8,
                                           DataType::u8};

inline bool is_argument_type(DataType type) { return std::ranges::count(argument_types, type) > 0; }
inline bool is_result_type(DataType type) {
  return is_argument_type(type) || type == DataType::i32;
}

/// Such as "float16, bfloat16 or float32".
std::string argument_types_text(bool of_results);

/// What device code needs for the formats of 8 bits.
inline constexpr const char* formats_header = "#include \"estoc/core/formats.hpp\"\n";

/// Such as "DataType::f16".
std::string type_source(DataType type);

/// A flag or a whole number, as C++. Each family of kernels adds overloads for its own types.
template <std::integral T>
std::string spelled(T value) {
  return !std::same_as<T, bool> ? std::to_string(value) : value ? "true" : "false";
}

}  // namespace ops
}  // namespace estoc
