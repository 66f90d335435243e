// Cholesky's factorisation of a large matrix in one launch. A block takes a tile, subtracts the
// panels to its left as other blocks finish them, and then finishes its own. So later tiles are
// updated while the diagonal is factored. Tiles are handed out column by column, and each waits
// only for earlier ones, so the blocks need not all be resident.
#pragma once

#include "estoc/kernel/solve/cholesky.hpp"
#include "estoc/kernel/solve/panel_pieces.hpp"
#include "estoc/kernel/solve/patches.hpp"
#include "estoc/kernel/solve/transfer.hpp"

namespace estoc::solve {

template <class T, FlowConfig Config>
class FlowTile {
  static constexpr int side = FlowParams::side;
  static constexpr int panel = FlowParams::panel;
  static constexpr int panels = side / panel;
  static constexpr int stages = FlowParams::stages(sizeof(T));
  using Block = Team<T, TeamShape{FlowParams::threads, 1, panel}>;
  using Warp = Team<T, TeamShape{32, 1, panel}>;
  using Matrix = SharedMatrix<T>;

 public:
  struct Notes {
    typename Warp::Board boards[panels - 1];
    int progress[2];
  };

  /// `down` and `across` count tiles.
  ESTOC_DEVICE FlowTile(const FlowParams& params, Notes& notes, uint32_t matrix, int down,
                        int across)
      : params_(params),
        notes_(notes),
        index_(params.batch, matrix),
        own_rows_(index_.template in<T>(params.factors), down * side, params.rows),
        diagonal_rows_(index_.template in<T>(params.factors), across * side, params.rows),
        progress_(params.progress + int64_t{matrix} * params.tiles_down * FlowParams::spacing),
        down_(down),
        across_(across),
        tile_(Block::matrix(&isa::shared_at<T>(isa::dynamic_shared()), side, side)) {
    tile_.rows = lesser(side, params.rows - down * side);
    tile_.columns = lesser(side, params.columns - across * side);
  }

  ESTOC_DEVICE void load() const {
    const Transfer<Block, Config.a, Part::lower> a{
        index_.template in<T>(params_.a).from(down_ * side, across_ * side), diagonal()};
    a.start_load(tile_);
    a.finish_load(tile_);
    __syncthreads();
    // With ones past the end of the diagonal, every panel is whole.
    const int k = Block::rank();
    if (k >= tile_.columns && k < side) tile_(k, k) = T(1);
    __syncthreads();
  }

  /// Each turn takes all the panels that are done, through a ring of stages.
  ESTOC_DEVICE void subtract_earlier_tiles() {
    const int warp = Block::uniform_warp();
    const int row = warp / 2 * 16;
    const int column = warp % 2 * 32;
    Patches<T, 4> sums;
    for (int begin = 0; begin < across_ * panels;) {
      const int end = lesser(wait_for(begin, down_), across_ * panels);
      const auto start = [&](int k) {
        if (k < end) {
          own_rows_.start_load(stage(k, 0), k);
          diagonal_rows_.start_load(stage(k, 1), k);
        }
        isa::commit_copies();
      };
      const auto read = [&](int k) {
        isa::wait_for_copies<stages - 2>();
        __syncthreads();
        return sums.read(stage(k, 0).from(row, 0), stage(k, 1).from(column, 0));
      };
      ESTOC_NO_UNROLL
      for (int k = begin; k < begin + stages - 1; ++k) start(k);
      // Where registers allow, each panel is read while the one before it multiplies.
      constexpr bool ahead = is_real<T>;
      typename Patches<T, 4>::Factors held{};
      if constexpr (ahead) {
        held = read(begin);
        start(begin + stages - 1);
      }
      ESTOC_NO_UNROLL
      for (int k = begin + int{ahead}; k < end; ++k) {
        const auto next = read(k);
        sums.add(ahead ? held : next);
        start(k + stages - 1);
        held = next;
      }
      if constexpr (ahead) sums.add(held);
      begin = end;
    }
    sums.subtract_from(tile_.from(row, column));
    __syncthreads();
  }

  /// Other blocks get each panel as soon as it is done.
  template <bool OnDiagonal>
  ESTOC_DEVICE void finish() {
    const int first = across_ * panels;
    const int count = ceil_div(tile_.columns, panel);
    int failed = 0;
    ESTOC_NO_UNROLL
    for (int own = 0, loaded = 0; own < count; ++own) {
      if constexpr (OnDiagonal) {
        const int column = factor_panel(own);
        if (failed == 0 && column != 0) failed = own * panel + column;
        if (own == count - 1 && Block::rank() == 0)
          index_.report(params_.findings, failed, across_ * side);
      } else {
        if (own == loaded) {
          if (known_ <= first + own) wait_for(first + own, across_);
          for (; loaded < known_ - first; ++loaded)
            diagonal_rows_.start_load(stage(loaded, 1), first + loaded);
          isa::commit_copies();
          isa::wait_for_copies<0>();
          __syncthreads();
        }
        solve_panel(own);
      }
      __syncthreads();
      own_rows_.store(tile_.from(0, own * panel), first + own, diagonal() - own * panel);
      if (own + 1 < count) update_panel<OnDiagonal>(own + 1);
      __syncthreads();
      // This warp has no part in the next panel, so its fence holds nothing up.
      if (Block::rank() == FlowParams::threads - 1)
        isa::store_release(progress_ + down_ * FlowParams::spacing, first + own + 1);
    }
  }

