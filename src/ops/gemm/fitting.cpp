// For each cluster, finds the least width with which the tiles take one wave, two, and so on.
#include "ops/gemm/fitting.hpp"

#include <algorithm>

#include "runtime/once_table.hpp"

namespace estoc::ops {

const ConfiguredGemm& refitted(const ConfiguredGemm& family, int width, GemmConfig::Grid cluster) {
  if (width == family.config().tile.n && cluster.m * cluster.n == 1) return family;
  using Fits = runtime::OnceTable<int, ConfiguredGemm>;
  static auto& families = *new runtime::OnceTable<const ConfiguredGemm*, Fits>;
  Fits& fits = families.get(&family, [] { return std::make_unique<Fits>(); });
  return fits.get((width * 16 + cluster.m) * 16 + cluster.n, [&] {
    GemmConfig config = family.config();
    config.tile.n = width;
    config.cluster = cluster;
    return std::make_unique<ConfiguredGemm>(config);
  });
}

std::vector<const ConfiguredGemm*> fitting(const ConfiguredGemm& family, const GemmConfig& config,
                                           const GemmSize& size,
                                           const runtime::DeviceInfo& device) {
  constexpr std::array<GemmConfig::Grid, 11> clusters{
      {{1, 1}, {2, 1}, {1, 2}, {2, 2}, {4, 1}, {1, 4}, {2, 4}, {4, 2}, {3, 1}, {5, 1}, {3, 2}}};
  std::vector<const ConfiguredGemm*> found;
  for (const GemmConfig::Grid cluster : clusters) {
    const int64_t down = ceil_div<int64_t>(size.m, config.tile.m);
    if (down < cluster.m || (cluster.m % 2 != 0 && down % cluster.m != 0)) continue;
    if (!config.b.k_major && 8 % cluster.m != 0) continue;
    const int64_t rows = size.batches * ceil_div<int64_t>(down, cluster.m);
    const int64_t slots = std::max(device.resident_clusters[0][cluster.m * cluster.n], 1);
    const auto add = [&](int64_t columns, int multiple) {
      const int64_t width = round_up<int64_t>(
          std::max<int64_t>(ceil_div(size.n, columns * cluster.n), narrowest(config)), multiple);
      if (width > config.widest || width * (cluster.n - 1) >= size.n) return;
      const ConfiguredGemm* one = &refitted(family, int(width), cluster);
      if (!std::ranges::contains(found, one)) found.push_back(one);
    };
    const int64_t fewest = ceil_div<int64_t>(size.n, int64_t{config.widest} * cluster.n);
    const int64_t waves = ceil_div(rows * fewest, slots);
    for (const int64_t columns : {fewest, waves * slots / rows, (waves + 1) * slots / rows}) {
      for (const int multiple : {8, 16, 64}) add(columns, multiple);
    }
  }
  return found;
}

}  // namespace estoc::ops
