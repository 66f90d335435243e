// The kernel for matrices that fit in shared memory: a team loads one, factors it, solves with it,
// and stores what was asked for.
#pragma once

#include "estoc/kernel/solve/cholesky.hpp"
#include "estoc/kernel/solve/lu.hpp"
#include "estoc/kernel/solve/qr.hpp"
#include "estoc/kernel/solve/transfer.hpp"

namespace estoc::solve {

template <class T, TileConfig Config>
class TileJob {
  using Own = Team<T, Config.team>;
  static constexpr Task task = Config.task;
  static constexpr bool has_pivots = !reflects(task);
  using LineElement = Either<has_pivots, int, T>;

 public:
  ESTOC_DEVICE TileJob(const TileParams& params, uint32_t memory, uint32_t matrix, int slab)
      : params_(params),
        team_(isa::shared_at<typename Own::Board>(memory)),
        index_(params.batch, matrix),
        first_column_(slab * params.slab),
        line_(&isa::shared_at<LineElement>(memory + params.memory.line)),
        a_(Own::matrix(&isa::shared_at<T>(memory + params.memory.a), params.rows, params.columns)),
        triangles_(Own::matrix(&isa::shared_at<T>(memory + params.memory.triangles),
                               lesser(a_.rows, a_.columns), Own::panel)),
        x_(Own::matrix(&isa::shared_at<T>(memory + params.memory.x), params.b_rows,
                       lesser(params.slab, params.x_columns - first_column_), 16 / sizeof(T))) {
    x_.padded_rows = a_.padded_rows;
  }

  ESTOC_DEVICE void load() const {
    const Transfer<Own, Config.a, Config.read> a{index_.template in<T>(params_.a)};
    const Transfer<Own, Config.b> b{slab_of(params_.b)};
    a.start_load(a_);
    if constexpr (has_x(task)) b.start_load(x_);
    if (reflects(task) && params_.memory.triangles != params_.memory.a)
      Transfer<Own, Access{}>{}.start_load(triangles_);
    if constexpr (reads_line(task))
      team_.for_each(a_.columns, [&](int k) { line_[k] = global_line<LineElement>()(0, k); });
    a.finish_load(a_);
    if constexpr (has_x(task)) b.finish_load(x_);
    team_.sync();
    if constexpr (Config.diagonal == Diagonal::inverted) {
      team_.for_each(a_.rows, [&](int k) {
        const T tau = global_line<T>()(0, k);
        a_(k, k) = Config.read == Part::lower ? conjugate(tau) : tau;
      });
      team_.sync();
    }
    if constexpr (has_x(task) && Config.b.order == Order::absent) {
      team_.for_each(x_.columns, [&](int j) { x_(first_column_ + j, j) = T(1); });
      team_.sync();
    }
  }

  /// Gives `info`.
  ESTOC_DEVICE int factor() {
    if constexpr (task == Task::cholesky) return cholesky(team_, a_);
    if constexpr (factors_by_lu(task)) return lu_factor(team_, a_, line_, Config.pivoting);
    if constexpr (task == Task::householder_product) {
      form_triangles<Config.strip>(team_, a_, line_, triangles_);
    } else if constexpr (reflects(task)) {
      return geqrf<has_x(task)>(team_, a_, line_, triangles_);
    }
    return 0;
  }

  ESTOC_DEVICE void solve() const {
    constexpr Strip strip = Config.strip;
    if constexpr (task == Task::triangular) {
      solve_triangular<Config.read == Part::upper, Config.diagonal, strip>(team_, a_, a_.rows, x_);
    } else if constexpr (task == Task::cholesky_solve) {
      cholesky_solve<strip>(team_, a_, x_);
    } else if constexpr (forms_q(task)) {
      apply_q<false, strip>(team_, a_, triangles_, x_, first_column_);
    } else if constexpr (task == Task::least_squares) {
      apply_q<true, strip>(team_, a_, triangles_, x_);
      solve_triangular<true, Diagonal::stored, strip>(team_, a_, a_.columns, x_);
    } else if constexpr (task == Task::least_norm) {
      solve_triangular<false, Diagonal::stored, strip>(team_, Adjoint<T>{a_}, a_.columns, x_);
      apply_q<false, strip>(team_, a_, triangles_, x_);
    } else if constexpr (has_x(task)) {
      lu_solve<strip, task == Task::transposed_lu_solve>(team_, a_, line_, x_);
    }
  }

  ESTOC_DEVICE void store(int info) const {
    if constexpr (has_x(task))
      Transfer<Own, Config.x>{slab_of(params_.x)}.store(x_, params_.x_rows);
    if (task == Task::least_squares && params_.residuals.data != nullptr) store_residuals();
    if (!factors(task) || first_column_ > 0) return;
    const Findings& findings = params_.findings;
    if constexpr (Config.factors.order != Order::absent) {
      Transfer<Own, Config.factors, Config.written>{index_.template in<T>(params_.factors)}.store(
          a_, params_.factor_rows);
    }
    if (task != Task::cholesky && findings.line.data != nullptr) {
      team_.for_each(lesser(a_.rows, a_.columns), [&](int k) {
        LineElement own = line_[k];
        if constexpr (has_pivots) own += findings.first;
        global_line<LineElement>()(0, k) = own;
      });
    }
    if (team_.rank() == 0) index_.report(findings, info);
  }

 private:
  ESTOC_DEVICE GlobalMatrix<T> slab_of(const Matrices& matrices) const {
    return index_.template in<T>(matrices).from(0, first_column_);
  }

  template <class Element>
  ESTOC_DEVICE GlobalMatrix<Element> global_line() const {
    return index_.template in<Element>(params_.findings.line);
  }

  ESTOC_DEVICE void store_residuals() const {
    team_.for_each(x_.columns, [&](int j) {
      Real<T> sum = 0;
      for (int row = a_.columns; row < a_.rows; ++row) sum = plus_square(sum, x_(row, j));
      index_.template in<Real<T>>(params_.residuals)(0, first_column_ + j) = sum;
    });
  }

  const TileParams& params_;
  Own team_;
  BatchIndex<Config.batch_axes> index_;
  int first_column_;
  LineElement* line_;
  SharedMatrix<T> a_;
  SharedMatrix<T> triangles_;
  SharedMatrix<T> x_;
};

/// The teams of a warp take the same slab of neighbouring matrices, so they make the same calls.
/// One past the last matrix repeats it and stores nothing, unless its whole warp is past it.
template <class T, TileConfig Config>
ESTOC_DEVICE void solve_tiles(const TileParams& params) {
  constexpr int in_warp = 32 / Config.team.lanes();
  const uint32_t team = Config.teams > 1 ? threadIdx.x / Config.team.threads : 0;
  const uint32_t job = blockIdx.x * (Config.teams / in_warp) + team / in_warp;
  const auto [group, slab] =
      has_x(Config.task) ? params.slabs.divide(job) : Divisor::Result{job, 0};
  const uint32_t matrix = group * in_warp + team % in_warp;
  const bool is_past = matrix >= params.matrices;
  TileJob<T, Config> work(params, isa::dynamic_shared() + team * params.memory.end,
                          is_past ? params.matrices - 1 : matrix, int(slab));
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (Config.teams > 1 && __all_sync(~0U, is_past)) return;
  work.load();
  const int info = work.factor();
  work.solve();
  if (!is_past) work.store(info);
}

}  // namespace estoc::solve
