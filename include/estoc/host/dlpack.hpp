// A view of a DLPack tensor. The structs come from the caller's own `dlpack.h`.
#pragma once

#include <cstdint>
#include <type_traits>

#include "estoc/core/data_type.hpp"
#include "estoc/core/mapped_view.hpp"
#include "estoc/error.hpp"
#include "estoc/host/short_text.hpp"

namespace estoc {

/// A `DLDataType` of one lane.
struct DlpackType {
  int code;
  int bits;

  static constexpr DlpackType of(DataType type) {
    using enum DataType;
    const int bits = bits_of(type);
    if (type == i4 || type == i8 || type == i32 || type == i64) return {0, bits};
    if (type == u4 || type == u8) return {1, bits};
    if (type == bf16) return {4, bits};
    if (type == c64 || type == c128) return {5, bits};
    if (type == e4m3) return {10, bits};
    if (type == e5m2) return {12, bits};
    return {type == e2m1 ? 17 : 2, bits};
  }

  template <class T>
  static constexpr DlpackType of() {
    static_assert(is_number<T> || std::is_integral_v<T>, "DLPack has no code for this type.");
    if constexpr (is_number<T>) return of(data_type_of<T>);
    return {is_same<const T, const bool> ? 6 : std::is_signed_v<T> ? 0 : 1, bits_in<T>};
  }

  friend constexpr bool operator==(DlpackType a, DlpackType b) = default;

  [[nodiscard]] ShortText text() const {
    for (int index = 0; index < data_type_count; ++index) {
      const auto type = static_cast<DataType>(index);
      if (of(type) == *this) return ShortText().add("%s", name_of(type));
    }
    const char* const kinds[] = {"int", "uint", "float", "handle", "bfloat", "complex", "bool"};
    if (code < 7) return ShortText().add("%s%d", kinds[code], bits);
    return ShortText().add("code %d with %d bits", code, bits);
  }
};

/// Who will use a view's elements.
enum class ReadBy { either, host, gpu };

/// `tensor` is a `DLTensor`, a `DLManagedTensor` or a `DLManagedTensorVersioned`, and must outlive
/// the view. Throws `Error` unless it is of this type and rank, in memory that `reader` can reach.
template <class T, int Rank, class DlpackTensor>
TensorView<T, Rank> from_dlpack(const DlpackTensor& tensor, ReadBy reader = ReadBy::either) {
  if constexpr (requires { tensor.flags; }) {
    constexpr uint64_t read_only = 1;
    constexpr uint64_t padded = 4;
    if (tensor.version.major != 1) {
      throw_error("from_dlpack: the tensor has major version %u; it must have 1",
                  unsigned(tensor.version.major));
    }
    if ((tensor.flags & read_only) != 0 && !std::is_const_v<T>) {
      throw_error("from_dlpack: the tensor is read-only; the view's elements must be const");
    }
    if ((tensor.flags & padded) != 0 && bits_in<T> < 8) {
      throw_error("from_dlpack: the tensor pads each element to a byte; they must be packed");
    }
  }
  if constexpr (requires { tensor.dl_tensor; }) {
    return from_dlpack<T, Rank>(tensor.dl_tensor, reader);
  } else {
    constexpr DlpackType wanted = DlpackType::of<T>();
    const DlpackType type{tensor.dtype.code, tensor.dtype.bits};
    if (type != wanted) {
      throw_error("from_dlpack: the tensor has type %s; the view's is %s", type.text().c_str(),
                  wanted.text().c_str());
    }
    if (tensor.dtype.lanes != 1) {
      throw_error("from_dlpack: the tensor has %d lanes in an element; it must have 1",
                  tensor.dtype.lanes);
    }
    if (tensor.ndim != Rank) {
      throw_error("from_dlpack: the tensor has rank %d; the view's is %d", tensor.ndim, Rank);
    }

    // Pinned and managed memory serve both sides.
    const int device = static_cast<int>(tensor.device.device_type);
    if (device == 1 && reader == ReadBy::gpu) {
      throw_error("from_dlpack: the tensor is on the host; a GPU cannot read it");
    }
    if (device == 2 && reader == ReadBy::host)
      throw_error("from_dlpack: the tensor is on a GPU; the host cannot read it");
    if (device != 1 && device != 2 && device != 3 && device != 13) {
      throw_error(
          "from_dlpack: the tensor has device type %d; it must be in the host's or CUDA's memory",
          device);
    }

    if (tensor.shape == nullptr) {
      throw_error("from_dlpack: the tensor has a null shape; it must have its extents");
    }
    Coord<Rank> extents{};
    Coord<Rank> strides{};
    double count = 1;
    for (int axis = 0; axis < Rank; ++axis) {
      extents[axis] = tensor.shape[axis];
      if (extents[axis] < 0) {
        throw_error("from_dlpack: the tensor has extent %ld; none may be negative", extents[axis]);
      }
      if (tensor.strides != nullptr) strides[axis] = tensor.strides[axis];
      count *= static_cast<double>(greater<int64_t>(extents[axis], 1));
    }
    if (count >= 0x1p63) {
      throw_error("from_dlpack: the tensor has 2^63 elements or more; it must have fewer");
    }
    if (tensor.strides == nullptr) strides = RowMajor{}.strides(extents);
    if (extents.product() == 0) return {nullptr, extents, strides};

    if (tensor.data == nullptr) {
      throw_error("from_dlpack: the tensor has null data; only an empty tensor may");
    }
    auto* const first = static_cast<char*>(tensor.data) + tensor.byte_offset;
    if (const auto rest = reinterpret_cast<std::uintptr_t>(first) % alignof(T); rest != 0) {
      throw_error(
          "from_dlpack: the tensor starts %zu bytes past a multiple of %zu; its elements must be "
          "aligned",
          rest, alignof(T));
    }
    return {reinterpret_cast<T*>(first), extents, strides};
  }
}

}  // namespace estoc
