// Writes and reads the facts of a GPU on which choices depend.
#include "runtime/gpu_text.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/fields.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc::runtime {
namespace {

/// Blocks and clusters by size, from one block up.
auto sizes(auto& resident) { return std::span(resident).subspan(1); }

DeviceInfo model_of(std::string_view name) {
  for (const int architecture : simulated_architectures()) {
    if (name != std::to_string(architecture)) continue;
    DeviceInfo device = simulated_info(architecture);
    device.name.erase(0, device.name.find(' ') + 1);
    device.simulated = false;
    device.place = 0;
    return device;
  }
  throw Error(text("the GPU is '", name, "'; it must be ", joined(simulated_architectures(), ", "),
                   ", or a line from gpu_description"));
}

}  // namespace

std::string gpu_text(const DeviceInfo& device) {
  return text("name=", as_word(device.name), " architecture=", device.architecture,
              " sms=", device.sm_count, " l2_kib=", device.l2_bytes >> 10,
              " clock_khz=", std::llround(device.clock_hertz / 1e3),
              " dram_mb_per_s=", std::llround(device.dram_bytes_per_second / 1e6),
              " clusters=", joined(sizes(device.resident_clusters[0]), "x"),
              " light_clusters=", joined(sizes(device.resident_clusters[1]), "x"),
              device.simulated ? " simulated=true" : "");
}

DeviceInfo parse_gpu(std::string_view line) {
  if (!line.contains('=')) return model_of(line);
  DeviceInfo device;
  int l2 = 0;
  int clock = 0;
  int dram = 0;
  Fields fields("the GPU", line);
  fields.take("name", device.name);
  fields.take("architecture", {&device.architecture});
  fields.take("sms", {&device.sm_count});
  fields.take("l2_kib", {&l2});
  fields.take("clock_khz", {&clock});
  fields.take("dram_mb_per_s", {&dram});
  fields.take("clusters", sizes(device.resident_clusters[0]));
  fields.take("light_clusters", sizes(device.resident_clusters[1]));
  fields.take("simulated", device.simulated);
  fields.finish();
  const int most = std::max({device.sm_count, std::ranges::max(device.resident_clusters[0]),
                             std::ranges::max(device.resident_clusters[1])});
  if (device.name.empty() || most > 1 << 16 ||
      std::min({device.architecture, device.sm_count, l2, clock, dram,
                device.resident_clusters[0][1], device.resident_clusters[1][1]}) == 0) {
    throw Error(text("the GPU is '", line, "'; it must be a whole line from gpu_description"));
  }
  device.l2_bytes = std::size_t(l2) << 10;
  device.clock_hertz = 1e3 * clock;
  device.dram_bytes_per_second = 1e6 * dram;
  device.place = device.simulated ? ArrayView::on_host : 0;
  return device;
}

}  // namespace estoc::runtime
