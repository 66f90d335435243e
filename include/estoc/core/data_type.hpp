// The run-time tag of a number format, and the C++ type that it names. It needs no CUDA header.
#pragma once

#include "estoc/core/base.hpp"

namespace estoc {

// clang-format off
enum class DataType : unsigned char {
  f16, bf16, f32, f64, tf32, e4m3, e5m2, e2m1, i8, u8, i4, u4, i32, c64, c128, i64
};
// clang-format on

inline constexpr int data_type_count = static_cast<int>(DataType::i64) + 1;

/// The room that an element takes in an array.
ESTOC_HOST_DEVICE constexpr int bits_of(DataType type) {
  using D = DataType;
  if (type == D::f16 || type == D::bf16) return 16;
  if (type == D::f32 || type == D::tf32 || type == D::i32) return 32;
  if (type == D::f64 || type == D::c64 || type == D::i64) return 64;
  if (type == D::e2m1 || type == D::i4 || type == D::u4) return 4;
  return type == D::c128 ? 128 : 8;
}

/// The size of an element on its own. Two 4-bit elements share a byte in an array.
ESTOC_HOST_DEVICE constexpr int bytes_of(DataType type) { return ceil_div(bits_of(type), 8); }

ESTOC_HOST_DEVICE constexpr bool is_complex(DataType type) {
  return type == DataType::c64 || type == DataType::c128;
}

/// That of a complex number's parts. Any other type is its own.
ESTOC_HOST_DEVICE constexpr DataType real_type(DataType type) {
  return type == DataType::c64 ? DataType::f32 : type == DataType::c128 ? DataType::f64 : type;
}

/// The name that NumPy, PyTorch or ml_dtypes gives the type. None of them has `tfloat32`.
constexpr const char* name_of(DataType type) {
  constexpr const char* names[data_type_count] = {
      "float16",     "bfloat16",      "float32",    "float64", "tfloat32", "float8_e4m3fn",
      "float8_e5m2", "float4_e2m1fn", "int8",       "uint8",   "int4",     "uint4",
      "int32",       "complex64",     "complex128", "int64"};
  return names[static_cast<int>(type)];
}

/// Maps a C++ type to its tag.
template <class T>
struct DataTypeOf {};

template <class T>
struct DataTypeOf<const T> : DataTypeOf<T> {};

template <DataType Type>
struct TypeNamedBy {
  static_assert(bits_of(Type) == 0, "Include estoc/core/formats.hpp to use this number format.");
};

/// Ties a C++ type and its tag together.
#define ESTOC_NAME_FORMAT(tag, Type)                 \
  template <>                                        \
  struct DataTypeOf<Type> {                          \
    static constexpr DataType value = DataType::tag; \
  };                                                 \
  template <>                                        \
  struct TypeNamedBy<DataType::tag> {                \
    using type = Type;                               \
  }

ESTOC_NAME_FORMAT(f32, float);
ESTOC_NAME_FORMAT(f64, double);
ESTOC_NAME_FORMAT(i8, int8_t);
ESTOC_NAME_FORMAT(u8, uint8_t);
ESTOC_NAME_FORMAT(i32, int32_t);
ESTOC_NAME_FORMAT(i64, int64_t);

template <class T>
inline constexpr DataType data_type_of = DataTypeOf<T>::value;

/// The C++ type that a tag names.
template <DataType Type>
using TypeOf = typename TypeNamedBy<Type>::type;

/// Whether `T` is one of the formats that `DataType` names.
template <class T>
inline constexpr bool is_number = requires { DataTypeOf<const T>::value; };

/// The room that a `T` takes in an array or a `Vector`: 4 for the sub-byte formats.
template <class T>
inline constexpr int bits_in = 8 * sizeof(T);

template <class T>
  requires is_number<T>
inline constexpr int bits_in<T> = bits_of(data_type_of<T>);

}  // namespace estoc
