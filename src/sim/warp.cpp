// A warp's registers, and the loop that runs its diverging paths.
#include <algorithm>

#include "machine.hpp"

namespace estoc::sim {
namespace {

constexpr Row poison = [] {
  Row row{};
  row.fill(poison_word);
  return row;
}();

constexpr std::uint64_t longest_spin_loop = 64;

/// The innermost calls, and the kernel's own.
std::string callers_of(const Stack& stack, const Grid& grid) {
  constexpr std::size_t innermost = 4;
  std::string text;
  for (std::size_t depth = stack.calls.size(); depth-- > 0;) {
    if (depth != 0 && stack.calls.size() - depth > innermost) continue;
    text += join("\n  within the call at ",
                 grid.program.place(grid.kernel.code[stack.calls[depth].return_to - 1]));
  }
  return text;
}

}  // namespace

Warp::Warp(Block& parent, unsigned warp_index, Lanes lanes)
    : block(parent),
      cluster(parent.cluster),
      grid(cluster.grid),
      index(warp_index),
      live(lanes),
      order(static_cast<Agent>(block.rank * cluster.warps_in_block + index), live),
      registers(registers_at_launch(grid.kernel)),
      lanes_(lanes),
      next_(grid.kernel.entry),
      rows_(grid.kernel.slot_count, &poison),
      owned_(grid.kernel.slot_count) {
  for (const Constant& constant : grid.kernel.constants) rows_[constant.slot] = &constant.row;
  for (const Binding& binding : grid.kernel.bindings) {
    Row& row = write(binding.slot);
    for (unsigned lane = 0; lane < warp_size; ++lane) row[lane] = binding.value(*this, lane);
  }
  for (Stack& stack : stacks) stack.allocate(grid.kernel.local_bytes, 1);
  account();
}

void Warp::account() {
  Word bytes = pages_.size() * sizeof(Page) + rows_.size() * 2 * sizeof(void*);
  for (const Stack& stack : stacks) bytes += stack.size();
  if (bytes <= accounted_bytes_) return;
  grid.watchdog.hold(bytes - accounted_bytes_);
  accounted_bytes_ = bytes;
}

void Warp::prepare(Slot slot) {
  const Row& initial = read(slot);
  const std::size_t position = rows_in_use_++ % page_rows;
  if (position == 0) {
    pages_.push_back(std::make_unique_for_overwrite<Page>());
    account();
  }
  rows_[slot] = owned_[slot] = &(*pages_.back())[position];
  *owned_[slot] = initial;
}

Word Warp::digest() const {
  Word sum = index;
  for (const Row* row : owned_) {
    if (row == nullptr) continue;
    for (const Word value : *row) sum = sum * 3 + value;
    sum = scramble(sum);
  }
  return sum;
}

Row& Warp::lend(Slot slot) {
  if (owned_[slot] == nullptr) prepare(slot);
  rows_[slot] = nullptr;
  return *owned_[slot];
}

void Warp::report_lent() const {
  throw Conflict(Kind::race,
                 "a register is the accumulator of a wgmma that has not been waited for",
                 latest_product, order.agent());
}

Lanes Warp::test(const Predicate& predicate) const {
  const Row& row = read(predicate.slot);
  Word bits = 0;
#pragma GCC unroll 32
  for (unsigned lane = 0; lane < warp_size; ++lane) bits |= (row[lane] & 1) << lane;
  return static_cast<Lanes>(predicate.negated ? ~bits : bits);
}

bool Warp::is_uniform(Slot slot) const {
  const Row& row = read(slot);
  if (active == all_lanes) return std::equal(row.begin() + 1, row.end(), row.begin());
  Word differences = 0;
  for (const unsigned lane : each(active)) differences |= row[lane] ^ row[first_lane(active)];
  return differences == 0;
}

void Warp::write_bits(Slot slot, Lanes bits) {
  if ((bits & active) == 0 || (bits & active) == active) {
    write_all(slot, static_cast<Word>((bits & active) != 0));
  } else {
    assign(slot, [bits](unsigned lane) { return bits >> lane & 1; });
  }
}

void Warp::write_all(Slot slot, Word value) {
  Row& row = write(slot);
  if (active == all_lanes) {
    row.fill(value);
  } else {
    for (const unsigned lane : each(active)) row[lane] = value;
  }
}

void Warp::park(Lanes lanes, std::uint32_t next, bool resting) {
  lanes_ &= ~lanes;
  const auto same = std::ranges::find(parked_, next, &Path::next);
  if (same == parked_.end()) {
    parked_.push_back({lanes, next, resting});
  } else {
    *same = {same->lanes | lanes, next, same->resting && resting};
  }
}

void Warp::jump(Lanes lanes, std::uint32_t target) {
  if (lanes == lanes_) {
    next_ = target;
  } else {
    park(lanes, target, false);
  }
}

bool Warp::select_path() {
  const auto comes_first = [this](const Path& path) {
    return path.next == next_ || (!path.resting && path.next < next_);
  };
  if (lanes_ != 0) {
    if (std::ranges::none_of(parked_, comes_first)) return true;
    park(lanes_, next_, false);
  }
  const auto earliest = std::ranges::min_element(
      parked_, {}, [](const Path& path) { return std::pair(path.resting, path.next); });
  if (earliest == parked_.end() || earliest->resting) return false;
  lanes_ = earliest->lanes;
  next_ = earliest->next;
  parked_.erase(earliest);
  return true;
}

bool Warp::run(std::uint64_t budget) {
  for (Path& path : parked_) path.resting = false;
  grid.site.warp = this;
  for (steps_since_wait_ += budget; budget > 0; --budget) {
    if ((lanes_ == 0 || !parked_.empty()) && !select_path()) break;
    const Instruction& instruction = grid.kernel.code[next_++];
    grid.site.instruction = &instruction;
    ++grid.steps;
    grid.watchdog.charge(instruction.extra_steps);
    active = instruction.guard ? lanes_ & test(*instruction.guard) : lanes_;
    const Lanes running = active;
    try {
      if (running != 0) instruction.action(*this);
    } catch (Violation& violation) {
      static_cast<std::runtime_error&>(violation) =
          std::runtime_error(violation.what() + callers_of(stacks[first_lane(running)], grid));
      throw;
    }
  }
  grid.watchdog.check(grid.steps);
  if (lanes_ == 0) steps_since_wait_ = 0;
  return steps_since_wait_ > longest_spin_loop;
}

bool Warp::converge(Lanes members) {
  const Lanes missing = members & live & ~active;
  if (missing == 0) return true;
  stall(active, [missing] { return join("lanes ", hex(missing), " of the same warp"); });
  return false;
}

void Warp::exit() {
  depart(*this);
  live &= ~active;
  lanes_ &= ~active;
  ++grid.changes;
  if (live != 0) return;
  grid.watchdog.note_exit(grid.steps, accounted_bytes_);
  --block.live_warps;
}

}  // namespace estoc::sim
