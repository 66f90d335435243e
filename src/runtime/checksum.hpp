// The CRC-32 of zlib and PNG, eight bytes at a step.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace estoc::runtime {

/// `before` is the checksum of the bytes that come first.
inline std::uint32_t crc32(std::string_view bytes, std::uint32_t before = 0) {
  // Table `n` is for a byte that `n` more follow.
  static constexpr auto tables = [] {
    std::array<std::array<std::uint32_t, 256>, 8> all{};
    for (std::uint32_t byte = 0; byte < 256; ++byte) {
      std::uint32_t rest = byte;
      for (auto& table : all) {
        for (int bit = 0; bit < 8; ++bit) rest = rest >> 1 ^ (rest % 2 * 0xedb88320);
        table[byte] = rest;
      }
    }
    return all;
  }();
  std::uint32_t rest = ~before;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const std::uint64_t carried = rest;
    rest = 0;
#pragma GCC unroll 8
    for (int index = 0; index < 8; ++index) {
      rest ^= tables[7 - index][std::uint8_t(bytes[index] ^ carried >> 8 * index)];
    }
  }
  for (const char byte : bytes) rest = rest >> 8 ^ tables[0][std::uint8_t(byte ^ rest)];
  return ~rest;
}

}  // namespace estoc::runtime
