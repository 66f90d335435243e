// A copy of some bytes, at an address that suits any of PTX's variables.
#pragma once

#include <algorithm>
#include <memory>
#include <span>

#include "numbers.hpp"

namespace estoc::sim {

class AlignedBytes {
 public:
  static constexpr Word alignment = 4096;

  explicit AlignedBytes(std::span<const std::byte> bytes)
      : storage_(std::make_unique_for_overwrite<std::byte[]>(bytes.size() + alignment)),
        address_(round_up(reinterpret_cast<Word>(storage_.get()), alignment)),
        size_(bytes.size()) {
    std::ranges::copy(bytes, data());
  }

  [[nodiscard]] Word address() const { return address_; }
  [[nodiscard]] std::byte* data() const { return reinterpret_cast<std::byte*>(address_); }
  [[nodiscard]] bool holds(Word place) const { return place - address_ < size_; }

 private:
  std::unique_ptr<std::byte[]> storage_;
  Word address_;
  Word size_;
};

}  // namespace estoc::sim
