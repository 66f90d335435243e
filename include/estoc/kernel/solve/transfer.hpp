// A team's copies of a matrix of any strides, between global and shared memory.
#pragma once

#include "estoc/isa/async_copy.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/solve/batch.hpp"
#include "estoc/kernel/solve/shared_matrix.hpp"

namespace estoc::solve {

/// `diagonal` is the column in which the diagonal crosses row 0.
template <class Team, Access Way, Part Which = Part::whole>
struct Transfer {
  using T = typename Team::Element;
  static constexpr int width = Way.order == Order::vectors ? 16 / sizeof(T) : 1;

  GlobalMatrix<T> global;
  int diagonal = 0;

  /// Starts to fill all of `matrix`, with zeros past its extents. Outside the part, it may hold
  /// either zeros or what memory does.
  ESTOC_DEVICE void start_load(const SharedMatrix<T>& matrix) const {
    for_each(matrix.padded_rows, matrix.padded_columns, [&](int row, int column) {
      if constexpr (Way.order == Order::absent) {
        matrix(row, column) = T{};
      } else {
        const bool wanted = row < matrix.rows && column < matrix.columns &&
                            has(row, Which == Part::upper ? column + width - 1 : column);
        isa::copy_async<width * sizeof(T)>(isa::shared_address(&matrix(row, column)),
                                           address(row, column), wanted ? width * sizeof(T) : 0);
      }
    });
  }

  /// Waits for all of this thread's loads. The team must then synchronise.
  ESTOC_DEVICE void finish_load(const SharedMatrix<T>& matrix) const {
    isa::commit_copies();
    isa::wait_for_copies<0>();
    if constexpr (Way.conjugated) {
      for_each(matrix.padded_rows, matrix.padded_columns, [&](int row, int column) {
        auto& line = matrix.template line<width>(row, column);
        for (T& element : line.at) element = conjugate(element);
      });
    }
  }

  /// Writes its first `rows`, with zeros outside the part.
  ESTOC_DEVICE void store(const SharedMatrix<T>& matrix, int rows) const {
    for_each(rows, matrix.columns, [&](int row, int column) {
      Line<T, width> line{};
      if (has(row, Which == Part::upper ? column + width - 1 : column))
        line = matrix.template line<width>(row, column);
      ESTOC_UNROLL
      for (int index = 0; index < width; ++index) {
        if (Way.conjugated) line[index] = conjugate(line[index]);
        if (!has(row, column + index)) line[index] = T{};
      }
      *reinterpret_cast<Line<T, width>*>(address(row, column)) = line;
    });
  }

 private:
  ESTOC_DEVICE bool has(int row, int column) const {
    return Which == Part::whole ||
           (Which == Part::lower ? column <= row + diagonal : column >= row + diagonal);
  }

  ESTOC_DEVICE T* address(int row, int column) const {
    return Way.order == Order::vectors ? global.data + row * global.row_stride + column
                                       : &global(row, column);
  }

  /// Down a column, only eight threads go side by side, as more would meet in a bank.
  ESTOC_DEVICE static void for_each(int rows, int columns, const auto& action) {
    constexpr bool down = Way.order == Order::columns;
    constexpr int threads = Team::shape.threads;
    const int lines = down ? columns : rows;
    const int length = down ? rows : (columns + width - 1) / width;
    const int shift = 32 - __clz(lesser(length, lesser(threads, down ? 8 : 32)) - 1);
    ESTOC_NO_UNROLL
    for (int at = Team::rank() & ((1 << shift) - 1); at < length; at += 1 << shift) {
      _Pragma("unroll 2") for (int line = Team::rank() >> shift; line < lines;
                               line += threads >> shift) {
        action(down ? at : line, down ? line : at * width);
      }
    }
  }
};

}  // namespace estoc::solve
