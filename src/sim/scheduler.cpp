// Picks which cluster and warp runs next, and recognises and explains a deadlock.
#include <algorithm>
#include <set>

#include "machine.hpp"

namespace estoc::sim {
namespace {

/// A cluster makes way after this many rounds in a row in which every warp only waited.
constexpr unsigned idle_rounds_per_turn = 4;
/// After this many polls in which nothing changed, the registers are compared with earlier ones.
constexpr std::uint64_t max_idle_polls = 1 << 12;
constexpr unsigned rounds_to_diagnose = 16;
constexpr std::size_t max_reported_waits = 32;

template <class Item>
void shuffle(std::vector<Item>& items, Grid& grid) {
  for (std::size_t count = items.size(); count > 1; --count) {
    std::swap(items[count - 1], items[grid.random(count)]);
  }
}

class Scheduler {
 public:
  explicit Scheduler(Grid& grid)
      : grid_(grid),
        total_(volume(grid.clusters)),
        capacity_(std::max<Word>(grid.launch.resident_blocks / volume(grid.launch.cluster), 1)) {}

  void run() {
    try {
      run_clusters();
    } catch (const Conflict& conflict) {
      blame_unwritten_unless(conflict.kind == Kind::race);
      Record later = present_access();
      later.warp = conflict.warp;
      throw Fault(conflict.kind, join(conflict.what(), "\n  in ", describe(grid_, later),
                                      "\n  and ", describe(grid_, conflict.earlier)));
    } catch (const Violation& violation) {
      blame_unwritten_unless(violation.kind == Kind::race);
      throw Fault(violation.kind,
                  join(violation.what(), "\n  in ", describe(grid_, present_access())));
    }
  }

 private:
  void run_clusters() {
    // A few clusters always overlap, so that one can see another's work half done.
    const Word overlap = std::min(1 + grid_.random(3), capacity_);
    try {
      while (started_ < total_ || !resident_.empty()) {
        while (started_ < total_ && resident_.size() < overlap) admit();
        pass();
      }
    } catch (const Violation& violation) {
      if (violation.kind != Kind::deadlock || grid_.diagnosing) throw;
      report_deadlock(violation.what());
    }
  }

  [[nodiscard]] Record present_access() const {
    const auto& [warp, instruction] = grid_.site;
    return {instruction, warp->cluster.index, warp->order.agent()};
  }

  /// A load of unwritten memory is the likely cause of any later fault but a race.
  void blame_unwritten_unless(bool explained) const {
    const auto& read = grid_.unwritten.plain;
    if (!read || explained) return;
    throw Fault(Kind::uninitialised, join("shared address ", hex(read->offset),
                                          " is read before anything has written it", "\n  in ",
                                          describe(grid_, read->record)));
  }

  /// One block of a cluster starts late, so that a missing barrier after set-up shows.
  void admit() {
    Cluster& cluster = *resident_.emplace_back(std::make_unique<Cluster>(grid_, started_++));
    Block& late = cluster.blocks[grid_.random(cluster.blocks.size())];
    for (Warp& warp : late.warps) put_to_sleep(warp);
    ++grid_.changes;
  }

  /// Twice as many each time, or a barrier of the whole grid would cost the square of its size.
  void admit_more() {
    const std::uint64_t wanted = std::min(resident_.size() + newcomers_, capacity_);
    while (started_ < total_ && resident_.size() < wanted) admit();
    newcomers_ = std::min(2 * newcomers_, capacity_);
  }

  static void put_to_sleep(Warp& warp) {
    warp.asleep = true;
    warp.cluster.later([&warp] { warp.asleep = false; });
  }

  /// Gives each resident cluster a turn.
  void pass() {
    const std::uint64_t changes = grid_.changes;
    bool all_idle = true;
    shuffle(resident_, grid_);
    for (const auto& cluster : resident_) all_idle = turn(*cluster) && all_idle;
    std::erase_if(resident_, [this](const auto& cluster) {
      if (!is_finished(*cluster)) return false;
      newcomers_ = 1;
      const auto& read = grid_.unwritten.plain;
      blame_unwritten_unless(read && read->record.cluster != cluster->index);
      return true;
    });
    bool any_global = false;
    for (const auto& cluster : resident_)
      any_global |= std::exchange(cluster->waits_on_global, false);
    // A loop that polls may also change memory, as when it counts its tries.
    const bool stuck = all_idle || grid_.changes == changes || (any_global && grid_.random(8) == 0);
    if (stuck && any_global) admit_more();
    if (grid_.changes != changes || !all_idle) grid_.timer.resume();
    if (grid_.changes != changes) {
      steps_at_change_ = grid_.steps;
      idle_polls_ = 0;
      if (!idle_states_.empty()) idle_states_ = {};
    } else if (all_idle && idle_polls_ > max_idle_polls && is_repeating()) {
      report_deadlock("no warp can make progress");
    } else if (grid_.steps - steps_at_change_ > grid_.launch.step_limit) {
      report_deadlock(
          join("memory has not changed for ", grid_.launch.step_limit, " instructions"));
    }
  }

