// The simulator's format of a tensor map, the driver's rules for one, and its addressing.
#include "tensor_map.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "fault.hpp"
#include "shared_memory.hpp"

namespace estoc::sim {
namespace {

constexpr std::size_t max_rank = TiledTensor::max_rank;
constexpr Word encoded_mark = 0x70616d20636f7473;

struct Encoded {
  Word mark;
  Word address;
  std::array<Word, max_rank> extents;
  std::array<Word, max_rank> stride_bytes;  ///< Entry 0 is the size of an element.
  std::array<std::uint16_t, max_rank> box;
  std::uint8_t rank;
  std::uint8_t swizzle_bytes;
  std::array<std::int16_t, 3> lower;
  std::array<std::int16_t, 3> upper;
  std::array<std::uint8_t, 3> steps;
};

static_assert(sizeof(Encoded) == TensorMapBytes::extent);

template <class... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) throw Fault(Kind::misuse, join("tensor map: ", parts...));
}

void write(TensorMapBytes map, Encoded encoded, const void* data) {
  require(reinterpret_cast<Word>(map.data()) % 64 == 0, "the map is not aligned to 64 bytes");
  encoded.address = reinterpret_cast<Word>(data);
  require(encoded.address % 16 == 0, "address ", hex(encoded.address), " is not a multiple of 16");
  std::memcpy(map.data(), &encoded, sizeof encoded);
}

Encoded read(const std::byte* map) {
  Encoded encoded{};
  std::memcpy(&encoded, map, sizeof encoded);
  return encoded;
}

/// The bits of an im2col map's corners, and of a load's offsets.
int window_bits(std::size_t rank) { return rank == 3 ? 16 : rank == 4 ? 8 : 5; }

void encode_windows(Encoded& encoded, const TiledTensor& tensor) {
  require(tensor.rank >= 3, "rank ", tensor.rank, " of an im2col map is not from 3 to 5");
  const int limit = 1 << (window_bits(encoded.rank) - 1);
  for (std::size_t axis = 0; axis + 2 < encoded.rank; ++axis) {
    const int lower = tensor.lower[axis];
    const int upper = tensor.upper[axis];
    require(std::min(lower, upper) >= -limit && std::max(lower, upper) < limit, "corners ", lower,
            " and ", upper, " are not from ", -limit, " to ", limit - 1);
    require(static_cast<std::int64_t>(tensor.extents[axis + 1]) + upper > lower,
            "the bounding box is empty along axis ", axis + 1);
    require(tensor.steps[axis] - 1 < 8, "step ", tensor.steps[axis], " is not from 1 to 8");
    encoded.lower[axis] = static_cast<std::int16_t>(lower);
    encoded.upper[axis] = static_cast<std::int16_t>(upper);
    encoded.steps[axis] = static_cast<std::uint8_t>(tensor.steps[axis]);
  }
}

/// Gives the box its further rows: one for each window from `corner` on, moved by `offsets`.
void add_windows(Box& box, const Encoded& tensor, std::span<const std::int64_t> corner,
                 std::span<const std::int64_t> offsets) {
  std::vector<std::int64_t> at(corner.begin(), corner.end());
  const auto end = [&](std::size_t axis) {
    return static_cast<std::int64_t>(tensor.extents[axis + 1]) + tensor.upper[axis];
  };
  for (std::size_t axis = 0; axis < offsets.size(); ++axis) {
    if (at[axis + 1] < tensor.lower[axis] || at[axis + 1] >= end(axis))
      fail(Kind::misuse, "coordinate ", at[axis + 1], " lies outside the im2col bounding box");
    if (offsets[axis] >> window_bits(tensor.rank) != 0)
      fail(Kind::misuse, "im2col offset ", offsets[axis], " is too large for its map's rank");
  }
  box.rows.resize(tensor.box[1], box.rows[0]);
  for (BoxRow& row : box.rows) {
    for (std::size_t axis = 1; axis < at.size(); ++axis) {
      const auto index =
          static_cast<Word>(at[axis] + (axis <= offsets.size() ? offsets[axis - 1] : 0));
      if (index >= tensor.extents[axis]) row = {};
      row.address += index * tensor.stride_bytes[axis];
    }
    std::size_t axis = 0;
    for (; axis < offsets.size(); ++axis) {
      at[axis + 1] += tensor.steps[axis];
      if (at[axis + 1] < end(axis)) break;
      at[axis + 1] = tensor.lower[axis];
    }
    if (axis == offsets.size()) ++at.back();
  }
}

}  // namespace

