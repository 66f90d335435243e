// A batch of matrices inside one of a run's buffers, and what one launch does with some.
#pragma once

#include "estoc/kernel/solve/params.hpp"
#include "ops/array_rules.hpp"
#include "ops/gemm/problem.hpp"
#include "runtime/views.hpp"

namespace estoc::ops {

/// All of a call's have the same rank. A batch axis of extent 1 is broadcast. A vector of pivots or
/// of `tau` is one row.
struct Stack : Operand {
  [[nodiscard]] int64_t rows() const { return view.extents[view.rank - 2]; }
  [[nodiscard]] int64_t columns() const { return view.extents[view.rank - 1]; }
  [[nodiscard]] int64_t diagonal() const { return std::min(rows(), columns()); }
  [[nodiscard]] int64_t row_stride() const { return view.strides[view.rank - 2]; }
  [[nodiscard]] int64_t column_stride() const { return view.strides[view.rank - 1]; }
  [[nodiscard]] bool is_empty() const { return runtime::is_empty(view); }

  [[nodiscard]] int64_t count() const { return count_matrices(view); }

  [[nodiscard]] Stack rows(int64_t begin, int64_t end) const {
    return {{runtime::slice(view, view.rank - 2, begin, end), buffer}};
  }

  [[nodiscard]] Stack columns(int64_t begin, int64_t end) const {
    return {{runtime::slice(view, view.rank - 1, begin, end), buffer}};
  }

  /// All from that element on.
  [[nodiscard]] Stack from(int64_t row, int64_t column) const {
    return rows(row, rows()).columns(column, columns());
  }

  [[nodiscard]] Stack transposed() const {
    return {{runtime::swap_axes(view, view.rank - 2, view.rank - 1), buffer}};
  }

  [[nodiscard]] Stack conjugated() const {
    Stack other = *this;
    other.view.conjugated = is_complex(view.type) && !view.conjugated;
    return other;
  }

  [[nodiscard]] Stack adjoint() const { return transposed().conjugated(); }
};

using MaybeStack = std::optional<Stack>;

/// As `solve::Findings`.
struct Reports {
  MaybeStack line = {};
  MaybeStack info = {};
  int64_t first = 0;

  /// Those of the block that starts so much further down the diagonal.
  [[nodiscard]] Reports from(int64_t offset) const {
    return {line ? MaybeStack(line->from(0, offset)) : line, info, first + offset};
  }
};

/// As `solve::TileConfig` and `solve::TileParams`.
struct TileWork {
  solve::Task task;
  Stack a;
  MaybeStack factors = {};
  MaybeStack b = {};
  MaybeStack x = {};
  MaybeStack residuals = {};
  Reports reports = {};
  solve::Part read = solve::Part::whole;
  solve::Part written = solve::Part::whole;
  solve::Diagonal diagonal = solve::Diagonal::stored;
  bool pivoting = true;
};

}  // namespace estoc::ops
