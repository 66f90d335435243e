// Fortran's matrices as the library's views, copied where the library could not take them in place.
#pragma once

#include <algorithm>
#include <complex>
#include <vector>

#include "estoc/array_view.hpp"

namespace estoc::blas_shim {

/// By columns, which start `leading` elements apart.
struct Matrix {
  const void* data;
  DataType type;
  int64_t rows;
  int64_t columns;
  int64_t leading;

  [[nodiscard]] bool is_valid() const { return leading >= std::max<int64_t>(rows, 1); }
};

enum class Part : unsigned char { whole, lower, upper };

/// A part of a matrix for the library to work on. That is a copy if Fortran has aligned complex
/// numbers only to their halves, or if it is a triangle: in LAPACK's band storage, the other
/// triangle overlaps the inputs.
class Operand {
 public:
  enum Use : unsigned char {
    kept,         ///< Its elements are read.
    overwritten,  ///< They are not.
    replaced,     ///< They are not, and it may be an input too.
  };

  explicit Operand(const Matrix& matrix, Use use = kept, Part part = Part::whole);
  Operand(const Operand&) = delete;
  Operand& operator=(const Operand&) = delete;

  [[nodiscard]] ArrayView view() const;

  /// Puts a copy's elements back.
  void store() const;

 private:
  Matrix given_;
  Matrix used_;
  Part part_;
  std::vector<std::complex<double>> copy_;
};

}  // namespace estoc::blas_shim
