// The state of a running launch: its grid, clusters, blocks and warps.
#pragma once

#include <deque>
#include <memory>
#include <unordered_map>
#include <unordered_set>

#include "aligned_bytes.hpp"
#include "global_memory.hpp"
#include "program.hpp"
#include "shared_memory.hpp"
#include "stack.hpp"
#include "timer.hpp"
#include "traffic.hpp"
#include "watchdog.hpp"

namespace estoc::sim {

/// What an undefined register holds: NaN in every floating type, and out of bounds as an index.
constexpr Word poison_word = 0x7fff'7fff'7fff'7fff;

constexpr std::uint64_t volume(Dim3 size) { return std::uint64_t{size.x} * size.y * size.z; }

constexpr Dim3 position_in(Dim3 size, std::uint64_t index) {
  return {static_cast<unsigned>(index % size.x), static_cast<unsigned>(index / size.x % size.y),
          static_cast<unsigned>(index / size.x / size.y)};
}

/// The SplitMix64 finaliser, which unlike the standard distributions is the same everywhere.
constexpr Word scramble(Word value) {
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

struct Block;
struct Cluster;

/// Whom a fault is blamed on.
struct Site {
  const Warp* warp = nullptr;
  const Instruction* instruction = nullptr;
};

/// What the writes to one flag in memory have released: the first layers of a `Knowledge`.
using Signal = std::array<Clock, Knowledge::published>;

struct Grid {
  Grid(const Program& parsed, const Kernel& entry, const Launch& request);

  /// Whether the address is that of a parameter or of one of the module's variables.
  [[nodiscard]] bool owns(Word address) const {
    return parameters.holds(address) || variables.storage().holds(address);
  }

  /// A seeded number below `limit`.
  Word random(Word limit) { return scramble(random_state += 0x9e3779b97f4a7c15) % limit; }

  const Program& program;
  const Kernel& kernel;
  const Launch& launch;
  Dim3 clusters;
  Word dynamic_shared_offset;
  GlobalMemory memory;
  AlignedBytes parameters;
  Variables variables;
  Watchdog watchdog;
  Timer timer;
  Word random_state;
  std::unordered_map<Word, Signal> signals;  ///< By address, for the scope of the grid.
  Unwritten unwritten;
  Traffic traffic;
  Site site;
  std::uint64_t steps = 0;
  /// Counts whatever could end a wait: changes to memory and to mbarriers, and exits.
  std::uint64_t changes = 0;
  /// While this is set, a warp that waits says what for.
  bool diagnosing = false;
};

/// Work that an instruction leaves for later.
struct Task {
  Site site;
  std::function<void()> run;

  void operator()(Grid& grid) const;
};

/// The asynchronous copies of a warp's threads, in the groups that each thread commits. They run
/// as late as the rules allow, which is when their thread waits for them.
class CopyGroups {
 public:
  static constexpr std::int64_t every_copy = -1;

  /// Makes the copies of some of an instruction's lanes, which end at that time of their warp.
  using Copier = std::function<void(Lanes, Time)>;

  void add(Lanes lanes, const Site& site, Copier copier);
  void commit(Lanes lanes);
  /// Runs all but the last `spared` committed groups, or `every_copy`, committed or not.
  void wait(Grid& grid, Lanes lanes, std::int64_t spared, Time now);
  [[nodiscard]] const Site* oldest() const { return copies_.empty() ? nullptr : &copies_[0].site; }
  [[nodiscard]] std::int64_t committed(unsigned lane) const { return committed_[lane]; }

  /// Stands for these copies where something other than their thread's wait tells of their end.
  std::optional<Agent> agent;
  Time latest_landed = 0;  ///< Of that agent.

 private:
  struct Copy {
    Lanes lanes;
    std::int64_t group;
    Site site;
    Copier copier;
  };

  std::vector<Copy> copies_;
  std::array<std::int64_t, warp_size> committed_{};
};

/// Lanes that wait for each other, perhaps at different instructions.
struct Meeting {
  Lanes arrived = 0;
  Lanes released = 0;

  void release(Lanes lanes) {
    released |= arrived & lanes;
    arrived &= ~lanes;
  }
};

/// A shuffle or a vote whose lanes come to it at different times.
struct Exchange {
  std::string_view opcode;
  Lanes named;
  Lanes arrived = 0;
  Lanes served = 0;
  Row values{};
};

/// Lanes run together while they are at the same instruction. Of several such paths the earliest in
/// the program runs first, which brings them back together.
class Warp {
 public:
  Warp(Block& parent, unsigned warp_index, Lanes lanes);

  /// Runs up to `budget` instructions. True if the warp is at work, as opposed to waiting.
  bool run(std::uint64_t budget);

  [[nodiscard]] const Row& read(Slot slot) const {
    if (rows_[slot] == nullptr) report_lent();
    return *rows_[slot];
  }

  Row& write(Slot slot) {
    if (rows_[slot] != owned_[slot] || rows_[slot] == nullptr) prepare(slot);
    return *owned_[slot];
  }

  /// Writes `value(lane)` to each active lane.
  template <class Function>
  void assign(Slot slot, Function value) {
    Row& out = write(slot);
    if (active != all_lanes) {
      for (const unsigned lane : each(active)) out[lane] = value(lane);
      return;
    }
    Row result;  // Apart from `out`, which may be an operand, so that the loop vectorises.
#pragma GCC unroll 4
    for (unsigned lane = 0; lane < warp_size; ++lane) result[lane] = value(lane);
    out = result;
  }

  /// Whether every active lane holds the same value, as is usual for what steers a kernel.
  [[nodiscard]] bool is_uniform(Slot slot) const;

  /// Of all its registers.
  [[nodiscard]] Word digest() const;

  /// Hands a register to the tensor cores. Touching it is a fault until it is given back.
  Row& lend(Slot slot);
  void give_back(Slot slot) { rows_[slot] = owned_[slot]; }

  [[nodiscard]] Lanes test(const Predicate& predicate) const;
  /// Writes one bit of `bits` to each active lane.
  void write_bits(Slot slot, Lanes bits);
  void write_all(Slot slot, Word value);
  /// The value of an operand that the whole warp shares.
  [[nodiscard]] Word uniform(Slot slot) const { return read(slot)[first_lane(active)]; }

  /// Charges what the warp's registers and stacks have grown to against the launch's limit.
  void account();

  /// The instruction after the current one.
  [[nodiscard]] std::uint32_t next() const { return next_; }
  void jump(Lanes lanes, std::uint32_t target);
  void exit();

  /// Holds `lanes` at this instruction, which they will run again.
  template <class Reason>
  void stall(Lanes lanes, const Reason& reason) {
    if (lanes == 0) return;
    if (grid.diagnosing) waits[grid.site.instruction] = reason();
    if (lanes == lanes_) --grid.steps;
    park(lanes, next_ - 1, true);
  }

  /// Ends the turn of the active lanes after this instruction, a poll that found nothing new.
  template <class Reason>
  void yield(const Reason& reason) {
    if (grid.diagnosing) waits[grid.site.instruction] = reason();
    park(active, next_, true);
  }

  /// True if every live lane of `members` is here. Otherwise stalls the active ones.
  bool converge(Lanes members = all_lanes);

  /// An access by the current instruction. The lanes must share a viewpoint.
  [[nodiscard]] Accessor accessor(Lanes lanes, Reach reach = Reach::weak) const;
  /// One that is issued now and made later.
  Accessor late_accessor(Lanes lanes);

  /// Calls `visit` for each active lane or, if their operands are `uniform`, for each group of them
  /// that shares a viewpoint.
  template <class Visit>
  void for_each_party(bool uniform, const Visit& visit) const {
    if (uniform) return order.for_each_group(active, visit);
    for (const unsigned lane : each(active)) visit(lane_bit(lane));
  }

  Block& block;
  Cluster& cluster;
  Grid& grid;
  unsigned index;
  Lanes live;
  Ordering order;
  unsigned registers;  ///< Of each thread; zero if the kernel does not settle it.
  Lanes active = 0;    ///< The lanes that run the current instruction.
  bool asleep = false;
  std::array<Stack, warp_size> stacks;
  Lanes carry = 0;  ///< The flag of `add.cc` and its like.
  std::vector<Exchange> exchanges;
  Meeting warp_barrier;
  Meeting block_barrier;
  std::pair<Record, unsigned> first_at_block_barrier;  ///< With the number of the barrier.
  Word block_barrier_result = 0;
  Meeting cluster_barrier;
  Record latest_product;  ///< The last wgmma that it issued.
  CopyGroups copies;
  CopyGroups stores;
  std::unordered_set<Word> polled;  ///< Digests of what the warp's polling reads have seen.
  std::map<const Instruction*, std::string> waits;

 private:
  struct Path {
    Lanes lanes;
    std::uint32_t next;
    bool resting;  ///< Until the warp's next turn.
  };

  static constexpr std::size_t page_rows = 64;
  using Page = std::array<Row, page_rows>;

  void park(Lanes lanes, std::uint32_t next, bool resting);
  bool select_path();
  void prepare(Slot slot);
  [[noreturn]] void report_lent() const;

  Lanes lanes_;
  std::uint32_t next_ = 0;
  std::uint64_t steps_since_wait_ = 0;
  std::vector<Path> parked_;
  /// What each slot reads as. Registers share one poisoned row until they are first written, since
  /// PTX declares thousands and a warp touches a fraction of them.
  std::vector<const Row*> rows_;
  std::vector<Row*> owned_;
  std::vector<std::unique_ptr<Page>> pages_;
  std::size_t rows_in_use_ = 0;
  Word accounted_bytes_ = 0;
};

struct NamedBarrier {
  unsigned arrived = 0;  ///< Threads, counted in whole warps.
  std::uint32_t waiting_warps = 0;
  unsigned votes = 0;
  unsigned voters = 0;
  /// The first arrival, which the others must match.
  Record first{};
  std::optional<unsigned> expected{};
  bool reduces = false;
  Knowledge known{};
};

struct Mbarrier {
  /// Expects `bytes` more, or fewer if some have landed, and then counts the arrivals.
  void update(std::int64_t arrivals, std::int64_t bytes);

  /// The same access, which ends with the present phase.
  [[nodiscard]] Accessor counting(const Accessor& accessor) const {
    return accessor.ending(agent, phases + 1);
  }

  std::int64_t expected = 0;
  std::int64_t pending = 0;
  std::int64_t pending_bytes = 0;
  Word phase = 0;
  Record initialisation;
  Agent agent = 0;
  Time phases = 0;  ///< Unlike `phase`, it goes on counting if the barrier is set up again.
  Knowledge arriving{};
  Knowledge completed{};
};

/// A wgmma that some of a warpgroup's warps have issued.
struct MatrixProduct;

struct Warpgroup {
  static constexpr unsigned size = 4;

  /// Counts of products since the block started.
  struct Member {
    std::size_t issued = 0;
    std::size_t retired = 0;
    std::deque<std::size_t> group_ends;
  };

  std::array<Member, size> members;
  std::deque<std::shared_ptr<MatrixProduct>> products;
  std::size_t dropped = 0;  ///< The count before the first of `products`.
  std::size_t computed = 0;
  std::optional<Agent> agent;  ///< Its time is the count of products.
};

struct Block {
  /// As on the hardware, a shared address holds its block's rank above the offset.
  static constexpr unsigned rank_shift = 24;

  Block(Cluster& parent, unsigned block_rank);

  [[nodiscard]] Word shared_address(Word offset) const { return Word{rank} << rank_shift | offset; }
  [[nodiscard]] std::string name() const;
  /// A fault if the block has exited.
  SharedMemory& shared() {
    if (live_warps == 0) report_exited();
    return memory;
  }
  [[noreturn]] void report_exited() const;
  const Knowledge& departed();
  Mbarrier& mbarrier(Word offset);
  /// Also a fault unless the user knows that it has been initialised.
  Mbarrier& mbarrier(Word offset, const Accessor& user);
  /// Notes an access that may come after all of this block's threads have gone on: one from another
  /// block, or an asynchronous one. By its exit the block must know of it, or of the `alternative`.
  void expect_before_exit(const Record& access, const Record& alternative);

  Cluster& cluster;
  unsigned rank;
  Dim3 position;
  SharedMemory memory;
  std::deque<Warp> warps;
  unsigned live_warps = 0;
  std::array<NamedBarrier, 16> barriers{};
  std::map<Word, Mbarrier> mbarriers;
  std::vector<Warpgroup> warpgroups;
  std::int64_t spare_registers = 0;  ///< For one thread of each warp, as `setmaxnreg` counts.
  /// What the exited threads knew. Joining can take as long as the grid is large, and most blocks
  /// never ask, so it is left to `departed`.
  std::vector<Knowledge> farewells{1};
  Clock passed;  ///< How far the cluster had come at the last cluster barrier that it waited for.
  std::map<std::pair<Agent, Lanes>, std::array<Record, 2>> visits;
};

struct Cluster {
  Cluster(Grid& parent, std::uint64_t cluster_index);

  Agent new_agent();
  /// Runs the task a seeded number of rounds from now, on behalf of the current instruction.
  void later(std::function<void()> task);
  /// The block of that rank, or a fault.
  Block& block_at(Word rank);

  Grid& grid;
  ClusterIndex index;
  Dim3 position;
  unsigned warps_in_block;
  Agent agents;           ///< How many it has.
  Agent previous_kernel;  ///< It ends at time 1.
  std::deque<Block> blocks;
  std::vector<Warp*> warps;  ///< Those that have not exited.
  std::multimap<std::uint64_t, Task> events;
  std::uint64_t round = 0;
  bool waits_on_global = false;
  /// At the cluster barrier: what is released, and what has happened though it may not be released.
  struct Arrivals {
    Knowledge released;
    Knowledge reached;
  } arriving, arrived;
  /// By address and by block, or `whole` for the scope of the cluster.
  std::map<std::pair<Word, unsigned>, Signal> signals;
  static constexpr unsigned whole = ~0U;
};

inline Accessor Warp::accessor(Lanes lanes, Reach reach) const {
  return {.record = {.instruction = grid.site.instruction,
                     .cluster = cluster.index,
                     .warp = order.agent(),
                     .agent = order.agent(),
                     .time = order.now(),
                     .lanes = lanes,
                     .reach = reach},
          .issued = order.now(),
          .warps_in_block = cluster.warps_in_block,
          .viewpoint = &order.viewpoint(first_lane(lanes))};
}

/// The active lanes exit. With the last of a block, all that it must wait for has to have ended.
void depart(Warp& warp);

/// Names the block and the warp that made an access, and its line.
std::string describe(const Grid& grid, const Record& access);

/// Faults if so many things are in flight that a loop must be starting them without end.
void require_short_queue(std::size_t count, const char* things);

/// A place in the shared memory of one of a cluster's blocks.
struct SharedPlace {
  Block* block;
  Word offset;
};

/// Generic addresses are host pointers, but for two windows that no host pointer falls in.
constexpr Word shared_window = Word{0x5a} << 56;
constexpr Word local_window = Word{0x5b} << 56;

SharedPlace locate_shared(Warp& warp, Space space, Word address);

/// Faults if the previous kernel may still be using global memory.
void require_previous_kernel_finished(const Warp& warp, const Accessor& accessor);

/// A checked load by one lane. Its size is a power of two up to 16.
const std::byte* read_generic(Warp& warp, unsigned lane, Word address, Word bytes);

/// Reads or writes one value for each lane, while the warp acts as one thread.
void transfer_as_warp(Warp& warp, Space space, const Row& addresses, Word bytes, Access access,
                      Row& values);

/// A strong write to a flag passes on what its lanes release, and a strong read takes that up.
void signal(Warp& warp, Lanes lanes, Word flag, const Semantics& semantics);
void heed_signal(Warp& warp, Lanes lanes, Word flag, const Semantics& semantics);

inline void require_same_block(const SharedPlace& data, const SharedPlace& mbarrier) {
  if (data.block != mbarrier.block) {
    fail(Kind::misuse, "the data goes to ", data.block->name(), " but its mbarrier is in ",
         mbarrier.block->name());
  }
}

/// What each thread starts with, as the kernel's bounds settle it; zero if it has none.
unsigned registers_at_launch(const Kernel& kernel);

/// Runs every cluster of the grid to its end.
void schedule(Grid& grid);

/// After `schedule`, faults if what the grid wrote depends on unwritten shared memory.
void require_defined_results(Grid& grid);

}  // namespace estoc::sim
