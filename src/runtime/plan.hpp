// A call worked out down to its launches, with holes for the addresses and scalars of each run.
#pragma once

#include <atomic>
#include <span>
#include <vector>

#include "runtime/device.hpp"

namespace estoc::runtime {

/// Rises after each change that may alter a choice, so that remembered plans are dropped.
inline constinit std::atomic<unsigned> planning_epoch = 0;

/// A field of a kernel's parameter that each run fills in: with its scalar number `index`, or with
/// the address that lies `offset` bytes into its buffer of that number.
struct Hole {
  enum Kind : unsigned char { pointer, map, scalar };
  Kind kind;
  std::ptrdiff_t at;
  int index;
  int64_t offset;
};

/// A kernel's parameter as it was built for the planned operands.
struct Parameter {
  static constexpr std::size_t max_bytes = 32764;

  std::vector<std::byte> bytes;
  std::vector<Hole> holes;

  void append(const Parameter& more);
};

class Launch {
 public:
  Launch(const Kernel& kernel, const LaunchShape& shape, Parameter parameter);

  [[nodiscard]] const Kernel& kernel() const { return *kernel_; }

  void run(const Device& device, std::span<const ArrayView> buffers, std::span<const float> scalars,
           Stream stream) const;

 private:
  const Kernel* kernel_;
  LaunchShape shape_;
  Parameter parameter_;
};

/// Running it neither allocates, compiles nor synchronises, and does not change it.
struct Plan {
  static constexpr int64_t workspace_alignment = 256;

  Device* device = nullptr;
  std::vector<Launch> launches;
  int64_t workspace_bytes = 0;
  int64_t split_bytes = 0;  ///< The part of that which a plan in smaller panels could save.
  std::string description;

  /// The workspace as the buffer that `run` wants.
  [[nodiscard]] ArrayView workspace_at(void* data) const;

  void run(std::span<const ArrayView> buffers, std::span<const float> scalars, Stream stream) const;
};

}  // namespace estoc::runtime
