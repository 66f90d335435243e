// How stream K shares out the tiles of a ragged last wave, on the host.
#pragma once

#include "estoc/kernel/gemm/resources.hpp"

namespace estoc {

/// Each of those tiles is cut at the same steps, so the clusters that take a part keep abreast and
/// share their lines in L2. A cluster takes one part of one tile, and those that are left over are
/// *helpers*, which take a short first part of several. The last part's cluster sums the tile.
struct StreamPlan {
  int64_t tiles = 0;
  int64_t whole = 0;  ///< The other tiles, for each cluster.
  int64_t parts = 1;
  int64_t helpers = 0;
  int64_t helped = 0;  ///< The most tiles of one helper.
  int64_t first_steps = 0;
  int64_t middle_steps = 0;
  double length = 0;  ///< The steps that all this takes, with the handing over of sums.

  constexpr StreamPlan() = default;

  /// The shortest for `all_tiles` of that many `steps`, if `resident` clusters run at once.
  constexpr StreamPlan(const GemmConfig& config, int64_t all_tiles, int64_t steps,
                       int64_t resident) {
    const GemmResources needs(config);
    // Sums pass through L2 about as fast as operands do. Wide types take longer to multiply those.
    const double handing = (is_wide(config.a.type) ? 0.4 : 1) * needs.tile_warps *
                           needs.partial_bytes / double(needs.stage_bytes);
    const int64_t ragged = all_tiles % resident;
    for (int64_t count = 2; ragged > 0 && count <= steps && (count - 1) * ragged < resident;
         ++count) {
      const StreamPlan next(ragged, count, steps, resident, handing, all_tiles > resident);
      if (tiles > 0 && next.length >= length) break;
      *this = next;
    }
    whole = all_tiles / resident;
    // In a nearly full wave, the few helpers would take far longer than a whole tile. A plan that
    // loses only the handing over stands, so that an operation that is named streams a short K too.
    if (length > double(steps) + 2 * handing) *this = {};
  }

  /// Those that take a part.
  [[nodiscard]] constexpr int64_t clusters() const { return helpers + (parts - 1) * tiles; }

 private:
  /// Where there are whole tiles too, the other parts are done before the last of those. So the
  /// last part `collects_early`: it is shorter by the time that it takes to add them.
  constexpr StreamPlan(int64_t tiles, int64_t parts, int64_t steps, int64_t resident,
                       double handing, bool collects_early)
      : tiles(tiles), parts(parts), helped(ceil_div(tiles, resident - (parts - 1) * tiles)) {
    helpers = ceil_div(tiles, helped);
    const double collecting = double(parts - 1) * handing;
    const double even = (double(steps) + collecting * (collects_early ? 2 : 1)) /
                        (double(parts - 1) + 1 / double(helped));
    first_steps = lesser(greater<int64_t>(int64_t(even / double(helped) - handing + 0.25), 1),
                         steps - parts + 1);
    if (parts > 2) {
      middle_steps = lesser(greater<int64_t>(int64_t(even - handing + 0.75), 1),
                            (steps - first_steps - 1) / (parts - 2));
    }
    const auto last = double(steps - first_steps - (parts - 2) * middle_steps);
    const double handed =
        greater(double(helped) * (double(first_steps) + handing), double(middle_steps) + handing);
    length =
        collects_early ? greater(handed, last + collecting) : greater(handed, last) + collecting;
  }
};

}  // namespace estoc
