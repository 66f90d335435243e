// The threads that work on one matrix: part of a warp, a warp, or a block.
#pragma once

#include "estoc/isa/barrier.hpp"
#include "estoc/isa/control.hpp"
#include "estoc/kernel/solve/shared_matrix.hpp"

namespace estoc::solve {

/// What a warp tells the others about one column of a panel.
template <class T, int Panel>
struct Note {
  Line<uint32_t, 4> key;
  Line<T, Panel> values;
  Line<T, Panel> more;
};

/// A number in one lane's share of a note, which has no gaps between its words.
template <class T>
struct Words {
  uint32_t at[sizeof(T) / 4];

  ESTOC_DEVICE static Words of(const T& value) { return bits_as<Words>(value); }
  ESTOC_DEVICE T value() const { return bits_as<T>(*this); }
};

/// All teams in a warp must make the same calls, on matrices of one size. A routine that takes a
/// team starts and ends with the team's writes to shared memory visible to all of it.
template <class T, TeamShape Shape>
class Team {
 public:
  using Element = T;
  using Memo = Note<T, Shape.panel>;
  static constexpr TeamShape shape = Shape;
  static constexpr int lanes = Shape.lanes();
  static constexpr int warps = Shape.warps();
  static constexpr int panel = Shape.panel;
  static_assert((Shape.threads & (Shape.threads - 1)) == 0, "A team's threads are a power of two.");
  static_assert(panel == 4 || panel == 8 || panel == 16 || panel == 32,
                "A team's panel has 4, 8, 16 or 32 columns.");
  static_assert(sizeof(Memo) == note_bytes(panel, sizeof(T)));

  /// Each team needs one, in shared memory.
  struct Board {
    Memo notes[Shape.notes()];
  };

  /// Several warps read whole notes, with the parts that one of them has nothing for.
  ESTOC_DEVICE explicit Team(Board& board) : board_(board) {
    if constexpr (warps > 1) {
      auto* words = reinterpret_cast<uint32_t*>(&board);
      for (int word = rank(); word < int(sizeof(Board) / 4); word += Shape.threads) words[word] = 0;
      sync();
    }
  }

  /// The elements of shared memory that `matrix` needs.
  ESTOC_HOST_DEVICE static constexpr int room(int rows, int columns) {
    return round_up(rows, panel) * pitch_for(round_up(columns, panel), sizeof(T));
  }

  /// A matrix to factor has its columns padded to whole panels. Right-hand sides need only 16
  /// bytes.
  ESTOC_DEVICE static SharedMatrix<T> matrix(T* data, int rows, int columns, int multiple = panel) {
    const int padded = round_up(columns, multiple);
    return {data, rows, columns, round_up(rows, panel), padded, pitch_for(padded, sizeof(T))};
  }

  ESTOC_DEVICE static int rank() { return int(threadIdx.x % Shape.threads); }
  ESTOC_DEVICE static int lane() { return int(threadIdx.x % lanes); }
  ESTOC_DEVICE static int warp() { return rank() / 32; }

  /// The same, for a branch. The compiler then knows that the warp stays together.
  ESTOC_DEVICE static int uniform_warp() { return warps > 1 ? int(isa::warp()) : 0; }

  ESTOC_DEVICE static void sync() { warps > 1 ? __syncthreads() : __syncwarp(); }

  /// Shares the indices below `count` among its threads.
  ESTOC_DEVICE static void for_each(int count, const auto& action) {
    ESTOC_NO_UNROLL
    for (int index = rank(); index < count; index += Shape.threads) action(index);
  }

  /// The row of a panel that this thread holds in one of its places.
  ESTOC_DEVICE static int row(int place) { return (warp() * Shape.rows + place) * lanes + lane(); }

  /// Whether this warp holds any of a panel's rows. Only those that do may pass notes about it.
  ESTOC_DEVICE bool enlist(int rows) {
    if constexpr (warps > 1) busy_ = ceil_div(rows, 32 * Shape.rows);
    return uniform_warp() < busy_;
  }

  ESTOC_DEVICE void sync_enlisted() const {
    warps > 1 ? isa::sync_threads(1, 32 * busy_) : __syncwarp();
  }

  /// The greatest among the team's lanes in this warp.
  ESTOC_DEVICE static uint32_t greatest(uint32_t value) {
    if constexpr (lanes == 32) {
      value = __reduce_max_sync(~0U, value);
    } else {
      ESTOC_UNROLL
      for (int bit = 1; bit < lanes; bit *= 2) value = greater(value, isa::exchange(value, bit));
    }
    return value;
  }

  /// Where a warp writes about a column. Columns take turns, so one barrier for each is enough.
  ESTOC_DEVICE Memo& note(int column, int of_warp = warp()) const {
    return board_.notes[column % 2 * warps + of_warp];
  }

  /// Where a warp may put together all warps' notes, for its own lanes.
  ESTOC_DEVICE Memo& outcome() const { return board_.notes[2 * warps + warp()]; }

  /// What all warps' notes come to, by the rule of `Share`. Values before `first` are left out.
  template <class Share>
  ESTOC_DEVICE const Memo& agree(int column, int first) const {
    sync_enlisted();
    return warps == 1 ? note(column)
                      : Share::combine(*this, &note(column, 0), busy_, column, first);
  }

 private:
  int busy_ = warps;
  Board& board_;
};

/// Sets each element to `element(row, column)`, and the padding to zero.
template <class Team, class T>
ESTOC_DEVICE void fill(const Team& team, const SharedMatrix<T>& matrix, const auto& element) {
  const int length = matrix.padded_columns;
  for (int at = team.rank(); at < matrix.padded_rows * length; at += Team::shape.threads) {
    const int row = at / length;
    const int column = at % length;
    matrix(row, column) = row < matrix.rows && column < matrix.columns ? element(row, column) : T{};
  }
  team.sync();
}

}  // namespace estoc::solve