 private:
  ESTOC_DEVICE int diagonal() const { return (down_ - across_) * side; }

  /// Room for a panel of this tile's rows, or else of the diagonal tile's.
  ESTOC_DEVICE Matrix stage(int k, int which) const {
    const int place = int(uint32_t(k) % stages) * 2 + which;
    return Block::matrix(tile_.data + Block::room(side, side) + place * Block::room(side, panel),
                         side, panel);
  }

  /// Waits for panel `k` in that row of tiles and in the diagonal tile's. Gives how many both have.
  ESTOC_DEVICE int wait_for(int k, int down) {
    if (Block::rank() % 32 == 0 && Block::warp() < 2) {
      const uint64_t* count =
          progress_ + (Block::warp() == 0 ? across_ : down) * FlowParams::spacing;
      int seen = 0;
      while (seen <= k) seen = int(isa::load_acquire(count));
      notes_.progress[Block::warp()] = seen;
    }
    __syncthreads();
    known_ = notes_.progress[0];
    return lesser(known_, notes_.progress[1]);
  }

  /// Each warp factors the panel's triangle for itself, with 16 of the rows below, so it waits for
  /// no other.
  ESTOC_DEVICE int factor_panel(int own) const {
    const int warp = Block::uniform_warp();
    const int warps = greater(panels - 1 - own, 1);
    if (warp >= warps) return 0;
    const int row = own * panel + Warp::lane() + (Warp::lane() < panel ? 0 : warp * panel);
    auto& line = tile_.template line<panel>(lesser(row, side - 1), own * panel);
    const Warp team(notes_.boards[warp]);
    HeldRows<Warp> rows(team, 32, [&](int) { return line; });
    isa::sync_threads(1, 32 * warps);
    const int failed = cholesky_panel(team, rows, panel);
    if (row < side && (warp == 0 || Warp::lane() >= panel)) line = rows.held[0];
    return failed;
  }

  /// A thread takes a row. The diagonal holds square roots, whose reciprocals are in range.
  ESTOC_DEVICE void solve_panel(int own) const {
    if (Block::uniform_warp() >= side / 32) return;
    const Matrix triangle = stage(own, 1).from(own * panel, 0);
    auto& line = tile_.template line<panel>(Block::rank(), own * panel);
    auto x = line;
    ESTOC_UNROLL
    for (int k = 0; k < panel; ++k) {
      const auto row = triangle.template line<panel>(k, 0);
      ESTOC_UNROLL
      for (int j = 0; j < panel; ++j) {
        if (j < k) x[k] = plus_product(x[k], -x[j], conjugate(row[j]));
      }
      x[k] = x[k] * reciprocal(real_part(row[k]));
    }
    line = x;
  }

  /// Subtracts the tile's earlier panels from one. A warp takes a patch.
  template <bool OnDiagonal>
  ESTOC_DEVICE void update_panel(int own) const {
    const int warp = Block::uniform_warp();
    const int row = warp % 4 * 16;
    const int column = own * panel + warp / 4 * 8;
    Patches<T, 1> sums;
    ESTOC_UNROLL
    for (int k = 0; k < panels - 1; ++k) {
      if (k >= own) break;
      const Matrix left = tile_.from(row, k * panel);
      const Matrix right = (OnDiagonal ? tile_.from(0, k * panel) : stage(k, 1)).from(column, 0);
      sums.add(sums.read(left, right));
    }
    sums.subtract_from(tile_.from(row, column));
  }

  const FlowParams& params_;
  Notes& notes_;
  BatchIndex<Config.batch_axes> index_;
  PanelPieces<T, Config.factors.order> own_rows_;
  PanelPieces<T, Config.factors.order> diagonal_rows_;
  uint64_t* progress_;
  int down_;
  int across_;
  int known_ = 0;  ///< The panels that the diagonal tile's rows are known to have.
  Matrix tile_;
};

template <class T, FlowConfig Config>
ESTOC_DEVICE void factor_in_flow(const FlowParams& params) {
  __shared__ typename FlowTile<T, Config>::Notes notes;
  __shared__ uint32_t ticket;
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  int across = 0;
  uint32_t before = 0;  // The tiles of a matrix in earlier columns.
  while (true) {
    if (threadIdx.x == 0) ticket = atomicAdd(params.tickets, 1U);
    __syncthreads();
    const auto [place, matrix] = params.matrices.divide(ticket);
    if (place >= params.tiles) return;
    for (; int(place - before) >= params.tiles_down - across; ++across)
      before += params.tiles_down - across;
    FlowTile<T, Config> tile(params, notes, matrix, across + int(place - before), across);
    tile.load();
    tile.subtract_earlier_tiles();
    if (place == before) {
      tile.template finish<true>();
    } else {
      tile.template finish<false>();
    }
  }
}

}  // namespace estoc::solve
