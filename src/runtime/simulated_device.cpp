// The simulator as a `Device`: it translates launches, views and faults.
#include "runtime/simulated_device.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <new>
#include <vector>

#include "estoc/error.hpp"
#include "runtime/environment.hpp"
#include "runtime/kernel_image.hpp"
#include "runtime/once_table.hpp"
#include "sim/simulator.hpp"

namespace estoc::runtime {
namespace {

constexpr std::array multiprocessor_groups{8, 16, 16, 16, 16, 16, 18, 18, 2, 2, 2, 2};
constexpr unsigned shared_bytes_for_two_blocks = 113 * 1024;
constexpr std::align_val_t allocation_alignment{256};
constexpr int poison = 0xff;  // NaN in every floating-point format.

DeviceInfo describe_h100() {
  DeviceInfo info{
      .name = "simulated H100", .architecture = 90, .l2_bytes = 50 << 20, .simulated = true};
  for (const int group : multiprocessor_groups) {
    info.sm_count += group;
    for (int size = 1; size <= DeviceInfo::max_cluster; ++size) {
      info.resident_clusters[0][size] += group / size;
      info.resident_clusters[1][size] += size <= group ? 2 * group / size : 0;
    }
  }
  return info;
}

auto translating_faults(std::string_view subject, const auto& action) {
  try {
    return action();
  } catch (const sim::Fault& fault) {
    throw Error("simulating " + std::string(subject) + ": " + fault.what());
  }
}

sim::TensorMapBytes map_bytes(TensorMap& map) {
  return std::as_writable_bytes(std::span(map.words));
}

class SimulatedKernel final : public Kernel {
 public:
  SimulatedKernel(std::string name, const std::string& ptx, const DeviceInfo& info)
      : name_(std::move(name)),
        module_(translating_faults(name_, [&] { return sim::Module(ptx); })),
        info_(&info) {}

  void launch(const LaunchShape& shape, std::span<const std::byte> parameter, Stream /*stream*/,
              std::span<const ArrayView> memory) const override {
    std::vector<sim::Region> regions;
    for (const ArrayView& view : memory) {
      regions.push_back(
          {view.data, bytes_of(view.type), view.rank, view.extents, view.strides, view.writable});
    }
    const sim::Launch launch{.grid = {shape.blocks},
                             .block = {shape.threads},
                             .cluster = {shape.cluster},
                             .shared_bytes = shape.shared_bytes,
                             .parameters = parameter,
                             .memory = regions,
                             .seed = schedule_seed(),
                             .resident_blocks = resident_blocks(shape),
                             .dependent = true};
    translating_faults(name_, [&] { return module_.launch(name_, launch); });
  }

 private:
  [[nodiscard]] unsigned resident_blocks(const LaunchShape& shape) const {
    const unsigned size = std::clamp<unsigned>(shape.cluster, 1, DeviceInfo::max_cluster);
    const bool two_fit = shape.shared_bytes <= shared_bytes_for_two_blocks;
    return size * info_->resident_clusters[two_fit ? 1 : 0][size];
  }

  std::string name_;
  sim::Module module_;
  const DeviceInfo* info_;
};

class SimulatedDevice final : public Device {
 public:
  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  const Kernel& kernel(const KernelSource& source) override {
    const std::string& ptx = kernel_image(source, Target::simulator);
    return kernels_.get(&ptx,
                        [&] { return std::make_unique<SimulatedKernel>(source.name, ptx, info_); });
  }

  void encode(TensorMap& map, const TensorMapSpec& spec) const override {
    const sim::TiledTensor tensor{.data = spec.data,
                                  .element_bytes = spec.element_bytes,
                                  .rank = spec.rank,
                                  .extents = std::to_array(spec.extents),
                                  .stride_bytes = std::to_array(spec.stride_bytes),
                                  .box = std::to_array(spec.box),
                                  .swizzle_bytes = spec.swizzle_bytes};
    translating_faults("a tensor map", [&] { sim::encode_tensor_map(map_bytes(map), tensor); });
  }

  void retarget(TensorMap& map, const void* data) const override {
    translating_faults("a tensor map",
                       [&] { sim::replace_tensor_map_address(map_bytes(map), data); });
  }

  void* allocate(std::size_t bytes, Stream /*stream*/) override {
    if (bytes == 0) return nullptr;
    void* data = operator new(bytes, allocation_alignment, std::nothrow);
    if (data == nullptr) {
      throw Error("the simulator cannot allocate " + std::to_string(bytes) + " bytes");
    }
    return std::memset(data, poison, bytes);
  }

  void release(void* data, Stream /*stream*/) noexcept override {
    operator delete(data, allocation_alignment);
  }

  void copy(void* to, const void* from, std::size_t bytes, Stream /*stream*/) override {
    if (bytes > 0) std::memcpy(to, from, bytes);
  }

 private:
  DeviceInfo info_ = describe_h100();
  OnceTable<const std::string*, SimulatedKernel> kernels_;
};

}  // namespace

std::uint64_t schedule_seed() {
  const std::string text = environment("ESTOC_SIM_SEED");
  if (text.empty()) return 0;
  std::uint64_t seed = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), seed);
  if (failure != std::errc() || *end != '\0') {
    throw Error("ESTOC_SIM_SEED is '" + text + "'; it must be a whole number from 0 to 2^64 - 1");
  }
  return seed;
}

Device& simulated_device() {
  static Device& device = *new SimulatedDevice;
  return device;
}

}  // namespace estoc::runtime
