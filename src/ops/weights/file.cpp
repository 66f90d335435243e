// Writes and reads the file of packed weights. docs/weights.md describes its format.
#include "runtime/file.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <filesystem>
#include <random>

#include "ops/factor.hpp"
#include "ops/weights/formats.hpp"
#include "runtime/checksum.hpp"
#include "runtime/device.hpp"

namespace estoc {
namespace {

using ops::refuse;
using runtime::text;

constexpr std::array<char, 8> magic{'E', 'S', 'T', 'O', 'C', 'P', 'A', 'K'};
constexpr uint32_t version = 1;

// A file numbers each by its place here, from 1. New ones go at the end.
constexpr std::array codes{Code::int4, Code::int8, Code::e2m1, Code::sparse};
constexpr std::array types{DataType::f16,  DataType::bf16, DataType::f32, DataType::e4m3,
                           DataType::e5m2, DataType::i8,   DataType::u8};

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t checksum;  ///< Of all that follows.
  uint64_t code;
  uint64_t type;
  uint64_t group;
  uint64_t zeros;
  uint64_t is_b;
  uint64_t lines;
  uint64_t k;
  uint64_t batch_axes;
  std::array<uint64_t, 6> batch_extents;
};

static_assert(sizeof(Header) == 128 && std::endian::native == std::endian::little);

uint32_t checksum_of(const Header& header, std::string_view data) {
  const std::string_view whole(reinterpret_cast<const char*>(&header), sizeof header);
  return runtime::crc32(data, runtime::crc32(whole.substr(offsetof(Header, code))));
}

Header header_of(const PackedShape& shape, const ArrayView& bytes) {
  const auto number = [](const auto& all, auto one) {
    return uint64_t(std::ranges::find(all, one) - all.begin() + 1);
  };
  Header header{.magic = magic,
                .version = version,
                .checksum = 0,
                .code = number(codes, shape.format.code),
                .type = number(types, shape.format.type),
                .group = uint64_t(shape.format.group),
                .zeros = shape.format.zeros,
                .is_b = shape.is_b,
                .lines = uint64_t(shape.lines),
                .k = uint64_t(shape.k),
                .batch_axes = uint64_t(bytes.rank - 1),
                .batch_extents = {}};
  std::copy_n(bytes.extents.begin(), bytes.rank - 1, header.batch_extents.begin());
  return header;
}

/// Dense weights with null data. Throws the reason if no weights have such a header.
Factor described_by(const Header& header) {
  constexpr const char* call = "its header";
  const auto field = [&](const char* name, uint64_t value, uint64_t least, uint64_t most) {
    if (value < least || value > most) {
      refuse(call, name, " is ", value, "; it must be from ", least, " to ", most);
    }
    return int64_t(value);
  };
  const PackedShape shape{.format = {codes[field("the code", header.code, 1, codes.size()) - 1],
                                     types[field("the type", header.type, 1, types.size()) - 1],
                                     int(field("the group", header.group, 0, 128)),
                                     field("the flag of zeros", header.zeros, 0, 1) != 0},
                          .lines = field("the count of lines", header.lines, 0, ops::most_packed),
                          .k = field("K", header.k, 0, ops::most_packed),
                          .is_b = field("the orientation", header.is_b, 0, 1) != 0};
  Factor packed;
  packed.type = DataType::u8;
  packed.place = ArrayView::on_host;
  packed.packed = shape;
  const int64_t axes =
      field("the count of axes", header.batch_axes, 0, header.batch_extents.size());
  for (; packed.rank < axes; ++packed.rank) {
    packed.extents[packed.rank] =
        field("an extent", header.batch_extents[packed.rank], 0, INT64_MAX);
  }
  packed.extents[packed.rank++] = shape.format.matrix_bytes(shape.lines, shape.k);
  ops::check_layout(call, {"the data", &packed});
  runtime::make_row_major(packed);
  ops::check_parts(call, "the data", packed);
  return packed;
}

/// `read` takes the next bytes of a file of `size` bytes.
LoadedWeights parse(const char* call, const std::string& name, uint64_t size, const auto& read) {
  Header header{};
  read(reinterpret_cast<char*>(&header), std::min<uint64_t>(size, sizeof header));
  if (std::memcmp(header.magic.data(), magic.data(), std::min<uint64_t>(size, magic.size())) != 0) {
    refuse(call, name, " is not a file of Estoc's packed weights; those start with ESTOCPAK");
  }
  if (header.version > version) {
    refuse(call, name, " has format version ", header.version, "; this Estoc reads only up to ",
           version, ", so use a newer one");
  }
  if (size < sizeof header) {
    refuse(call, name, " is truncated: it has ", size, " bytes, and a header needs ",
           sizeof header);
  }
  if (header.version == 0) refuse(call, name, " is damaged: its format version is 0");
  LoadedWeights loaded;
  try {
    loaded.packed = described_by(header);
  } catch (const Error& error) {
    refuse(call, name, " is damaged in ", error.what());
  }
  const uint64_t bytes = runtime::make_row_major(loaded.packed);
  if (size != sizeof header + bytes) {
    refuse(call, name, size < sizeof header + bytes ? " is truncated" : " is damaged", ": it has ",
           size, " bytes, and its header describes ", sizeof header + bytes);
  }
  // NOLINTNEXTLINE(*-make-shared): that would not align the bytes to 16.
  loaded.memory.reset(new std::byte[bytes]);
  loaded.packed.data = loaded.memory.get();
  auto* const data = static_cast<char*>(loaded.packed.data);
  read(data, bytes);
  if (checksum_of(header, {data, bytes}) != header.checksum) {
    refuse(call, name, " is damaged: its bytes do not give its checksum");
  }
  return loaded;
}

/// Appends the matrices in row-major order.
void append_bytes(std::string& file, const ArrayView& bytes, int place, Stream stream) {
  ArrayView dense = bytes;
  const int64_t count = runtime::make_row_major(dense);
  if (count == 0) return;
  if (!runtime::same_layout(bytes, dense)) {
    for (int64_t index = 0; index < bytes.extents[0]; ++index) {
      append_bytes(file, runtime::remove_axis(runtime::slice(bytes, 0, index, index + 1), 0), place,
                   stream);
    }
  } else if (place == ArrayView::on_host) {
    file.append(static_cast<const char*>(bytes.data), count);
  } else {
    file.resize(file.size() + count);
    runtime::device_at(place).copy(&file[file.size() - count], bytes.data, count, stream);
  }
}

std::string file_of(const char* call, const Factor& packed, Stream stream) {
  const ops::Named named{"the operand", &packed};
  Header header = header_of(ops::checked_packed(call, named.name, packed), packed);
  ops::check_address(call, named);
  std::string file(sizeof header, '\0');
  append_bytes(file, packed, ops::common_place(call, {&named, 1}), stream);
  header.checksum = checksum_of(header, std::string_view(file).substr(sizeof header));
  std::memcpy(file.data(), &header, sizeof header);
  return file;
}

}  // namespace

