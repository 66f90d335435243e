// The checks that any use of a factor makes.
#pragma once

#include "estoc/factor.hpp"
#include "ops/operands.hpp"

namespace estoc::ops {

/// The most lines of a packed matrix, and the most elements in each.
inline constexpr int64_t most_packed = 1 << 24;

inline bool is_fp8(DataType type) { return type == DataType::e4m3 || type == DataType::e5m2; }
inline bool is_int8(DataType type) { return type == DataType::i8 || type == DataType::u8; }
inline bool is_byte_type(DataType type) { return is_fp8(type) || is_int8(type); }

/// Its layout makes sense, its packed bytes suit their format, and its scale suits its shape.
void check_parts(const char* call, const char* name, const Factor& factor);

}  // namespace estoc::ops
