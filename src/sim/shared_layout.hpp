// Where a kernel's static shared variables lie. Gaps between them make an overrun a fault.
#pragma once

#include <vector>

#include "numbers.hpp"

namespace estoc::sim {

class SharedLayout {
 public:
  /// The system keeps the addresses below this one.
  static constexpr Word first = 1024;

  struct Gap {
    Word offset = 0;
    Word bytes = 0;
  };

  /// Gives the offset of a new variable.
  Word add(Word bytes, Word alignment) {
    const Word offset = round_up(end_, alignment);
    end_ = offset + bytes;
    if (gaps_.size() < max_gaps) {
      gaps_.push_back({end_, gap_bytes});
      end_ += gap_bytes;
    }
    return offset;
  }

  [[nodiscard]] Word end() const { return end_; }
  [[nodiscard]] const std::vector<Gap>& gaps() const { return gaps_; }

 private:
  /// It keeps each variable's banks and swizzle. With all gaps, a matrix descriptor still reaches
  /// the end of shared memory.
  static constexpr Word gap_bytes = 1024;
  static constexpr std::size_t max_gaps = 24;

  Word end_ = first;
  std::vector<Gap> gaps_;
};

}  // namespace estoc::sim
