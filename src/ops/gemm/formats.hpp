// Which formats of factors a GEMM multiplies, and which types its results may then have.
#pragma once

#include "ops/factor.hpp"

namespace estoc::ops {

/// Whether it is more than a plain matrix of 16 bits.
inline bool is_narrow(const Factor& factor) {
  return factor.packed || factor.scaling || bits_of(factor.type) == 8;
}

/// How a scale varies over its factor: by blocks of so many lines, and so many elements along K.
/// Zero stands for a whole side.
struct ScaleBlock {
  ScaleBlock(const Factor& factor, bool is_a, bool gathered);

  int64_t lines = 0;
  int64_t k = 0;
  bool in_loop = false;  ///< The main loop must apply it. Otherwise the epilogue does.
};

class FactorFormats {
 public:
  /// Checks each factor, and that they can be multiplied. `second` may be null.
  FactorFormats(const char* call, const Factor& a, const Factor& b, const Factor* second,
                bool gathered, std::array<const char*, 2> names = {"a", "b"});

  /// Both refuse a type that these factors do not take.
  void check_result(const char* name, DataType type) const;
  void check_addend(const char* name, DataType type, bool exact) const;

  /// That of the epilogue's last cast; or else the one asked for, which it checks; or else
  /// `result`.
  [[nodiscard]] DataType result_type(const char* name, std::optional<DataType> cast,
                                     std::optional<DataType> asked) const;

  DataType result;  ///< Unless another is asked for.

 private:
  const char* call_;
  std::array<const char*, 2> names_;
  DataType a_;
  DataType b_;
};

}  // namespace estoc::ops
