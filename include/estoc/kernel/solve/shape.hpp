// How a team of threads shares a matrix, and how much shared memory that takes. Host and device.
#pragma once

#include "estoc/core/base.hpp"

namespace estoc::solve {

/// What a triangle's diagonal holds.
enum class Diagonal : unsigned char {
  unit,  ///< Anything. It stands for ones.
  stored,
  inverted,  ///< The reciprocals, which may be zero.
};

/// How a warp covers the columns that it updates. Its other lanes take further rows.
struct Strip {
  int lanes = 0;  ///< Side by side: a power of two, and at most the team's threads.
  int run = 1;    ///< Adjacent columns in one thread: a power of two, of at most 16 bytes.

  /// The same, or with fewer lanes if it is wider than a panel.
  ESTOC_HOST_DEVICE constexpr Strip within(int panel) const {
    return {lesser(lanes, panel / run), run};
  }
};

/// A matrix is factored a panel of columns at a time, with the panel's rows in registers.
struct TeamShape {
  int threads;       ///< A power of two. A team of more than 32 is the whole block.
  int rows;          ///< In one thread. The team can factor a matrix of `threads * rows` rows.
  int panel;         ///< Its columns: 4, 8, 16 or 32.
  Strip strip = {};  ///< For the columns after the panel. With no lanes, there may be none.
  int sweep = 0;     ///< If 16 or 32, there are at most so many, which tensor cores take instead.
  int grain = 1;     ///< It divides the count of columns to factor, which is checked only so often.

  ESTOC_HOST_DEVICE constexpr int lanes() const { return lesser(threads, 32); }
  ESTOC_HOST_DEVICE constexpr int warps() const { return ceil_div(threads, 32); }

  /// Those that its threads exchange at each column: two turns for each warp, and its outcome.
  ESTOC_HOST_DEVICE constexpr int notes() const { return threads > 32 ? 3 * warps() : 2; }
};

/// The least one that is at least `count`, up to 1024. It has no loop, so it folds where that
/// would.
ESTOC_HOST_DEVICE constexpr int power_of_two_above(int count) {
  int below = count - 1;
  below |= below >> 1;
  below |= below >> 2;
  below |= below >> 4;
  return (below | below >> 8) + 1;
}

/// A shape that suits matrices of that size, with up to 1024 rows.
template <class T>
ESTOC_HOST_DEVICE constexpr TeamShape team_for(int rows, int columns) {
  const int panel = lesser(power_of_two_above(greater(columns, 4)), sizeof(T) > 8 ? 8 : 16);
  const int threads = power_of_two_above(greater(rows, panel)) / 2;
  return {threads, 2, panel, {columns > panel ? lesser(threads, 8) : 0, sizeof(T) > 8 ? 1 : 2}};
}

/// The elements from one row of a matrix in shared memory to the next. They make an odd number of
/// 16 bytes, so threads that each read a row meet in no bank.
ESTOC_HOST_DEVICE constexpr int pitch_for(int columns, int element_bytes) {
  return (ceil_div(columns * element_bytes, 16) | 1) * 16 / element_bytes;
}

ESTOC_HOST_DEVICE constexpr int note_bytes(int panel, int element_bytes) {
  return 16 + 2 * panel * element_bytes;
}

}  // namespace estoc::solve
