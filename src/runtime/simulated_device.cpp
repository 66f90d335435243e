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
#include "runtime/warning.hpp"
#include "sim/simulator.hpp"

namespace estoc::runtime {
namespace {

constexpr std::array multiprocessor_groups{8, 16, 16, 16, 16, 16, 18, 18, 2, 2, 2, 2};
constexpr std::align_val_t allocation_alignment{256};
constexpr int poison = 0xff;  // NaN in every floating-point format.

struct Model {
  const char* name;
  int architecture;
  int sm_count;
  std::size_t l2_megabytes;
  double clock_hertz;
  double dram_bytes_per_second;
};

constexpr std::array models{Model{"A100", 80, 108, 40, 1.41e9, 2.04e12},
                            Model{"RTX 3090", 86, 82, 6, 1.70e9, 0.94e12},
                            Model{"RTX 4090", 89, 128, 72, 2.52e9, 1.01e12},
                            Model{"H100", 90, 132, 50, 1.98e9, 3.35e12},
                            Model{"B200", 100, 148, 126, 1.97e9, 7.7e12},
                            Model{"RTX 5090", 120, 170, 96, 2.41e9, 1.79e12}};

DeviceInfo describe(const Model& model) {
  DeviceInfo info{.name = std::string("simulated ") + model.name,
                  .architecture = model.architecture,
                  .sm_count = model.sm_count,
                  .l2_bytes = model.l2_megabytes << 20,
                  .clock_hertz = model.clock_hertz,
                  .dram_bytes_per_second = model.dram_bytes_per_second,
                  .simulated = true};
  info.resident_clusters = {{{0, model.sm_count}, {0, 2 * model.sm_count}}};
  if (model.architecture != hopper) return info;
  for (const int group : multiprocessor_groups) {
    for (int size = 2; size <= DeviceInfo::max_cluster; ++size) {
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
    if (blocks_per_sm(shape) == 0) {
      throw Error("simulating " + name_ + ": " + std::to_string(shape.shared_bytes) +
                  " bytes of shared memory are more than a " + info_->name + " has for a block");
    }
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
                             .dependent = info_->architecture >= hopper};
    translating_faults(name_, [&] { return module_.launch(name_, launch); });
  }

 private:
  [[nodiscard]] unsigned blocks_per_sm(const LaunchShape& shape) const {
    return sm_shared_bytes(info_->architecture) / (shape.shared_bytes + reserved_shared_bytes);
  }

  [[nodiscard]] unsigned resident_blocks(const LaunchShape& shape) const {
    const unsigned size = std::clamp<unsigned>(shape.cluster, 1, DeviceInfo::max_cluster);
    const bool two_fit = blocks_per_sm(shape) >= 2;
    return size * info_->resident_clusters[two_fit ? 1 : 0][size];
  }

  std::string name_;
  sim::Module module_;
  const DeviceInfo* info_;
};

class SimulatedDevice final : public Device {
 public:
  explicit SimulatedDevice(const Model& model) : info_(describe(model)) {}

  [[nodiscard]] const DeviceInfo& info() const override { return info_; }

  const Kernel& kernel(const KernelSource& source) override {
    const std::string& ptx = kernel_image(source, Target::simulator, info_.architecture);
    return kernels_.get(&ptx,
                        [&] { return std::make_unique<SimulatedKernel>(source.name, ptx, info_); });
  }

  void prepare(std::span<const KernelSource> sources) const override {
    find_images(sources, Target::simulator, info_.architecture);
  }

  void encode(TensorMap& map, const TensorMapSpec& spec) const override {
    const sim::TiledTensor tensor{.data = spec.data,
                                  .element_bytes = spec.element_bytes,
                                  .rank = spec.rank,
                                  .extents = std::to_array(spec.extents),
                                  .stride_bytes = std::to_array(spec.stride_bytes),
                                  .box = std::to_array(spec.box),
                                  .swizzle_bytes = spec.swizzle_bytes,
                                  .lower = std::to_array(spec.windows.lower),
                                  .upper = std::to_array(spec.windows.upper),
                                  .steps = std::to_array(spec.windows.steps)};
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
  DeviceInfo info_;
  OnceTable<const std::string*, SimulatedKernel> kernels_;
};

}  // namespace

void warn_if_slow(double products) {
  if (products >= 1e10)
    warn_once("a large problem is running in the simulator, on the CPU; it will be slow");
}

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
  static auto& devices = *new OnceTable<int, SimulatedDevice>;
  const int requested = requested_architecture();
  const Model& model =
      *std::ranges::find(models, requested == 0 ? hopper : requested, &Model::architecture);
  return devices.get(model.architecture, [&] { return std::make_unique<SimulatedDevice>(model); });
}

DeviceInfo simulated_info(int architecture) {
  return describe(*std::ranges::find(models, architecture, &Model::architecture));
}

std::vector<int> simulated_architectures() {
  std::vector<int> all(models.size());
  std::ranges::transform(models, all.begin(), &Model::architecture);
  return all;
}

}  // namespace estoc::runtime
