// A row-major matrix in shared memory, which threads read and write a few elements at a time.
#pragma once

#include "estoc/kernel/solve/scalars.hpp"
#include "estoc/kernel/solve/shape.hpp"

namespace estoc::solve {

/// Adjacent elements of a row, which move 16 bytes at a time.
template <class T, int Count>
struct alignas(lesser<int>(16, Count * sizeof(T))) Line {
  T at[Count];

  ESTOC_DEVICE T& operator[](int index) { return at[index]; }
  ESTOC_DEVICE const T& operator[](int index) const { return at[index]; }
};

template <int Part, class T, int Count>
ESTOC_DEVICE Line<T, Part>& part_of(Line<T, Count>& line, int first) {
  return *reinterpret_cast<Line<T, Part>*>(&line[first]);
}

template <int Part, class T, int Count>
ESTOC_DEVICE Line<T, Part> part_of(const Line<T, Count>& line, int first) {
  Line<T, Part> part;
  ESTOC_UNROLL
  for (int index = 0; index < Part; ++index) part[index] = line[first + index];
  return part;
}

/// `data` is aligned to 16 bytes. The memory goes on past `rows` and `columns`, as far as
/// `Team::matrix` says, and holds zeros there.
template <class T>
struct SharedMatrix {
  T* data;
  int rows;
  int columns;
  int padded_rows;
  int padded_columns;
  int pitch;

  ESTOC_DEVICE T& operator()(int row, int column) const { return data[row * pitch + column]; }

  /// All from that element on, which is aligned as `data` is.
  ESTOC_DEVICE SharedMatrix from(int row, int column) const {
    return {&(*this)(row, column),   rows - row, columns - column, padded_rows - row,
            padded_columns - column, pitch};
  }

  /// `column` is a multiple of `Count`.
  template <int Count>
  ESTOC_DEVICE Line<T, Count>& line(int row, int column) const {
    return *reinterpret_cast<Line<T, Count>*>(&(*this)(row, column));
  }
};

/// Reads a matrix as its conjugate transpose.
template <class T>
struct Adjoint {
  SharedMatrix<T> of;

  ESTOC_DEVICE Adjoint from(int row, int column) const { return {of.from(column, row)}; }

  template <int Count>
  ESTOC_DEVICE Line<T, Count> line(int row, int column) const {
    Line<T, Count> read;
    ESTOC_UNROLL
    for (int index = 0; index < Count; ++index) read[index] = conjugate(of(column + index, row));
    return read;
  }
};

}  // namespace estoc::solve
