// The kernel for a panel that is too tall for one block. Rows go to registers, by way of shared
// memory if it has room, and those for which there are no registers left stay in memory.
#pragma once

#include "estoc/kernel/solve/batch.hpp"
#include "estoc/kernel/solve/cluster_team.hpp"
#include "estoc/kernel/solve/grid_team.hpp"
#include "estoc/kernel/solve/lu.hpp"
#include "estoc/kernel/solve/qr.hpp"
#include "estoc/kernel/solve/transfer.hpp"

namespace estoc::solve {

template <class T, PanelConfig Config>
struct PanelMemory {
  static constexpr int panel = Config.team.panel;
  static constexpr int width = Config.vectors ? lesser<int>(16 / sizeof(T), Config.steps) : 1;

  GlobalMatrix<T> a;
  int columns;
  int first_row = 0;  ///< The one at which `a` starts.

  ESTOC_DEVICE Line<T, width>& run(int row, int column) const {
    return *reinterpret_cast<Line<T, width>*>(Config.vectors ? &a(row - first_row, 0) + column
                                                             : &a(row, column));
  }

  ESTOC_DEVICE Line<T, panel> operator()(int row) const {
    Line<T, panel> line{};
    ESTOC_UNROLL
    for (int j = 0; j < panel; j += width) {
      if (j < columns) part_of<width>(line, j) = run(row, j);
    }
    return line;
  }

  /// Stores one turn's columns, from `first` on.
  ESTOC_DEVICE void put(int row, const Line<T, panel>& line, int first = 0) const {
    ESTOC_UNROLL
    for (int j = 0; j < Config.steps; j += width) {
      if (first + j < columns) run(row, first + j) = part_of<width>(line, j);
    }
  }
};

template <class Team, PanelConfig Config>
class PanelRows : public HeldRows<Team> {
  using Base = HeldRows<Team>;
  using Memory = PanelMemory<typename Team::Element, Config>;
  static constexpr bool moves = Config.task == Task::lu;

 public:
  ESTOC_DEVICE PanelRows(const Team& team, const PanelParams& params, const Memory& memory)
      : Base(team, params.rows, memory),
        memory_(memory),
        positions_(params.positions + int64_t{params.rows} * (blockIdx.x / params.blocks)),
        step_(params.blocks * Config.team.threads),
        first_(step_ * Config.team.rows + team.block() * Config.team.threads + team.rank()),
        end_(params.rows) {
    if constexpr (moves) for_each_streamed([&](int row) { positions_[row] = row; });
  }

  ESTOC_DEVICE void read(const auto& action) const {
    Base::read(action);
    for_each_streamed([&](int row) { action(fetched(row)); });
  }

  ESTOC_DEVICE void update(const auto& action) {
    Base::update(action);
    for_each_streamed([&](int row) {
      auto own = fetched(row);
      action(own);
      memory_.put(row, own);
      if constexpr (moves) positions_[row] = own.position;
    });
  }

  /// Stores the columns of one turn, and moves the others up in their place.
  template <int Width>
  ESTOC_DEVICE void retire(const Team& team, int first) {
    ESTOC_UNROLL
    for (int place = 0; place < Base::count; ++place) {
      auto& row = this->held[place];
      if (team.row(place) < end_) memory_.put(team.row(place), row, first);
      row.position -= Config.steps;
      ESTOC_UNROLL
      for (int j = Config.steps; j < Width; ++j) row[j - Config.steps] = row[j];
    }
  }

 private:
  ESTOC_DEVICE typename Base::Own fetched(int row) const {
    return {memory_(row), moves ? positions_[row] : row};
  }

  ESTOC_DEVICE void for_each_streamed(const auto& action) const {
    if constexpr (Config.streams) {
      ESTOC_NO_UNROLL
      for (int row = first_; row < end_; row += step_) action(row);
    }
  }

  Memory memory_;
  int* positions_;
  int step_;
  int first_;
  int end_;
};

/// Code that runs only once is slower to fetch than to run. So a loop takes a few columns in each
/// turn, and a narrower loop takes over when half of them are left.
template <int Width, PanelConfig Config>
ESTOC_DEVICE void for_each_turn(int columns, const auto& action) {
  constexpr int panel = Config.team.panel;
  constexpr bool narrows = Width > greater(Config.steps, 8);
  const int end = lesser(columns, narrows ? panel - Width / 2 : panel);
  ESTOC_NO_UNROLL
  for (int first = panel - Width; first < end; first += Config.steps)
    action.template operator()<Extent{Config.steps, Width}>(first);
  if constexpr (narrows) for_each_turn<Width / 2, Config>(columns, action);
}

template <class T, PanelConfig Config>
ESTOC_DEVICE void factor_panels(const PanelParams& params) {
  using Own = Either<Config.clustered, ClusterTeam<T, Config.team>, GridTeam<T, Config.team>>;
  __shared__ typename Own::Board board;
  Own team(board, params.mailbox, params.blocks);
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  constexpr bool is_staged = Config.staged.order != Order::absent;
  constexpr int held = Config.team.threads * Config.team.rows;
  const int first_row = team.block() * held;
  auto stage = Own::matrix(&isa::shared_at<T>(isa::dynamic_shared()),
                           lesser(held, params.rows - first_row), Config.team.panel);
  stage.columns = params.columns;
  const Findings& findings = params.findings;
  const bool records = team.block() == 0 && team.rank() == 0;
  ESTOC_NO_UNROLL
  for (uint32_t matrix = blockIdx.x / params.blocks; matrix < params.matrices;
       matrix += gridDim.x / params.blocks) {
    const BatchIndex<Config.batch_axes> index(params.batch, matrix);
    PanelMemory<T, Config> memory{index.template in<T>(params.a), params.columns};
    const Transfer<Own, Config.staged> transfer{memory.a.from(first_row, 0)};
    if constexpr (is_staged) {
      transfer.start_load(stage);
      transfer.finish_load(stage);
      __syncthreads();
      memory = {{stage.data, stage.pitch, 1}, Config.team.panel, first_row};
    }
    PanelRows<Own, Config> rows(team, params, memory);
    int failed = 0;
    for_each_turn<Config.team.panel, Config>(params.columns, [&]<Extent Limit>(int first) {
      const int count = params.columns - first;
      int column = 0;
      if constexpr (Config.task == Task::lu) {
        const auto pivots = index.template in<int>(findings.line).from(0, first);
        column = lu_panel<Limit>(team, rows, count, Config.pivoting, [&](int k, int position) {
          if (records) pivots(0, k) = findings.first + first + position + 1;
        });
      } else {
        const auto taus = index.template in<T>(findings.line).from(0, first);
        column =
            qr_panel<false, Limit>(team, rows, params.rows, count, [&](int k, T tau, const auto&) {
              if (records) taus(0, k) = tau;
            });
      }
      if (failed == 0 && column != 0) failed = first + column;
      rows.template retire<Limit.width>(team, first);
    });
    if constexpr (is_staged) {
      __syncthreads();
      transfer.store(stage, stage.rows);
      __syncthreads();
    }
    if (records) index.report(findings, failed);
  }
}

}  // namespace estoc::solve
