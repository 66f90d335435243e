// Where a kernel's static shared variables lie. Gaps between them make an overrun a fault.
#pragma once

#include <vector>

#include "numbers.hpp"

namespace estoc::sim {

class SharedLayout {
 public:
  /// The system keeps the addresses below this one.
  static constexpr Word first = 1024;

  struct Range {
    Word begin = 0;
    Word end = 0;
  };

  /// Gives the offset of a new variable.
  Word add(Word bytes, Word alignment) {
    const Word offset = round_up(end_, alignment);
    variables_.push_back({offset, offset + bytes});
    end_ = offset + bytes + (variables_.size() <= max_gaps ? gap_bytes : 0);
    return offset;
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
