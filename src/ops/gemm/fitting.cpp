// Tries each cluster with the least widths that need no further tile, and no further wave.
#include "ops/gemm/fitting.hpp"

#include <algorithm>

#include "ops/gemm/candidates.hpp"
#include "ops/gemm/cost.hpp"
#include "runtime/once_table.hpp"

namespace estoc::ops {
namespace {

constexpr std::array<GemmConfig::Grid, 9> clusters{
    {{1, 1}, {2, 1}, {1, 2}, {3, 1}, {2, 2}, {4, 1}, {1, 4}, {4, 2}, {2, 4}}};
constexpr std::ptrdiff_t kept_fits = 3;

/// Whether each block of the config's cluster has rows, and whole lines of B to load.
bool suits(const GemmConfig& config, const GemmSize& size) {
  const int rows = config.cluster.m;
  const int64_t down = ceil_div<int64_t>(size.m, config.tile.m);
  return 8 % rows == 0 ? down >= rows : config.b.k_major && down % rows == 0;
}

/// Those worth pricing, if `resident` of the config's clusters run at once. A multiple of 64 wastes
/// more, but its loads and stores are whole lines.
std::vector<int> widths(const GemmConfig& config, const GemmSize& size, int64_t resident) {
  const int64_t rows = size.batches * ceil_div<int64_t>(size.m, cluster_side(config, 0));
  const int64_t share = ceil_div<int64_t>(size.n, config.cluster.n);
  const int64_t fewest = ceil_div<int64_t>(share, config.widest);
  const int64_t waves = ceil_div(rows * fewest, resident);
  // Stream K fills any wave.
  const int64_t filling = config.split == Split::stream ? fewest + 1 : waves * resident / rows;
  // Ping-pong hides nothing until a block has two tiles.
  const int64_t more = config.ping_pong && waves == 1 ? 2 * resident / rows : filling;
  std::vector<int> found;
  for (const int64_t columns : {fewest, filling, more}) {
    for (const int multiple : {16, 64}) {
      const int width =
          round_up(std::max(int(ceil_div(share, columns)), narrowest(config)), multiple);
      if (width <= config.widest && int64_t{width} * (config.cluster.n - 1) < size.n &&
          std::ranges::count(found, width) == 0)
        found.push_back(width);
    }
  }
  return found;
}

}  // namespace

const ConfiguredGemm& refitted(const ConfiguredGemm& family, int width, GemmConfig::Grid cluster) {
  // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): the manifest keeps it for ever.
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

std::vector<GemmCandidate> best_fits(const GemmCandidate& widest, const GemmTraits& traits,
                                     const runtime::DeviceInfo& device, int max_sms) {
  GemmConfig config = widest.config;
  const GemmSize size = kernel_size(traits, config);
  std::vector<GemmCandidate> fits;
  for (const GemmConfig::Grid cluster : clusters) {
    config.cluster = cluster;
    const int64_t resident = resident_clusters(config, 1, device, max_sms);
    if (resident == 0 || !suits(config, size)) continue;
    for (const int width : widths(config, size, resident)) {
      config.tile.n = width;
      const GemmGrid grid(config, size, 1, resident);
      if (config.split == Split::stream && grid.stream.tiles == 0) continue;
      const double microseconds = predict_microseconds(config, grid, traits, device);
      fits.insert(std::ranges::upper_bound(fits, microseconds, {}, &GemmCandidate::microseconds),
                  {nullptr, config, grid, microseconds});
      if (std::ssize(fits) > kept_fits) fits.pop_back();
    }
  }
  const auto& family = static_cast<const ConfiguredGemm&>(*widest.operation);
  for (GemmCandidate& fit : fits)
    fit.operation = &refitted(family, fit.config.tile.n, fit.config.cluster);
  return fits;
}

}  // namespace estoc::ops
