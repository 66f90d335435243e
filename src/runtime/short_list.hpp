// A vector for the lists that each run of a plan builds, which are nearly always short.
#pragma once

#include <array>
#include <memory_resource>
#include <vector>

namespace estoc::runtime {

template <class T>
struct ShortListRoom {
  static constexpr std::size_t held = 16;
  alignas(T) std::array<std::byte, held * sizeof(T)> bytes;
  std::pmr::monotonic_buffer_resource memory{bytes.data(), bytes.size()};
};

/// It allocates only when it grows past `held` elements.
template <class T>
class ShortList : ShortListRoom<T>, public std::pmr::vector<T> {
 public:
  ShortList() : std::pmr::vector<T>(&this->memory) { this->reserve(this->held); }
  ShortList(const ShortList& other) : ShortList() { this->assign(other.begin(), other.end()); }
  ShortList& operator=(const ShortList&) = delete;
};

}  // namespace estoc::runtime
