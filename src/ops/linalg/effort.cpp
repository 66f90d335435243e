// Counts a team's instructions, its cycles of shared memory and its longest chain of latencies.
#include "ops/linalg/effort.hpp"

#include <algorithm>

namespace estoc::ops {

using solve::Strip;
using solve::Task;
using solve::TeamShape;

Effort column_effort(Task task, const Prices& price, const TeamShape& team, double rows,
                     bool products) {
  const double busy = whole(rows, 32.0 * team.rows);
  const double rest = price.lines(team.panel / 2.0 + 1);
  const double update = team.rows * (team.panel / 2.0 + 4) * price.product;
  const double search = team.threads < 32 ? std::log2(team.threads) : 1;
  const double merge = team.threads > 32 ? 4 + (reflects(task) ? team.warps() : 0) : 0;
  Effort own{14 + 6 * price.scalar + update + rest, 2 + 2 * rest, 110 * price.scalar};
  if (reflects(task)) {
    const double sums = products ? team.panel : team.panel * 0.7;
    const double shuffles = (sums + search) * price.words;
    own = {40 + 25 * price.scalar + update + team.rows * (14 + sums * price.product) +
               3 * shuffles + 2 * sums * price.product + merge * 12,
           search + shuffles + 5 * price.lines(sums) + merge * 3,
           200 + 100 * price.scalar + 55 * search + 10 * merge};
  } else if (task != Task::cholesky) {
    own = {24 + 6 * price.scalar + 2 * search + update + team.rows * (12 + rest) + rest + merge * 5,
           2 + search + (2 + team.rows) * rest + merge * 2,
           110 + 50 * price.scalar + 30 * search + 35 * merge};
  }
  return {own.issue * busy, own.shared * busy,
          own.chain + std::max({own.issue, own.issue * busy / 4, own.shared * busy})};
}

Effort sweep_effort(StripPass sweep, const Prices& price, const TeamShape& team, const Strip& strip,
                    double rows, double columns) {
  const double down = double(team.lanes()) / strip.lanes;
  const double strips = whole(columns, strip.lanes * strip.run);
  const double panel = team.panel;
  const double run = strip.run * price.words;
  const double line = price.lines(panel);
  // Lanes that read one row share the access.
  const Effort row{panel * strip.run * price.product + line + 7,
                   line * (strip.lanes > 1 ? 2 : 4) + 2 * run, 25};
  Effort own = row * whole(rows, down) + Effort{2 * panel + 20, panel * run, 60};
  if (sweep != StripPass::subtract) {
    own = own + Effort{(panel / 2 + 4) * strip.run * price.product + line / 2 + 9, line + run,
                       20 * price.scalar} *
                    panel;
  }
  if (sweep == StripPass::reflect) {
    own =
        own + row * whole(rows, down) + Effort{2 * panel * run, panel * run, 25} * std::log2(down);
  }
  const Effort all = own * strips;
  return {
      all.issue, all.shared,
      std::max({(own.chain + own.issue) * whole(strips, team.warps()), all.issue / 4, all.shared})};
}

Effort patches_effort(Task task, const Prices& price, const TeamShape& team, double rows) {
  const double panel = team.panel;
  const double width = team.sweep;
  const double passes = reflects(task) ? 2 : 1;
  const double tiles = whole(rows, 16);
  // Floats are converted on their way in and out.
  const double converting = price.words < 2 ? 4 * (width + panel) : 0;
  const Effort tile{2 * width + panel + 10, (width + panel) * price.words, 0};
  const double in_turn = whole(tiles, team.warps()) * std::max(1.0, team.warps() / 6.0);
  Effort all = (tile * tiles + Effort{140.0 * team.warps(), width * panel / 16 * team.warps(),
                                      200 + in_turn * (panel * width / 2 + converting + 80)}) *
               passes;
  if (task == Task::cholesky) return all;
  const double row = panel / 2 * price.product + price.lines(panel / 2) + 3 +
                     (task == Task::triangular ? 12 * price.scalar : 0) +
                     (reflects(task) ? 2 * team.warps() : 0);
  return all +
         Effort{panel * row, panel * (price.lines(panel) + 2 * price.words), 200 + 2 * panel * row};
}

}  // namespace estoc::ops
