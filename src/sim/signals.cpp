// Flags in memory: what a strong write releases to the strong reads of the same address.
#include "machine.hpp"

namespace estoc::sim {
namespace {

/// Calls `visit` for each scope that an access holds and that has threads of its own.
template <class Visit>
void for_each_reach(const Warp& warp, Word flag, Reach widest, const Visit& visit) {
  visit(Reach::block);
  if (widest >= Reach::cluster && warp.cluster.blocks.size() > 1) visit(Reach::cluster);
  if (widest >= Reach::grid && (flag & shared_window) != shared_window) visit(Reach::grid);
}

std::pair<Word, unsigned> key_of(const Warp& warp, Word flag, Reach reach) {
  return {flag, reach == Reach::block ? warp.block.rank : Cluster::whole};
}

template <class Map>
const Signal* find(const Map& signals, const typename Map::key_type& key) {
  const auto found = signals.empty() ? signals.end() : signals.find(key);
  return found == signals.end() ? nullptr : &found->second;
}

}  // namespace

void signal(Warp& warp, Lanes lanes, Word flag, const Semantics& semantics) {
  const Knowledge& known = warp.order.viewpoint(first_lane(lanes)).known;
  if (!semantics.releases && known.in(Knowledge::published, Reach::block).empty()) return;
  for_each_reach(warp, flag, semantics.reach, [&](Reach reach) {
    Knowledge told;
    warp.order.release(lanes, told, !semantics.releases, reach);
    if (told.layers[Knowledge::seen].empty()) return;
    const bool abroad = reach == Reach::grid;
    Signal& signal =
        abroad ? warp.grid.signals[flag] : warp.cluster.signals[key_of(warp, flag, reach)];
    for (std::size_t layer = 0; layer < signal.size(); ++layer) {
      const Clock& clock = told.layers[layer];
      signal[layer].join(abroad ? clock.exported(warp.cluster.index) : clock);
    }
  });
}

void heed_signal(Warp& warp, Lanes lanes, Word flag, const Semantics& semantics) {
  for_each_reach(warp, flag, semantics.reach, [&](Reach reach) {
    const bool abroad = reach == Reach::grid;
    const Signal* signal = abroad ? find(warp.grid.signals, flag)
                                  : find(warp.cluster.signals, key_of(warp, flag, reach));
    if (signal == nullptr) return;
    Knowledge told;
    for (std::size_t layer = 0; layer < signal->size(); ++layer) {
      const Clock& clock = (*signal)[layer];
      told.layers[layer] = abroad ? clock.imported(warp.cluster.index) : clock;
    }
    warp.order.acquire(lanes, told, !semantics.acquires, reach);
  });
}

}  // namespace estoc::sim