  /// A loop that only counts, in registers, may yet end by itself. So may one that reads the time.
  bool is_repeating() {
    idle_polls_ = 0;
    grid_.timer.stop(grid_.steps);
    Word digest = 0;
    for (const auto& cluster : resident_) {
      for (const Warp* warp : cluster->warps) digest += warp->digest();
    }
    return !idle_states_.insert(digest).second && !grid_.timer.leap();
  }

  static bool is_finished(const Cluster& cluster) {
    return cluster.warps.empty() && cluster.events.empty();
  }

  /// True if the cluster ends its turn with nothing to do but wait.
  bool turn(Cluster& cluster) {
    unsigned idle_rounds = 0;
    for (Word rounds = Word{8} << grid_.random(8); rounds > 0 && !is_finished(cluster); --rounds) {
      idle_rounds = round(cluster) ? 0 : idle_rounds + 1;
      if (idle_rounds == 0 && cluster.waits_on_global && grid_.random(4) == 0) break;
      if (idle_rounds == idle_rounds_per_turn) {
        idle_polls_ += idle_rounds * cluster.warps.size();
        return true;
      }
    }
    return false;
  }

  /// Now and then a warp that has got something done falls far behind the others.
  bool slice(Warp& warp) {
    const std::uint64_t changes = grid_.changes;
    const bool busy = warp.run(Word{4} << grid_.random(8));
    if (grid_.changes != changes && grid_.random(8) == 0) put_to_sleep(warp);
    return busy;
  }

  /// Runs each warp for a while and lands what is due. False if there was only waiting.
  bool round(Cluster& cluster) {
    const std::uint64_t changes = grid_.changes;
    bool busy = false;
    shuffle(cluster.warps, grid_);
    for (Warp* warp : cluster.warps) busy = (!warp->asleep && slice(*warp)) || busy;
    std::erase_if(cluster.warps, [](const Warp* warp) { return warp->live == 0; });
    auto& events = cluster.events;
    ++cluster.round;
    if (!busy && grid_.changes == changes && !events.empty()) {
      cluster.round = std::max(cluster.round, events.begin()->first);
    }
    while (!events.empty() && events.begin()->first <= cluster.round) {
      events.extract(events.begin()).mapped()(grid_);
    }
    return busy || grid_.changes != changes;
  }

  /// One line for each thing that some of the block's warps wait for.
  void list_waits(const Block& block, std::vector<std::string>& lines) const {
    std::map<std::string, std::set<unsigned>> warps_by_wait;
    for (const Warp& warp : block.warps) {
      const auto note = [&](const std::string& wait) { warps_by_wait[wait].insert(warp.index); };
      if (warp.live != 0 && warp.waits.empty()) {
        note(join("runs on without waiting\n      at ",
                  grid_.program.place(grid_.kernel.code[warp.next() - (warp.next() > 0 ? 1 : 0)])));
      }
      for (const auto& [instruction, reason] : warp.waits) {
        note(join("waits for ", reason, "\n      at ", grid_.program.place(*instruction)));
      }
    }
    for (const auto& [wait, warps] : warps_by_wait) {
      std::string list;
      for (const unsigned warp : warps) list += join(list.empty() ? "" : ",", warp);
      lines.push_back(join("\n  ", block.name(), ", warp ", list, ": ", wait));
    }
  }

  [[noreturn]] void report_deadlock(std::string text) {
    blame_unwritten_unless(false);
    grid_.diagnosing = true;
    std::map<Word, const Cluster*> in_order;
    for (const auto& cluster : resident_) {
      try {
        for (unsigned count = 0; count < rounds_to_diagnose; ++count) round(*cluster);
      } catch (const Violation& violation) {
        if (violation.kind != Kind::deadlock) throw;  // The limit on steps, once more.
      }
      in_order[cluster->index] = cluster.get();
    }
    std::vector<std::string> lines;
    for (const auto& [index, cluster] : in_order) {
      for (const Block& block : cluster->blocks) list_waits(block, lines);
    }
    const std::size_t shown = std::min(lines.size(), max_reported_waits);
    for (std::size_t line = 0; line < shown; ++line) text += lines[line];
    if (shown < lines.size()) text += join("\n  and ", lines.size() - shown, " more waits");
    if (started_ < total_ && resident_.size() == capacity_) {
      text += join("\n  ", total_ - started_, " clusters cannot start, because at most ",
                   grid_.launch.resident_blocks, " blocks are resident");
    }
    throw Fault(Kind::deadlock, text);
  }

  Grid& grid_;
  std::uint64_t total_;
  std::uint64_t capacity_;
  std::uint64_t started_ = 0;
  std::uint64_t newcomers_ = 1;
  std::vector<std::unique_ptr<Cluster>> resident_;
  std::uint64_t steps_at_change_ = 0;
  std::uint64_t idle_polls_ = 0;
  std::unordered_set<Word> idle_states_;
};

}  // namespace

void schedule(Grid& grid) { Scheduler(grid).run(); }

}  // namespace estoc::sim
