// Runs anyone's kernel on the processor, in the simulator, and says what is wrong with it.
#pragma once

#include <concepts>
#include <functional>
#include <ranges>
#include <span>
#include <string_view>

#include "estoc/core/architecture.hpp"
#include "estoc/core/tensor_view.hpp"
#include "estoc/sim_types.hpp"

namespace estoc::sim {

/// A value for one of a kernel's parameters, and the memory that it lets the kernel touch.
struct ESTOC_API Argument {
  enum class Kind : std::uint8_t {
    integer,        ///< Takes any parameter that can hold its value.
    real,           ///< Takes a `float` or a `double`.
    sized_integer,  ///< This and the rest take only a parameter of their own size.
    sized_real,
    pointer,
    structure,
  };

  // NOLINTBEGIN(*-explicit-*): a list of arguments reads as a call does.
  Argument(Kind argument_kind, std::span<const std::byte> value, std::size_t value_alignment)
      : kind(argument_kind), bytes(value.begin(), value.end()), alignment(value_alignment) {}

  template <std::integral Integer>
  Argument(Integer value) : Argument(Kind::integer, value) {
    negative = std::is_signed_v<Integer> && static_cast<std::int64_t>(value) < 0;
  }
  Argument(float value) : Argument(Kind::real, value) {}
  Argument(double value) : Argument(Kind::real, value) {}

  /// The kernel may touch what this points to only if `Options::memory` says so.
  Argument(const void* pointer) : Argument(Kind::pointer, pointer) {}
  Argument(std::nullptr_t) : Argument(Kind::pointer, nullptr) {}

  /// A pointer to the element whose indices are all zero.
  Argument(const Region& region) : Argument(region.base) { memory = {region}; }

  /// A pointer to the elements of a vector, a span or an array, which are read-only if constant.
  template <std::ranges::contiguous_range Range>
    requires std::ranges::borrowed_range<Range>
  Argument(Range&& range) : Argument(region_of(std::span(range))) {}

  /// The view itself if the parameter is a `TensorView`, or else a pointer.
  template <class T, int Rank>
  Argument(const TensorView<T, Rank>& view) : Argument(Kind::structure, view) {
    memory = {region_of(view)};
    starts_with_pointer = true;
  }
  // NOLINTEND(*-explicit-*)

  /// The bytes of a struct, or of a number such as a `__half`.
  template <class T>
    requires std::is_trivially_copyable_v<T>
  static Argument bytes_of(const T& value) {
    return {Kind::structure, value};
  }

  /// A struct of these members, each at its own alignment.
  static Argument structure(std::span<const Argument> members);

  template <class T, std::size_t Extent>
  static Region region_of(std::span<T, Extent> elements) {
    return Region::dense(elements.data(), elements.size_bytes(), !std::is_const_v<T>);
  }

  template <class T, int Rank>
  static Region region_of(const TensorView<T, Rank>& view) {
    static_assert(Rank <= Region::max_rank, "A view in the simulator may have at most 8 axes.");
    Region region{view.data, sizeof(T), Rank, {}, {}, !std::is_const_v<T>};
    for (int axis = 0; axis < Rank; ++axis) {
      region.extents[axis] = view.extents[axis];
      region.strides[axis] = view.strides[axis];
    }
    return region;
  }

  Kind kind;
  std::vector<std::byte> bytes;
  std::size_t alignment;
  std::vector<Region> memory;
  bool negative = false;
  bool starts_with_pointer = false;

 private:
  template <class T>
  Argument(Kind argument_kind, const T& value)
      : Argument(argument_kind, std::as_bytes(std::span(&value, 1)), alignof(T)) {}
};

/// A `CUtensorMap` or `TensorMap` that copies boxes of `tensor`, whose last axis must be
/// contiguous. `box` has a side for each axis, in the same order; a kernel gives its coordinates in
/// the opposite one. `swizzle` is 0, 32, 64 or 128 bytes.
ESTOC_API Argument tensor_map(const Region& tensor, const std::vector<std::int64_t>& box,
                              int swizzle = 0);

template <class T, int Rank>
Argument tensor_map(const TensorView<T, Rank>& tensor, const std::vector<std::int64_t>& box,
                    int swizzle = 0) {
  return tensor_map(Argument::region_of(tensor), box, swizzle);
}

struct Options {
  unsigned shared_bytes = 0;  ///< Dynamic shared memory.
  Dim3 cluster{};             ///< In blocks. A kernel with `__cluster_dims__` needs none.
  std::uint64_t seed = 0;     ///< Picks the schedule. The same seed gives the same run.
  /// This many steps in which no warp exits are taken for an endless loop. A warp's instruction
  /// is one step, or more if it is slow to simulate.
  std::uint64_t max_steps = std::uint64_t{1} << 27;
  /// What the kernel may touch through pointers that it finds in structs or in memory.
  std::vector<Region> memory{};
  /// Takes the text of each `printf`, which otherwise goes to the standard output.
  std::function<void(std::string_view)> print{};
  /// Called every few milliseconds. It may throw to stop the launch.
  std::function<void()> poll{};
};

/// Compiles CUDA C++ to PTX with source lines, which `launch` takes without compiling it again.
/// Messages call the source `name.cu`.
ESTOC_API std::string compile(std::string_view source, std::string_view name = "kernel",
                              int architecture = hopper);

/// Runs an `extern "C"` kernel to its end. `source` is CUDA C++ or PTX. Throws `Fault` if the
/// kernel or the launch breaks a rule, and `Error` if the source or the arguments are wrong.
ESTOC_API Statistics launch(std::string_view source, std::string_view kernel, Dim3 grid, Dim3 block,
                            const std::vector<Argument>& args, const Options& options = {});

}  // namespace estoc::sim
