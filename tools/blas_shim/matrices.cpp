// Copies parts of Fortran's matrices, and views them.
#include "blas_shim/matrices.hpp"

#include <cstdint>
#include <cstring>

namespace estoc::blas_shim {
namespace {

char* address(const Matrix& matrix, int64_t row, int64_t column) {
  return static_cast<char*>(const_cast<void*>(matrix.data)) +
         (row + column * matrix.leading) * bytes_of(matrix.type);
}

void copy(const Matrix& to, const Matrix& from, Part part) {
  for (int64_t column = 0; column < to.columns; ++column) {
    const int64_t first = part == Part::lower ? column : 0;
    const int64_t end = part == Part::upper ? column + 1 : to.rows;
    std::memcpy(address(to, first, column), address(from, first, column),
                (end - first) * bytes_of(to.type));
  }
}

}  // namespace

Operand::Operand(const Matrix& matrix, Use use, Part part)
    : given_(matrix), used_(matrix), part_(part) {
  const int bytes = bytes_of(matrix.type);
  const bool aligned = reinterpret_cast<uintptr_t>(matrix.data) % bytes == 0;
  const int64_t elements = matrix.rows * matrix.columns;
  if (elements == 0 || (aligned && part == Part::whole && use != replaced)) return;
  copy_.resize(ceil_div<int64_t>(elements * bytes, sizeof(std::complex<double>)));
  used_.data = copy_.data();
  used_.leading = matrix.rows;
  if (use == kept) copy(used_, given_, part);
}

ArrayView Operand::view() const {
  ArrayView view;
  view.data = const_cast<void*>(used_.data);
  view.type = used_.type;
  view.rank = 2;
  view.extents = {used_.rows, used_.columns};
  view.strides = {1, used_.leading};
  view.place = ArrayView::on_host;
  return view;
}

void Operand::store() const {
  if (!copy_.empty()) copy(given_, used_, part_);
}

}  // namespace estoc::blas_shim
