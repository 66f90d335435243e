// A thread's local memory, and the calls that it has not returned from.
#pragma once

#include "fault.hpp"
#include "program.hpp"

namespace estoc::sim {

struct Frame {
  const Routine* routine;
  const std::vector<Carrier>* results;  ///< The caller's.
  std::uint32_t return_to;
  Word previous_size;
  /// The routine's registers, if an earlier call of it still needs them.
  std::vector<Word> saved;
};

class Stack {
 public:
  static constexpr Word max_bytes = Word{512} * 1024;
  static constexpr std::size_t max_calls = 1024;

  [[nodiscard]] Word size() const { return size_; }

  /// Gives the address of more local memory, which holds NaN.
  Word allocate(Word bytes, Word alignment) {
    const Word start = round_up(size_, alignment);
    if (bytes > max_bytes || start + bytes > max_bytes) {
      fail(Kind::out_of_bounds, "the thread's stack outgrows ", max_bytes, " bytes");
    }
    size_ = start + bytes;
    return start;
  }

  void shrink(Word size) {
    size_ = std::min(size_, size);
    if (bytes_.size() > size_) bytes_.resize(size_);
  }

  std::byte* at(Word offset, Word bytes) {
    if (offset > size_ || bytes > size_ - offset) {
      fail(Kind::out_of_bounds, bytes, " bytes at local address ", hex(offset),
           " are outside the thread's ", size_, " bytes");
    }
    if (bytes_.size() < size_) bytes_.resize(size_, std::byte{0xff});
    return bytes_.data() + offset;
  }

  std::vector<Frame> calls;

 private:
  Word size_ = 0;
  std::vector<std::byte> bytes_;  ///< Filled when first touched.
};

}  // namespace estoc::sim
