// The kernel for a panel that is too tall for one block. Rows go straight to registers, and those
// for which there are no registers left stay in memory.
#pragma once

#include "estoc/kernel/solve/batch.hpp"
#include "estoc/kernel/solve/grid_team.hpp"
#include "estoc/kernel/solve/lu.hpp"
#include "estoc/kernel/solve/qr.hpp"

namespace estoc::solve {

template <class T, PanelConfig Config>
struct PanelMemory {
  static constexpr int panel = Config.team.panel;
  static constexpr int width = Config.vectors ? 16 / sizeof(T) : 1;

  GlobalMatrix<T> a;
  int columns;

  ESTOC_DEVICE Line<T, width>& run(int row, int column) const {
    return *reinterpret_cast<Line<T, width>*>(Config.vectors ? &a(row, 0) + column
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

  ESTOC_DEVICE void put(int row, const Line<T, panel>& line) const {
    ESTOC_UNROLL
    for (int j = 0; j < panel; j += width) {
      if (j < columns) run(row, j) = part_of<width>(line, j);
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

  ESTOC_DEVICE void put_back(const Team& team) const {
    ESTOC_UNROLL
    for (int place = 0; place < Base::count; ++place) {
      if (team.row(place) < end_) memory_.put(team.row(place), this->held[place]);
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

template <class T, PanelConfig Config>
ESTOC_DEVICE void factor_panels(const PanelParams& params) {
  using Own = GridTeam<T, Config.team>;
  __shared__ typename Own::Board board;
  Own team(board, params.mailbox, params.blocks);
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  const Findings& findings = params.findings;
  const bool records = team.block() == 0 && team.rank() == 0;
  ESTOC_NO_UNROLL
  for (uint32_t matrix = blockIdx.x / params.blocks; matrix < params.matrices;
       matrix += gridDim.x / params.blocks) {
    const BatchIndex<Config.batch_axes> index(params.batch, matrix);
    PanelRows<Own, Config> rows(team, params, {index.template in<T>(params.a), params.columns});
    int failed = 0;
    if constexpr (Config.task == Task::lu) {
      failed = lu_panel(team, rows, params.columns, Config.pivoting, [&](int k, int position) {
        if (records) index.template in<int>(findings.line)(0, k) = findings.first + position + 1;
      });
    } else {
      failed =
          qr_panel<false>(team, rows, params.rows, params.columns, [&](int k, T tau, const auto&) {
            if (records) index.template in<T>(findings.line)(0, k) = tau;
          });
    }
    rows.put_back(team);
    if (records) index.report(findings, failed);
  }
}

}  // namespace estoc::solve