void encode_tensor_map(TensorMapBytes map, const TiledTensor& tensor) {
  const auto element = static_cast<Word>(tensor.element_bytes);
  const auto span = static_cast<Word>(tensor.swizzle_bytes);
  require(std::has_single_bit(element) && element <= 8, "elements of ", tensor.element_bytes,
          " bytes; they must have 1, 2, 4 or 8");
  require(tensor.rank >= 1 && tensor.rank <= TiledTensor::max_rank, "rank ", tensor.rank,
          " is not from 1 to 5");
  require(span == 0 || span == 32 || span == 64 || span == 128, "a swizzle of ",
          tensor.swizzle_bytes, " bytes; it must have 0, 32, 64 or 128");
  Encoded encoded{};
  encoded.mark = encoded_mark;
  encoded.extents = tensor.extents;
  encoded.stride_bytes = tensor.stride_bytes;
  encoded.rank = static_cast<std::uint8_t>(tensor.rank);
  encoded.swizzle_bytes = static_cast<std::uint8_t>(span);
  const bool windows = tensor.steps[0] != 0;
  if (windows) encode_windows(encoded, tensor);
  encoded.stride_bytes[0] = element;
  Word box_bytes = element;
  for (std::size_t axis = 0; axis < encoded.rank; ++axis) {
    const Word stride = tensor.stride_bytes[axis];
    require(tensor.extents[axis] - 1 < Word{1} << 32, "extent ", tensor.extents[axis], " of axis ",
            axis, " is not from 1 to 2^32");
    require(axis == 0 || (stride % 16 == 0 && stride < Word{1} << 40), "stride ", stride,
            " of axis ", axis, " is not a multiple of 16 bytes below 2^40");
    if (windows && axis > 1) continue;
    const unsigned most = windows && axis == 1 ? 1024 : 256;
    require(tensor.box[axis] - 1 < most, "box side ", tensor.box[axis], " of axis ", axis,
            " is not from 1 to ", most);
    encoded.box[axis] = static_cast<std::uint16_t>(tensor.box[axis]);
    box_bytes *= tensor.box[axis];
  }
  const Word row_bytes = tensor.box[0] * element;
  require(row_bytes % 16 == 0, "a box row of ", row_bytes, " bytes is not a multiple of 16");
  require(span == 0 || row_bytes <= span, "a box row of ", row_bytes,
          " bytes is wider than its swizzle of ", span);
  require(box_bytes <= SharedMemory::first + SharedMemory::max_bytes, "a box of ", box_bytes,
          " bytes does not fit in shared memory");
  write(map, encoded, tensor.data);
}

void replace_tensor_map_address(TensorMapBytes map, const void* data) {
  const Encoded encoded = read(map.data());
  require(encoded.mark == encoded_mark, "it has not been encoded");
  write(map, encoded, data);
}

Box box_at(const std::byte* map, std::span<const std::int64_t> corner,
           std::span<const std::int64_t> offsets) {
  const Encoded tensor = read(map);
  if (tensor.mark != encoded_mark) fail(Kind::uninitialised, "the tensor map is not encoded");
  if (tensor.rank != corner.size()) {
    fail(Kind::misuse, corner.size(), " coordinates for a tensor map of rank ", int{tensor.rank});
  }
  if ((tensor.steps[0] != 0) == offsets.empty()) {
    fail(Kind::misuse, "the copy is ", offsets.empty() ? "tiled" : "im2col", " but its map is not");
  }
  const Word element = tensor.stride_bytes[0];
  Box box{tensor.box[0] * element, tensor.swizzle_bytes, {}};
  if (box.swizzle_bytes != 0 && box.row_bytes != box.swizzle_bytes) {
    fail(Kind::unsupported, "the simulator lacks box rows that are narrower than their swizzle");
  }
  if (static_cast<Word>(corner[0]) * element % 16 != 0) {
    fail(Kind::misaligned, "innermost coordinate ", corner[0], " is not a multiple of 16 bytes");
  }
  const std::int64_t begin = std::max<std::int64_t>(corner[0], 0);
  const std::int64_t end =
      std::min(corner[0] + tensor.box[0], static_cast<std::int64_t>(tensor.extents[0]));
  box.rows.push_back(begin >= end ? BoxRow{}
                                  : BoxRow{tensor.address + static_cast<Word>(begin) * element,
                                           static_cast<Word>(begin - corner[0]) * element,
                                           static_cast<Word>(end - begin) * element});
  if (!offsets.empty()) {
    add_windows(box, tensor, corner, offsets);
    return box;
  }
  // Each further axis repeats the rows so far. The last repeat goes first, to keep its source.
  for (std::size_t axis = 1; axis < corner.size(); ++axis) {
    const std::size_t count = box.rows.size();
    box.rows.resize(count * tensor.box[axis]);
    for (std::size_t step = tensor.box[axis]; step-- > 0;) {
      const Word index = static_cast<Word>(corner[axis]) + step;
      for (std::size_t row = 0; row < count; ++row) {
        BoxRow moved = index < tensor.extents[axis] ? box.rows[row] : BoxRow{};
        moved.address += index * tensor.stride_bytes[axis];
        box.rows[step * count + row] = moved;
      }
    }
  }
  return box;
}

}  // namespace estoc::sim
