// Where a kernel's static shared variables lie. Gaps between them make an overrun a fault.
#pragma once

#include <algorithm>
#include <vector>

#include "numbers.hpp"

namespace estoc::sim {

class SharedLayout {
 public:
  /// The system keeps the addresses below this one.
  static constexpr Word first = 1024;

  struct Range {
    Word begin;
    Word end;
  };

  /// Where cooperative groups keep the barriers of tiles of several warps. It starts as zeros,
  /// and is not checked for races, as they count on a shuffle to order a warp's lanes.
  static constexpr Range scratch{64, 352};

  /// Lets the kernel touch `scratch`.
  void open_scratch() {
    if (begin() == first) variables_.insert(variables_.begin(), scratch);
  }

  /// Gives the offset of a new variable.
  Word add(Word bytes, Word alignment) {
    const Word offset = round_up(end_, alignment);
    variables_.push_back({offset, offset + bytes});
    end_ = offset + bytes + (variables_.size() <= max_gaps ? gap_bytes : 0);
    return offset;
  }

  [[nodiscard]] Word begin() const {
    return variables_.empty() ? first : std::min(variables_[0].begin, first);
  }
  [[nodiscard]] Word end() const { return end_; }
  [[nodiscard]] const std::vector<Range>& variables() const { return variables_; }

 private:
  /// It keeps each variable's banks and swizzle. With all gaps, a matrix descriptor still reaches
  /// the end of shared memory.
  static constexpr Word gap_bytes = 1024;
  static constexpr std::size_t max_gaps = 24;

  Word end_ = first;
  std::vector<Range> variables_;
};

}  // namespace estoc::sim
