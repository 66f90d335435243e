// A team that is a cluster, for a panel too tall for one block. Each block puts its note straight
// into the shared memory of all.
#pragma once

#include "estoc/isa/memory.hpp"
#include "estoc/kernel/solve/params.hpp"
#include "estoc/kernel/solve/team.hpp"

namespace estoc::solve {

/// It has at most as many blocks as a block has warps.
template <class T, TeamShape Shape>
class ClusterTeam : public Team<T, Shape> {
  using Base = Team<T, Shape>;
  using Memo = typename Base::Memo;

 public:
  /// Exchanges take turns. A block sends again in a turn only once it has heard from all in the
  /// other, and they have then read the old notes.
  struct Board {
    typename Base::Board own;
    Memo received[2][Base::warps];
    uint64_t barriers[2];
  };

  ESTOC_DEVICE ClusterTeam(Board& board, const Mailbox& /*mailbox*/, int blocks)
      : Base(board.own), board_(board), block_(int(isa::rank_in_cluster())), blocks_(blocks) {
    if (blocks == 1) return;
    if (Base::rank() < 2)
      isa::barrier_init(isa::shared_address(&board.barriers[Base::rank()]), 1 + blocks);
    isa::fence_barrier_init();
    isa::cluster_sync();
  }

  ESTOC_DEVICE int block() const { return block_; }

  ESTOC_DEVICE int row(int place) const {
    return block_ * Shape.threads * Shape.rows + Base::row(place);
  }

  ESTOC_DEVICE Memo& note(int /*column*/) const { return Base::note(exchanges_ % 2); }

  /// Each warp sends what its block's notes come to, to the block of its own number.
  template <class Share>
  ESTOC_DEVICE const Memo& agree(int column, int first) {
    constexpr int bytes = sizeof(Memo) - (Share::has_more ? 0 : sizeof(Memo::more));
    const uint32_t turn = exchanges_ % 2;
    const uint32_t parity = exchanges_++ / 2 % 2;
    const uint32_t barrier = isa::shared_address(&board_.barriers[turn]);
    const Memo* received = board_.received[turn];
    __syncthreads();
    const Memo& own = Share::combine(*this, &Base::note(turn, 0), Base::warps, column, first);
    if (blocks_ == 1) return own;
    if (Base::rank() == 0) isa::barrier_arrive_expecting(barrier, blocks_ * bytes);
    const int to = Base::warp();
    // The arrival orders this block's reads of the other turn before what is sent to it next.
    if (to < blocks_ && Base::lane() == 0) isa::barrier_arrive_remote(isa::in_block(barrier, to));
    ESTOC_UNROLL
    for (int start = 0; start < bytes; start += 32 * 16) {
      const int at = start + 16 * Base::lane();
      if (to < blocks_ && at < bytes) {
        isa::store_remote(isa::in_block(isa::shared_address(received + block_) + at, to),
                          isa::shared_at<Vector<float, 4>>(isa::shared_address(&own) + at),
                          isa::in_block(barrier, to));
      }
    }
    isa::barrier_wait(barrier, parity);
    __syncwarp();
    return Share::combine(*this, received, blocks_, column, first);
  }

 private:
  Board& board_;
  int block_;
  int blocks_;
  uint32_t exchanges_ = 0;
};

}  // namespace estoc::solve
