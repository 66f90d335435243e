// A tensor that owns its memory, on the host and on the GPU.
#pragma once

#include "estoc/core/data_type.hpp"
#include "estoc/core/mapped_view.hpp"
#include "estoc/host/elements.hpp"
#include "estoc/host/mirrored_memory.hpp"

namespace estoc {

/// Asking for a view of one side copies the other side to it, if that may have been written since
/// the last copy. So ask at each use, and keep no view across a use of the other side.
/// `Mapping` is named only if it has no strides.
template <class T, int Rank, class Mapping = Strided>
class Tensor {
 public:
  using Element = T;
  using View = TensorView<T, Rank, Mapping>;
  using ConstView = TensorView<const T, Rank, Mapping>;
  static constexpr int rank = Rank;

  /// Every bit starts as 1, so an element that was never written is NaN, or -1.
  template <class Given = Either<is_same<Mapping, Strided>, RowMajor, Mapping>>
  explicit Tensor(const Coord<Rank>& extents, const Given& mapping = {})
      : Tensor(checked_layout(extents, mapping), Checked{}) {}

  [[nodiscard]] const Coord<Rank>& extents() const { return layout_.extents; }
  [[nodiscard]] int64_t size() const { return layout_.size(); }

  View host() & { return view_of(memory_.host(Use::write)); }
  View device() & { return view_of(memory_.device(Use::write)); }

  /// These leave the other side current, which saves copying back what has not changed.
  ConstView read_host() const& { return view_of(memory_.host(Use::read)); }
  ConstView read_device() const& { return view_of(memory_.device(Use::read)); }

  /// A view would outlive a temporary tensor.
  void read_host() const&& = delete;
  void read_device() const&& = delete;

  /// These always copy, for code that has kept a view and written through it.
  void copy_to_host() { memory_.copy_to_host(); }
  void copy_to_device() { memory_.copy_to_device(); }

  /// Another tensor with the same mapping and values.
  [[nodiscard]] Tensor clone() const {
    Tensor other(layout_, Checked{});
    std::memcpy(other.memory_.host(Use::write), memory_.host(Use::read), bytes_for(layout_));
    return other;
  }

 private:
  static_assert(std::is_trivially_copyable_v<T> || is_number<T>,
                "A tensor's elements must be trivially copyable.");
  static_assert(!std::is_const_v<T>, "A tensor's elements cannot be const. Its views' can.");

  using Use = MirroredMemory::Use;
  struct Checked {};

  Tensor(const View& layout, Checked /*tag*/) : layout_(layout), memory_(bytes_for(layout)) {}

  static std::size_t bytes_for(const View& layout) {
    return ceil_div<std::size_t>(layout.capacity() * bits_in<T>, 8);
  }

  template <class Given>
  [[gnu::cold, gnu::noinline]] static View checked_layout(const Coord<Rank>& extents,
                                                          const Given& mapping) {
    static_assert(is_same<decltype(make_view<T>(nullptr, extents, mapping)), View>,
                  "A mapping without strides, and only such a one, is named in the tensor's type: "
                  "Tensor<T, Rank, Mapping>.");
    const auto require = [&](bool condition, const char* rule) {
      if (!condition)
        throw_error("Tensor: the extents are %s; %s", shape_text(extents).c_str(), rule);
    };
    // Sizes are first bounded in floating point, where they cannot wrap around.
    constexpr double most = 0x1p60 / bits_in<T>;
    double count = 1;
    for (int axis = 0; axis < Rank; ++axis) {
      require(extents[axis] >= 0, "none may be negative");
      count *= static_cast<double>(greater<int64_t>(extents[axis], 1));
    }
    require(count <= most, "no memory holds so many elements");
    const auto layout_with = [&](const Given& given) {
      return make_view<T>(nullptr, extents, given);
    };
    if constexpr (requires { mapping.pitch; }) {
      require(mapping.pitch >= 0, "the pitch may not be negative");
      require(static_cast<double>(mapping.pitch) * count <= 0x1p62, "the pitch is too large");
      Given dense = mapping;
      dense.pitch = 0;
      require(layout_with(mapping).capacity() >= layout_with(dense).capacity(),
              "the pitch is so small that it gives two elements one place");
    }
    const View layout = layout_with(mapping);
    const int64_t capacity = layout.capacity();
    require(static_cast<double>(capacity) <= most, "no memory holds what the mapping spans");
    if constexpr (is_same<Mapping, Strided>) {
      for (const int64_t stride : layout.strides.values) {
        require(stride >= 0, "the mapping's strides may not be negative");
      }
    } else if constexpr (!requires { mapping.capacity(extents); }) {
      for_each_coord(extents, [&](const auto& at) {
        require(layout.offset(at) >= 0, "the mapping puts an element outside its memory");
      });
    }
    return layout;
  }

  View view_of(void* data) const {
    View view = layout_;
    view.data = static_cast<T*>(data);
    return view;
  }

  View layout_;
  mutable MirroredMemory memory_;
};

}  // namespace estoc
