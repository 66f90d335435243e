// The part of DLPack 1's binary interface that reads a framework's tensor without calling Python.
#pragma once

#include <cstddef>
#include <cstdint>

namespace estoc::python::dlpack {

inline constexpr std::int32_t cpu = 1;
inline constexpr std::int32_t cuda = 2;

/// `DLTensor`, with the names that DLPack gives its members. Strides count elements.
struct Tensor {
  void* data;
  struct {
    std::int32_t device_type;
    std::int32_t device_id;
  } device;
  std::int32_t ndim;
  struct {
    std::uint8_t code;
    std::uint8_t bits;
    std::uint16_t lanes;
  } dtype;
  const std::int64_t* shape;
  const std::int64_t* strides;
  std::uint64_t byte_offset;
};

inline void* data_of(const Tensor& tensor) {
  return static_cast<std::byte*>(tensor.data) + tensor.byte_offset;
}

/// `DLPackExchangeAPI`. A function that fails sets a Python exception and returns non-zero.
struct Exchange {
  static constexpr const char* attribute = "__dlpack_c_exchange_api__";
  static constexpr const char* capsule_name = "dlpack_exchange_api";

  std::uint32_t major_version;
  std::uint32_t minor_version;
  const Exchange* older_version;
  void (*allocate_managed)();
  void (*export_managed)();
  void (*import_managed)();
  /// `tensor` borrows from `object`, until Python code next runs.
  int (*borrow)(void* object, Tensor* tensor);
  int (*current_stream)(std::int32_t device_type, std::int32_t device_ordinal, void** stream);
};

}  // namespace estoc::python::dlpack