std::string serialize(const Factor& packed, Stream stream) {
  return file_of("serialize", packed, stream);
}

LoadedWeights deserialize(std::string_view file) {
  return parse("deserialize", "the data", file.size(),
               [&](char* to, std::size_t count) { file.remove_prefix(file.copy(to, count)); });
}

void save(const Factor& packed, const std::string& path, Stream stream) {
  const std::string file = file_of("save", packed, stream);
  // A link stays a link.
  std::error_code error;
  const std::filesystem::path target = std::filesystem::weakly_canonical(path, error);
  if (error) refuse("save", "'", path, "' cannot be written: ", error.message());
  if (const auto old = std::filesystem::status(target, error);
      exists(old) && !is_regular_file(old)) {
    refuse("save", "'", path, "' is there already, and is not a regular file");
  }
  const std::string draft =
      target.parent_path() / text(".estoc-", std::random_device()(), ".draft");
  const std::string failure = runtime::replace_file(target, draft, file);
  if (!failure.empty()) refuse("save", "'", path, "' cannot be written: ", failure);
}

LoadedWeights load_packed(const std::string& path) {
  constexpr const char* call = "load_packed";
  const std::string name = text("'", path, "'");
  const runtime::File file(AT_FDCWD, path.c_str(), O_RDONLY | O_NONBLOCK);
  if (!file.is_open()) refuse(call, name, " cannot be read: ", runtime::last_failure());
  if (!file.is_regular()) refuse(call, name, " is not a regular file");
  return parse(call, name, file.size(), [&](char* to, std::size_t count) {
    errno = ENODATA;  // If it has shrunk.
    if (!file.read_exactly(to, count))
      refuse(call, name, " cannot be read: ", runtime::last_failure());
  });
}

}  // namespace estoc
