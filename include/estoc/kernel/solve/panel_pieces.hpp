// Moves the panels of a row of tiles between global and shared memory.
#pragma once

#include "estoc/isa/async_copy.hpp"
#include "estoc/isa/memory.hpp"
#include "estoc/kernel/solve/batch.hpp"
#include "estoc/kernel/solve/shared_matrix.hpp"

namespace estoc::solve {

/// A thread's pieces of each panel. Unlike a `Transfer`, it works out their places only once.
template <class T, Order Way>
class PanelPieces {
  static constexpr int panel = FlowParams::panel;
  static constexpr int width = Way == Order::vectors ? 16 / sizeof(T) : 1;
  static constexpr int count = FlowParams::side * panel / width / FlowParams::threads;
  static constexpr bool down = Way == Order::columns;
  static constexpr int row_step = down ? 0 : FlowParams::side / count;
  static constexpr int column_step = down ? panel / count : 0;

 public:
  ESTOC_DEVICE PanelPieces(const GlobalMatrix<T>& matrix, int first_row, int rows)
      : own_(matrix.from(first_row + row(0), column(0))), rows_(rows - first_row) {}

  ESTOC_DEVICE void start_load(const SharedMatrix<T>& to, int k) const {
    ESTOC_UNROLL
    for (int piece = 0; piece < count; ++piece) {
      isa::copy_async<width * sizeof(T)>(isa::shared_address(&to(row(piece), column(piece))),
                                         address(piece, k),
                                         row(piece) < rows_ ? width * sizeof(T) : 0);
    }
  }

  /// Writes zeros above the diagonal, which crosses row 0 in that column.
  ESTOC_DEVICE void store(const SharedMatrix<T>& from, int k, int diagonal) const {
    Line<T, width> lines[count];
    ESTOC_UNROLL
    for (int piece = 0; piece < count; ++piece) {
      lines[piece] = from.template line<width>(row(piece), column(piece));
      ESTOC_UNROLL
      for (int index = 0; index < width; ++index) {
        if (column(piece) + index > row(piece) + diagonal) lines[piece][index] = T{};
      }
    }
    ESTOC_UNROLL
    for (int piece = 0; piece < count; ++piece) {
      if (row(piece) < rows_ && column(piece) < from.columns)
        *reinterpret_cast<Line<T, width>*>(address(piece, k)) = lines[piece];
    }
  }

 private:
  /// Down a column, only eight threads go side by side, as more would meet in a bank.
  ESTOC_DEVICE static int row(int piece) {
    const uint32_t thread = threadIdx.x;
    return int(down ? thread % 8 + thread / 32 * 8 : thread / (panel / width)) + piece * row_step;
  }

  ESTOC_DEVICE static int column(int piece) {
    const uint32_t thread = threadIdx.x;
    return int(down ? thread / 8 % 4 : thread % (panel / width) * width) + piece * column_step;
  }

  ESTOC_DEVICE T* address(int piece, int k) const {
    return Way == Order::vectors ? &own_(piece * row_step, 0) + k * panel
                                 : &own_(piece * row_step, k * panel + piece * column_step);
  }

  GlobalMatrix<T> own_;
  int rows_;
};

}  // namespace estoc::solve
