// The hand-overs between a block's warps and between a cluster's blocks. Barriers and their phases
// are owned here and nowhere else. One thread calls each `init`, before the cluster synchronises.
#pragma once

#include "estoc/isa/async_copy.hpp"
#include "estoc/isa/barrier.hpp"
#include "estoc/isa/control.hpp"
#include "estoc/isa/memory.hpp"

namespace estoc {

/// A stage being filled: where it is, and the barrier that counts its bytes.
struct Stage {
  uint32_t address;
  uint32_t barrier;
};

/// The sizes of a ring, where they are known at compile time.
template <int Stages, int StageBytes, int Blocks>
struct FixedRingSizes {
  static constexpr int most_stages = Stages;
  static constexpr bool is_alone = Blocks == 1;
  static constexpr uint32_t stages = Stages;
  static constexpr uint32_t stage_bytes = StageBytes;
  static constexpr uint32_t blocks = Blocks;
};

template <int MostStages>
struct RingSizes {
  static constexpr int most_stages = MostStages;
  static constexpr bool is_alone = false;
  uint32_t stages;
  uint32_t stage_bytes;
  uint32_t blocks;
};

/// A circle of stages that one thread fills and whole warps read. Each thread holds its own copy,
/// which knows that thread's place. `blocks` of a cluster multicast into one another's stages, so
/// a stage is free only when all of them have read it.
///
/// Several `Writers` may fill it with `cp.async` too. Each then acquires the stages that it fills,
/// and follows its copies with `isa::barrier_arrive_after_copies`. Only the first one's bytes
/// count, and they may be none. With `Fences`, wgmma may read what they copied.
///
/// Several `Teams` of readers may take the stages in turn. Each skips to its first one. As they
/// divide the stages, a team sees every phase of its own barriers.
///
/// Where only wgmma reads the stages, one warp's wait covers its warpgroup. With `Together` as 4,
/// each block is then told by one of the four, as arrivals from other blocks are slow.
template <class Sizes, int Writers = 1, bool Fences = (Writers > 1), int Teams = 1,
          int Together = 1>
class SizedRing {
 public:
  static_assert(Sizes::most_stages % Teams == 0);
  static constexpr int stages = Sizes::most_stages;
  static constexpr int teams = Teams;
  static constexpr int barrier_bytes = 16 * Sizes::most_stages;

  ESTOC_DEVICE SizedRing(uint32_t stages, uint32_t barriers, Sizes sizes = {})
      : stages_(stages), barriers_(barriers), sizes_(sizes) {}

  ESTOC_DEVICE uint32_t used_stages() const { return sizes_.stages; }
  ESTOC_DEVICE uint32_t blocks() const { return sizes_.blocks; }

  /// `arrivals` follow the writers' copies into each stage. Stages that are not in use get their
  /// barriers too, as ptxas would fence after each branch here.
  ESTOC_DEVICE void init(int reading_warps, int arrivals = Writers > 1 ? Writers : 0) const {
    ESTOC_UNROLL
    for (int index = 0; index < Sizes::most_stages; ++index) {
      isa::barrier_init(full(index), arrivals + 1);
      isa::barrier_init(empty(index), reading_warps / Together * blocks());
    }
  }

  /// Writer: waits for the next stage to be free. It is full once `bytes` have landed.
  ESTOC_DEVICE Stage acquire(uint32_t bytes) {
    isa::barrier_wait(empty(index_), phase_ ^ 1);
    const Stage stage{stages_ + index_ * sizes_.stage_bytes, full(index_)};
    if (threadIdx.x % Writers == 0) isa::barrier_arrive_expecting(stage.barrier, bytes);
    advance();
    return stage;
  }

  /// The number of the next stage.
  ESTOC_DEVICE uint32_t index() const { return index_; }

  /// Writer: outlives the releases that other blocks still owe this one.
  ESTOC_DEVICE void close() {
    if constexpr (Writers > 1) {
      isa::commit_copies();
      isa::wait_for_copies<0>();
    }
    if (blocks() > 1) {
      ESTOC_NO_UNROLL
      for (uint32_t count = 0; count < used_stages(); ++count, advance()) {
        isa::barrier_wait(empty(index_), phase_ ^ 1);
      }
    }
  }

  /// Reader: waits for the next stage to be full, and gives its address.
  ESTOC_DEVICE uint32_t take() {
    isa::barrier_wait(full(index_), phase_);
    if constexpr (Fences) isa::fence_async_proxy();
    const uint32_t address = stages_ + index_ * sizes_.stage_bytes;
    advance<Teams>();
    return address;
  }

  /// Reader: frees the stage that this warp took `Age` takes before its latest. The tensor cores
  /// must have finished with it.
  template <int Age = 0>
  ESTOC_DEVICE void release() const {
    const uint32_t index = taken<Age>();
    __syncwarp();
    if (told_block() >= blocks()) return;
    if constexpr (Sizes::is_alone) {
      isa::barrier_arrive(empty(index));
    } else {
      isa::barrier_arrive_remote(isa::in_block(empty(0), told_block()) + 8 * index);
    }
  }

