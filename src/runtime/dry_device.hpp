// A device that only notes which kernels a plan asks for.
#pragma once

#include <algorithm>
#include <bit>
#include <vector>

#include "runtime/device.hpp"

namespace estoc::runtime {

/// One thread may use it. Its plans do nothing.
class DryDevice final : public Device {
 public:
  explicit DryDevice(DeviceInfo info) : info_(std::move(info)) {}

  /// An aligned address at which there is no memory.
  static void* stand_in() { return std::bit_cast<void*>(uintptr_t{256}); }

  /// Each once.
  [[nodiscard]] const std::vector<KernelSource>& kernels() const { return kernels_; }

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  const Kernel& kernel(const KernelSource& source) override {
    if (std::ranges::count(kernels_, source.code, &KernelSource::code) == 0) {
      kernels_.push_back(source);
    }
    return idle_;
  }

  void encode(TensorMap& /*map*/, const TensorMapSpec& /*spec*/) const override {}
  void retarget(TensorMap& /*map*/, const void* /*data*/) const override {}
  void* allocate(std::size_t /*bytes*/, Stream /*stream*/) override { return stand_in(); }
  void release(void* /*data*/, Stream /*stream*/) noexcept override {}
  void copy(void* /*to*/, const void* /*from*/, std::size_t /*bytes*/, Stream /*stream*/) override {
  }

 private:
  struct Idle final : Kernel {
    void launch(const LaunchShape& /*shape*/, std::span<const std::byte> /*parameter*/,
                Stream /*stream*/, std::span<const ArrayView> /*memory*/) const override {}
  };

  DeviceInfo info_;
  Idle idle_;
  std::vector<KernelSource> kernels_;
};

}  // namespace estoc::runtime
