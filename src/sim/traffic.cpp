// The hardware's rules for bank conflicts and for coalescing, and their sums by source line.
#include "traffic.hpp"

#include <algorithm>
#include <utility>

namespace estoc::sim {
namespace {

constexpr Word banks = 32;
constexpr Word bank_bytes = 4;
constexpr Word sector_bytes = 32;

/// Whether every lane has the address of the lane at `distance`, where both are active.
bool are_paired(Lanes lanes, const Row& addresses, unsigned distance) {
  for (const unsigned lane : each(lanes)) {
    const unsigned other = lane ^ distance;
    if ((lanes & lane_bit(other)) != 0 && addresses[lane] != addresses[other]) return false;
  }
  return true;
}

/// Sorts the lanes' addresses, counted in `unit`s, and gives each once.
std::span<const Word> distinct(Lanes lanes, const Row& addresses, Word unit, Row& storage) {
  auto* end = storage.begin();
  for (const unsigned lane : each(lanes)) *end++ = addresses[lane] >> std::countr_zero(unit);
  if (!std::is_sorted(storage.begin(), end)) std::sort(storage.begin(), end);
  return {storage.begin(), std::unique(storage.begin(), end)};
}

/// The most different addresses that fall on one bank. Accesses are aligned to their `width`, so
/// the first bank of each stands for the rest.
unsigned passes(Lanes lanes, const Row& addresses, Word width) {
  const Word slots = banks * bank_bytes / width;
  const int shift = std::countr_zero(width);
  Row holders;
  Lanes taken = 0;
  bool conflict = false;
  for (const unsigned lane : each(lanes)) {
    const Word unit = addresses[lane] >> shift;
    const Word slot = unit & (slots - 1);
    conflict |= (taken >> slot & 1) != 0 && holders[slot] != unit;
    holders[slot] = unit;
    taken |= lane_bit(slot);
  }
  if (!conflict) return 1;
  std::array<unsigned, banks> counts{};
  for (const Word unit : distinct(lanes, addresses, width, holders)) ++counts[unit & (slots - 1)];
  return *std::ranges::max_element(counts);
}

}  // namespace

void Traffic::count_shared(const Instruction& instruction, Lanes lanes, const Row& addresses,
                           Word bytes, bool paired) {
  if (lanes == 0) return;
  const Word width = std::max(bytes, bank_bytes);
  Word together = banks * bank_bytes / width;
  if (together < warp_size && paired &&
      (are_paired(lanes, addresses, 1) || are_paired(lanes, addresses, 2))) {
    together *= 2;
  }
  Tally& tally = shared_[&instruction];
  ++tally.executions;
  for (Word first = 0; first < warp_size; first += together) {
    const auto phase = static_cast<Lanes>(lanes & low_mask(together) << first);
    if (phase == 0) continue;
    ++tally.needed;
    tally.used += passes(phase, addresses, width);
  }
}

void Traffic::count_global(const Instruction& instruction, Lanes lanes, const Row& addresses,
                           Word bytes) {
  if (lanes == 0) return;
  Row storage;
  const std::span<const Word> units = distinct(lanes, addresses, bytes, storage);
  Tally& tally = global_[&instruction];
  ++tally.executions;
  tally.needed += round_up(units.size() * bytes, sector_bytes) / sector_bytes;
  Word previous = ~Word{0};
  for (const Word unit : units) {
    const Word sector = unit * bytes / sector_bytes;
    tally.used += std::exchange(previous, sector) != sector ? 1 : 0;
  }
}

std::vector<AccessCost> Traffic::by_line(const Program& program, const Tallies& tallies) {
  std::map<std::pair<std::string, std::string>, Tally> lines;
  if (std::ranges::all_of(tallies,
                          [](auto& entry) { return entry.second.used == entry.second.needed; })) {
    return {};
  }
  for (const auto& [instruction, tally] : tallies) {
    Tally& line = lines[{program.place(*instruction), instruction->opcode}];
    line = {line.executions + tally.executions, line.used + tally.used, line.needed + tally.needed};
  }
  std::vector<AccessCost> costs;
  for (const auto& [key, tally] : lines) {
    if (tally.used == tally.needed) continue;
    costs.push_back({key.first, key.second, tally.executions, tally.used, tally.needed});
  }
  std::ranges::stable_sort(costs, std::greater{},
                           [](const AccessCost& cost) { return cost.used - cost.needed; });
  return costs;
}

void Traffic::report(const Program& program, Statistics& statistics) const {
  statistics.bank_conflicts = by_line(program, shared_);
  statistics.uncoalesced = by_line(program, global_);
}

}  // namespace estoc::sim
