// Reads a tensor core's operands: element types, matrix descriptors and fragment layouts.
#include <bit>
#include <cmath>
#include <cstring>
#include <mutex>
#include <utility>

#include "tensor_core.hpp"

namespace estoc::sim {
namespace {

/// The canonical layouts of the PTX manual, as the address of each 16-byte chunk.
class Descriptor {
 public:
  explicit Descriptor(Word bits)
      : start_(field(bits, 0)),
        leading_(field(bits, 16)),
        stride_(field(bits, 32)),
        span_(std::array<Word, 4>{0, 128, 64, 32}[bits >> 62]) {
    if ((bits >> 49 & 7) != 0)
      fail(Kind::unsupported, "the simulator lacks descriptor base offsets");
  }

  /// A chunk along K, of row or column `index`.
  [[nodiscard]] Word k_major(Word index, Word chunk) const {
    return place(index / 8 * stride_ +
                 (span_ == 0 ? index % 8 * 16 + chunk * leading_ : index % 8 * span_ + chunk * 16));
  }

  /// Rows or columns `8 * chunk` onwards, at one `k`.
  [[nodiscard]] Word mn_major(Word chunk, Word k) const {
    if (span_ == 0) return place(chunk * stride_ + k % 8 * 16 + k / 8 * leading_);
    const Word byte = chunk * 16;
    return place((byte & (span_ - 1)) + (byte >> std::countr_zero(span_)) * leading_ +
                 k % 8 * span_ + k / 8 * stride_);
  }

 private:
  static Word field(Word bits, unsigned shift) { return (bits >> shift & 0x3fff) * 16; }
  [[nodiscard]] Word place(Word offset) const { return swizzle(start_ + offset, span_); }

  Word start_;
  Word leading_;
  Word stride_;
  Word span_;
};

const float* values_of(const Type& type) {
  static std::mutex mutex;
  static auto& tables = *new std::map<std::string_view, std::vector<float>>;
  const std::scoped_lock lock(mutex);
  std::vector<float>& table = tables[type.name];
  for (Word word = table.size(); word <= low_mask(type.bits); ++word) {
    const auto integer = static_cast<std::int64_t>(Extend(type)(word));
    table.push_back(static_cast<float>(type.is_float() ? to_double(type, word) : integer));
  }
  return table.data();
}

/// Gives the elements of a chunk, in their order, to `place(index, value)`.
template <class Element>
void unpack(const std::byte* data, const Encoding& encoding, const auto& place) {
  std::array<Element, chunk_bytes / sizeof(Element)> chunk;
  std::memcpy(&chunk, data, sizeof chunk);
#pragma GCC unroll 16
  for (unsigned index = 0; index < chunk.size(); ++index) {
    place(index, sizeof(Element) == 4 ? encoding(chunk[index]) : encoding.values[chunk[index]]);
  }
}

/// The descriptor covers `chunks_deep` chunks along K.
template <class Element>
void read_strip(const auto& read, const Descriptor& layout, bool transposed,
                const Encoding& encoding, unsigned number, unsigned chunks_deep, Strip& strip) {
  constexpr unsigned per_chunk = chunk_bytes / sizeof(Element);
  for (unsigned chunk = 0; chunk < strip_width * chunks_deep; ++chunk) {
    if (per_chunk == strip_width && transposed) {
      unpack<Element>(read(layout.mn_major(number, chunk)), encoding,
                      [&](unsigned index, float value) { strip.values[chunk][index] = value; });
      continue;
    }
    const unsigned row = chunk >> std::countr_zero(chunks_deep);
    const unsigned along = chunk & (chunks_deep - 1);
    unpack<Element>(
        read(layout.k_major(number * strip_width + row, along)), encoding,
        [&](unsigned index, float value) { strip.values[along * per_chunk + index][row] = value; });
  }
  strip.measure(encoding, chunks_deep * per_chunk);
}

}  // namespace

Encoding::Encoding(const Type& type) : bits(type.bits) {
  if (type.is_float()) smallest_normal = std::ldexp(1.0F, 2 - (1 << (type.exponent_bits - 1)));
  if (bits <= 16) values = values_of(type);
}

float Encoding::operator()(Word word) const {
  if (values != nullptr) return values[word & low_mask(bits)];
  return std::bit_cast<float>(static_cast<std::uint32_t>(word & ~low_mask(tf32_spare_bits)));
}

void read_panel(SharedMemory& memory, std::span<const Accessor> readers, Word descriptor,
                bool transposed, const Encoding& encoding, std::span<Strip> strips, bool twice) {
  const Descriptor layout(descriptor);
  for (unsigned number = 0; number < strips.size(); ++number) {
    const Accessor& reader = readers[number * readers.size() / strips.size()];
    const auto read = [&](Word address) { return memory.read(address, chunk_bytes, reader); };
    const auto read_as = [&]<class Element>(Element) {
      read_strip<Element>(read, layout, transposed, encoding, number, twice ? 4 : 2,
                          strips[number]);
    };
    if (encoding.bits == 8) read_as(std::uint8_t{});
    if (encoding.bits == 16) read_as(std::uint16_t{});
    if (encoding.bits == 32) read_as(std::uint32_t{});
  }
}

/// In each register, lane `l` has row or column `l / 4`, and four lanes hold consecutive `k`.
void read_fragment(std::span<const Row* const> registers, const Encoding& encoding,
                   std::span<Strip> strips) {
  const unsigned per_lane = 32 / encoding.bits;
  const auto depth = static_cast<unsigned>(registers.size() / strips.size()) * 4 * per_lane;
  for (std::size_t number = 0; number < strips.size(); ++number) {
    Strip& strip = strips[number];
    for (unsigned k = 0; k < depth; ++k) {
      const unsigned holder = k >> std::countr_zero(per_lane);
      const Row& row = *registers[holder / 4 * strips.size() + number];
      const unsigned shift = k * encoding.bits % 32;
#pragma GCC unroll 8
      for (unsigned index = 0; index < strip_width; ++index) {
        strip.values[k][index] = encoding(row[index * 4 + holder % 4] >> shift);
      }
    }
    strip.measure(encoding, depth);
  }
}

void expand(const Row& places, unsigned selector, const Encoding& encoding,
            std::span<Strip> strips) {
  const unsigned fours = 128 / encoding.bits;
  for (unsigned lower = 0; lower < strips.size(); ++lower) {
    Strip& strip = strips[lower];
    const Strip::Plane kept = std::exchange(strip.values, {});
    for (unsigned row = 0; row < strip_width; ++row) {
      for (unsigned four = 0; four < fours; ++four) {
        const bool is_16 = encoding.bits == 16;
        const unsigned lane = 4 * row + (is_16 ? 2 * selector + four / 4 : four / 8 * 2 + lower);
        const Word nibble = places[lane] >> 4 * (is_16 ? 4 * lower + four % 4 : four % 8) & 15;
        if (nibble % 4 >= nibble / 4) {
          fail(Kind::misuse, "lane ", lane, " has the sparsity nibble ", nibble,
               "; its two positions must differ, and the lesser come first");
        }
        strip.values[4 * four + nibble % 4][row] = kept[2 * four][row];
        strip.values[4 * four + nibble / 4][row] = kept[2 * four + 1][row];
      }
    }
    strip.measure(encoding, 4 * fours);
  }
}

}  // namespace estoc::sim
