// A team of several blocks, for a panel too tall for one. They pass notes through global memory,
// so all must be resident at once: the launch is cooperative.
#pragma once

#include "estoc/isa/memory.hpp"
#include "estoc/kernel/solve/params.hpp"
#include "estoc/kernel/solve/team.hpp"

namespace estoc::solve {

/// Each word travels beside a stamp that no earlier note had, so it needs no flag and no fence.
/// The first warp posts `own`. Each warp then merges the posts of every `Warps`th block.
template <int Warps, class Share>
__device__ __noinline__ Share collect(Share own, uint64_t* turn, uint32_t stamp, int block,
                                      int blocks, bool is_diagonal) {
  constexpr int count = sizeof(Share) / 4;
  constexpr int at_once = count > 5 ? 2 : 4;
  static_assert(count <= Mailbox::most_words);
  const int warp = int(threadIdx.x / 32);
  const auto slot = [&](int of, int word) { return turn + (of * count + word) * 32 + isa::lane(); };
  const auto posted = Words<Share>::of(own);
  ESTOC_UNROLL
  for (int word = 0; word < count; ++word) {
    if (warp == 0) isa::store_relaxed(slot(block, word), uint64_t{stamp} << 32 | posted.at[word]);
  }
  for (int first = warp; first < blocks; first += Warps * at_once) {
    Words<Share> read[at_once];
    for (uint32_t stale = 1; stale != 0;) {
      stale = 0;
      ESTOC_UNROLL
      for (int index = 0; index < at_once * count; ++index) {
        const int from = first + index / count * Warps;
        uint64_t pair = uint64_t{stamp} << 32;
        if (from < blocks) pair = isa::load_relaxed(slot(from, index % count));
        read[index / count].at[index % count] = uint32_t(pair);
        stale |= uint32_t(pair >> 32) ^ stamp;
      }
    }
    ESTOC_UNROLL
    for (int index = 0; index < at_once; ++index) {
      const int from = first + index * Warps;
      if (from == warp) own = read[index].value();
      if (from > warp && from < blocks) own.merge(read[index].value(), is_diagonal);
    }
  }
  return own;
}

template <class T, TeamShape Shape>
class GridTeam : public Team<T, Shape> {
  using Base = Team<T, Shape>;

 public:
  ESTOC_DEVICE GridTeam(typename Base::Board& board, const Mailbox& mailbox, int blocks)
      : Base(board),
        block_(int(blockIdx.x) % blocks),
        blocks_(blocks),
        stamp_(mailbox.first_stamp),
        slots_(mailbox.slots + (blockIdx.x - block_) * Mailbox::slots_per_block) {}

  ESTOC_DEVICE int block() const { return block_; }

  ESTOC_DEVICE int row(int place) const {
    return block_ * Shape.threads * Shape.rows + Base::row(place);
  }

  /// The first turn is for the block's own warps, and the second for what they collect.
  ESTOC_DEVICE auto& note(int /*column*/) const { return Base::note(0); }

  template <class Share>
  ESTOC_DEVICE const auto& agree(int column, int first) {
    __syncthreads();
    const int index = greater(Base::lane() % Shape.panel, first);
    Share share =
        Share::read(Share::combine(*this, &Base::note(0, 0), Base::warps, column, first), index);
    ++stamp_;
    share =
        collect<Base::warps>(share, slots_ + stamp_ % 2 * blocks_ * Mailbox::slots_per_block / 2,
                             stamp_, block_, blocks_, index == column);
    if (Base::lane() < Shape.panel) share.write(Base::note(1), Base::lane());
    __syncthreads();
    return Share::combine(*this, &Base::note(1, 0), lesser(blocks_, Base::warps), column, first);
  }

 private:
  int block_;
  int blocks_;
  uint32_t stamp_;
  uint64_t* slots_;
};

}  // namespace estoc::solve
