// Stores, converts and generates the profiler's operands.
#include "profiler/matrices.hpp"

#include <algorithm>
#include <cstring>
#include <random>

#include "estoc/core/numbers.hpp"
#include "estoc/host/with_type.hpp"

namespace estoc::profiler {
namespace {

void store(DataType type, std::byte* to, double value) {
  with_type<f16, bf16, float, double>(type, [&]<class T>(T) {
    const auto element = static_cast<T>(static_cast<float>(value));
    std::memcpy(to, &element, sizeof(T));
  });
}

double load(DataType type, const std::byte* from) {
  return with_type<f16, bf16, float, double>(type, [&]<class T>(T element) {
    std::memcpy(static_cast<void*>(&element), from, sizeof(T));
    return static_cast<float>(element);
  });
}

}  // namespace

double round_to(DataType type, double value) {
  std::array<std::byte, sizeof(float)> element{};
  store(type, element.data(), value);
  return load(type, element.data());
}

Matrices::Matrices(Format format, int64_t batches, int64_t rows, int64_t columns)
    : bytes_(batches * rows * columns * bytes_of(format.type), std::byte{0xff}) {
  shape_.type = format.type;
  shape_.rank = 3;
  shape_.extents = {batches, rows, columns};
  shape_.strides = {rows * columns, format.row_major ? columns : 1, format.row_major ? 1 : rows};
}

void Matrices::fill_randomly(std::uint64_t seed) {
  // A sum of four uniform 16-bit numbers is close to normal, and several times quicker to draw.
  constexpr double mean = 2 * 65535.0;
  constexpr double deviation = 37837.2;
  std::mt19937_64 generator(seed);
  for (std::size_t offset = 0; offset < bytes_.size(); offset += bytes_of(shape_.type)) {
    const std::uint64_t bits = generator();
    const auto sum = static_cast<double>((bits & 0xffff) + (bits >> 16 & 0xffff) +
                                         (bits >> 32 & 0xffff) + (bits >> 48));
    store(shape_.type, &bytes_[offset], (sum - mean) / deviation);
  }
}

int64_t Matrices::offset_of(int64_t batch, int64_t row, int64_t column) const {
  const auto& strides = shape_.strides;
  return (batch * strides[0] + row * strides[1] + column * strides[2]) * bytes_of(shape_.type);
}

double Matrices::at(int64_t batch, int64_t row, int64_t column) const {
  return load(shape_.type, &bytes_[offset_of(batch, row, column)]);
}

void Matrices::set(int64_t batch, int64_t row, int64_t column, double value) {
  store(shape_.type, &bytes_[offset_of(batch, row, column)], value);
}

ArrayView Matrices::view_at(void* data) const {
  ArrayView view = shape_;
  view.data = data;
  view.place = runtime::place_of(data);
  return view;
}

std::shared_ptr<void> allocate(runtime::Device& device, std::size_t bytes) {
  // Even an empty operand gets an address, because the address tells its device.
  std::shared_ptr<void> memory(device.allocate(std::max<std::size_t>(bytes, 1), nullptr),
                               [&device](void* data) { device.release(data, nullptr); });
  device.copy(nullptr, nullptr, 0, nullptr);
  return memory;
}

DeviceMatrices::DeviceMatrices(runtime::Device& device, const Matrices& source)
    : memory(allocate(device, source.bytes().size())), view(source.view_at(memory.get())) {
  device.copy(memory.get(), source.bytes().data(), source.bytes().size(), nullptr);
}

}  // namespace estoc::profiler