  /// Reader: the same if `wanted`, with no branch to cut a run of products in two.
  template <int Age>
  ESTOC_DEVICE void release_if(bool wanted) const {
    const uint32_t barrier = empty(taken<Age>());
    isa::barrier_arrive_if<!Sizes::is_alone>(
        wanted && told_block() < blocks(),
        Sizes::is_alone ? barrier : isa::in_block(barrier, told_block() % blocks()));
  }

  /// Reader: the same for the latest stage, if this warp has read it with loads of its own. A bare
  /// release could overtake those, and TMA overwrite what they read.
  ESTOC_DEVICE void release_after_loads() const {
    isa::fence_async_proxy();
    release();
  }

  /// Passes over stages that other warps read, or fill.
  ESTOC_DEVICE void skip(uint32_t count) {
    index_ += count;
    phase_ ^= index_ / used_stages() % 2;
    index_ %= used_stages();
  }

 private:
  ESTOC_DEVICE static uint32_t told_block() {
    return isa::lane() * Together + threadIdx.x / 32 % Together;
  }

  ESTOC_DEVICE uint32_t full(uint32_t index) const { return barriers_ + 8 * index; }
  ESTOC_DEVICE uint32_t empty(uint32_t index) const {
    return barriers_ + 8 * (Sizes::most_stages + index);
  }

  template <int Age>
  ESTOC_DEVICE uint32_t taken() const {
    constexpr uint32_t back = (Age + 1) * Teams;
    return index_ >= back ? index_ - back : index_ + used_stages() - back;
  }

  template <int Stride = 1>
  ESTOC_DEVICE void advance() {
    index_ += Stride;
    if (index_ / Stride == used_stages() / Stride) {
      index_ %= Stride;
      phase_ ^= 1;
    }
  }

  uint32_t stages_;
  uint32_t barriers_;
  Sizes sizes_;
  uint32_t index_ = 0;
  uint32_t phase_ = 0;
};

template <int Stages, int StageBytes, int Blocks = 1, int Writers = 1>
using Ring = SizedRing<FixedRingSizes<Stages, StageBytes, Blocks>, Writers>;

/// Lets warpgroups take turns, the first one first.
template <int Warpgroups = 2>
class Turns {
 public:
  static constexpr int barrier_bytes = 8 * Warpgroups;

  ESTOC_DEVICE Turns(uint32_t barriers, uint32_t warpgroup)
      : barriers_(barriers), warpgroup_(warpgroup), phase_(warpgroup == 0) {}

  ESTOC_DEVICE void init() const {
    ESTOC_UNROLL
    for (int index = 0; index < Warpgroups; ++index) isa::barrier_init(barriers_ + 8 * index, 4);
  }

  ESTOC_DEVICE void wait() {
    isa::barrier_wait(barriers_ + 8 * warpgroup_, phase_);
    phase_ ^= 1;
  }

  ESTOC_DEVICE void pass() const {
    if (isa::lane() == 0) isa::barrier_arrive(barriers_ + 8 * ((warpgroup_ + 1) % Warpgroups));
  }

 private:
  uint32_t barriers_;
  uint32_t warpgroup_;
  uint32_t phase_;
};

/// One exchange in which a cluster's blocks write into one another's shared memory.
class Mailbox {
 public:
  static constexpr int barrier_bytes = 16;

  ESTOC_DEVICE Mailbox(uint32_t memory, uint32_t barriers)
      : memory_(memory), delivered_(barriers), opened_(barriers + 8) {}

  /// `bytes_due` come from the other blocks.
  ESTOC_DEVICE void init(uint32_t blocks, uint32_t warps, uint32_t bytes_due) const {
    isa::barrier_init(opened_, blocks * warps);
    isa::barrier_init(delivered_, 32 * warps + 1);
    isa::barrier_arrive_expecting(delivered_, bytes_due);
  }

  /// Waits until every warp of every block has finished with what the memory held before.
  ESTOC_DEVICE void open(uint32_t blocks) const {
    if (isa::lane() < blocks) isa::barrier_arrive_remote(isa::in_block(opened_, isa::lane()));
    isa::barrier_wait(opened_, 0);
  }

  ESTOC_DEVICE void send(uint32_t rank, uint32_t slot, Vector<float, 4> value) const {
    const uint32_t address = memory_ + 16 * slot;
    if (rank == isa::rank_in_cluster()) {
      isa::shared_at<Vector<float, 4>>(address) = value;
    } else {
      isa::store_remote(isa::in_block(address, rank), value, isa::in_block(delivered_, rank));
    }
  }

  /// Each thread calls it after its last `send`.
  ESTOC_DEVICE void wait() const {
    isa::barrier_arrive(delivered_);
    isa::barrier_wait(delivered_, 0);
  }

  ESTOC_DEVICE Vector<float, 4> operator[](uint32_t slot) const {
    return isa::shared_at<Vector<float, 4>>(memory_ + 16 * slot);
  }

 private:
  uint32_t memory_;
  uint32_t delivered_;
  uint32_t opened_;
};

}  // namespace estoc
