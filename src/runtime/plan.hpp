// A call worked out down to its launches, with holes for the addresses and scalars of each run.
#pragma once

#include <atomic>
#include <cstring>
#include <span>
#include <vector>

#include "runtime/device.hpp"

namespace estoc::runtime {

/// Rises after each change that may alter a choice, so that remembered plans are dropped.
inline constinit std::atomic<unsigned> planning_epoch = 0;

/// One kernel, and its parameter as it was built for the planned operands.
class Launch {
 public:
  static constexpr std::size_t max_parameter_bytes = 4096;

  template <class Params>
  Launch(const Kernel& kernel, const LaunchShape& shape, const Params& params)
      : kernel_(&kernel), shape_(shape), parameter_(sizeof(Params)) {
    static_assert(sizeof(Params) <= max_parameter_bytes);
    std::memcpy(parameter_.data(), &params, sizeof(Params));
  }

  /// At each run, `field` of `params` (a pointer or a `TensorMap`) is set to the address that lies
  /// `offset` bytes into that run's `buffer`.
  template <class Params, class Field>
  void bind(const Params& params, const Field& field, int buffer, int64_t offset) {
    static_assert(std::is_pointer_v<Field> || std::is_same_v<Field, TensorMap>);
    holes_.push_back({std::is_pointer_v<Field> ? Hole::pointer : Hole::map, distance(params, field),
                      buffer, offset});
  }

  /// At each run, `field` of `params` is set to that run's scalar number `index`.
  template <class Params>
  void bind_scalar(const Params& params, const float& field, int index) {
    holes_.push_back({Hole::scalar, distance(params, field), index, 0});
  }

  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }

  void run(const Device& device, std::span<const ArrayView> buffers, std::span<const float> scalars,
           Stream stream) const;

 private:
  struct Hole {
    enum Kind : unsigned char { pointer, map, scalar };
    Kind kind;
    std::ptrdiff_t at;
    int index;
    int64_t offset;
  };

  static std::ptrdiff_t distance(const auto& whole, const auto& field) {
    return reinterpret_cast<const char*>(&field) - reinterpret_cast<const char*>(&whole);
  }

  const Kernel* kernel_;
  LaunchShape shape_;
  std::vector<std::byte> parameter_;
  std::vector<Hole> holes_;
};

/// Running it neither allocates, compiles nor synchronises, and does not change it.
struct Plan {
  static constexpr int64_t workspace_alignment = 256;

  Device* device = nullptr;
  std::vector<Launch> launches;
  int64_t workspace_bytes = 0;
  std::string description;

  /// The workspace as the buffer that `run` wants.
  [[nodiscard]] ArrayView workspace_at(void* data) const;

  void run(std::span<const ArrayView> buffers, std::span<const float> scalars, Stream stream) const;
};

}  // namespace estoc::runtime
