// How PTX spells the types that tensor cores multiply.
#pragma once

#include "estoc/core/data_type.hpp"

namespace estoc::isa {

template <DataType Type>
inline constexpr char type_name[] = "";
template <>
inline constexpr char type_name<DataType::f16>[] = ".f16";
template <>
inline constexpr char type_name<DataType::bf16>[] = ".bf16";
template <>
inline constexpr char type_name<DataType::tf32>[] = ".tf32";
template <>
inline constexpr char type_name<DataType::e4m3>[] = ".e4m3";
template <>
inline constexpr char type_name<DataType::e5m2>[] = ".e5m2";
template <>
inline constexpr char type_name<DataType::i8>[] = ".s8";
template <>
inline constexpr char type_name<DataType::u8>[] = ".u8";

/// Whether one instruction multiplies the two. Only the 8-bit types mix, and only with their like.
ESTOC_HOST_DEVICE constexpr bool tensor_cores_multiply(DataType a, DataType b) {
  using enum DataType;
  if (a == e4m3 || a == e5m2) return b == e4m3 || b == e5m2;
  if (a == i8 || a == u8) return b == i8 || b == u8;
  return a == b && (a == f16 || a == bf16 || a == tf32);
}

/// What their products are summed in.
template <DataType Type>
using SumOf = Either<Type == DataType::i8 || Type == DataType::u8, int,
                     Either<Type == DataType::f64, double, float>>;

}  // namespace estoc::isa
