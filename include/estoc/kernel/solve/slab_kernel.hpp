// Factors or solves in slabs of columns. A block holds one slab in shared memory, applies the
// panels to its left straight from global memory, and then factors it. Slabs are small, so a
// multiprocessor works on several, and later ones are updated while the diagonal is factored.
#pragma once

#include "estoc/isa/wgmma.hpp"
#include "estoc/kernel/solve/cholesky.hpp"
#include "estoc/kernel/solve/lu.hpp"
#include "estoc/kernel/solve/qr.hpp"
#include "estoc/kernel/solve/transfer.hpp"

namespace estoc::solve {

/// Reads a matrix in global memory as one in shared memory is read. If it is `Ragged`, it gives
/// zeros past its columns.
template <class T, Order Way, bool Ragged>
struct GlobalLines {
  GlobalMatrix<T> matrix;
  int columns;

  ESTOC_DEVICE GlobalLines from(int row, int column) const {
    auto own = matrix.from(row, column);
    isa::pin(own.data);  // Or each row's address would be worked out from the batch's.
    __builtin_assume(__isGlobal(own.data));
    return {own, columns - column};
  }

  template <int Count>
  ESTOC_DEVICE Line<T, Count> line(int row, int column) const {
    using Piece = Line<T, Way == Order::vectors ? Count : 1>;
    constexpr int width = sizeof(Piece) / sizeof(T);
    Line<T, Count> read{};
    ESTOC_UNROLL
    for (int at = 0; at < Count; at += width) {
      if (!Ragged || column + at < columns)
        part_of<width>(read, at) = *reinterpret_cast<const Piece*>(&matrix(row, column + at));
    }
    return read;
  }
};

template <class T, SlabConfig Config>
class SlabJob {
  using Own = Team<T, Config.team>;
  using Matrix = SharedMatrix<T>;
  static constexpr Task task = Config.task;
  static constexpr int panel = Own::panel;
  static constexpr int width = Config.team.sweep;
  static constexpr bool is_upper = Config.read == Part::upper;
  static constexpr bool waits = factors(task) && !Config.alone;
  static constexpr Part kept = task == Task::cholesky ? Part::lower : Part::whole;
  static constexpr SlabMemory memory = slab_memory(Config, sizeof(T));
  /// Inside a slab, a sweep has a panel's columns fewer.
  using Inner = Team<T, TeamShape{Config.team.threads, Config.team.rows, panel, Config.team.strip,
                                  greater(16, round_up(width - panel, 16)), Config.team.grain}>;
  static constexpr int runs = width / 16;
  using Pivots = Line<int, runs>;
  using LineElement = Either<task == Task::geqrf, T, int>;

 public:
  ESTOC_DEVICE SlabJob(const SlabParams& params, uint32_t matrix, int slab)
      : params_(params),
        team_(*at<typename Inner::Board>(0)),
        index_(params.batch, matrix),
        progress_(params.progress + int64_t{matrix} * FlowParams::spacing),
        first_(slab * width),
        slab_(Own::matrix(at<T>(memory.slab), params.rows, width)),
        triangles_(Own::matrix(at<T>(memory.triangles), width, panel)),
        panels_{index_.template in<T>(params.panels), params.rows} {
    if (Config.panels.order == Order::vectors) panels_.matrix.column_stride = 1;
    slab_.columns = lesser(width, params.columns - first_);
  }

  ESTOC_DEVICE void solve() {
    load<Config.from>(params_.from, 0);
    apply_panels(params_.rows);
    store(0, slab_.rows);
  }

  ESTOC_DEVICE void factor() {
    load<Config.from>(params_.from, task == Task::cholesky ? first_ : 0);
    apply_panels(first_);
    const Matrix own = slab_.from(first_, 0);
    LineElement* line = at<LineElement>(memory.line);
    int failed = 0;
    if constexpr (task == Task::cholesky) failed = cholesky(team_, own);
    if constexpr (task == Task::lu) failed = lu_factor(team_, own, line, Config.pivoting);
    if constexpr (task == Task::geqrf) {
      failed = geqrf(team_, own, line, reflectors(first_), at<T>(memory.products));
      if constexpr (waits) stored_triangles(first_).store(triangles_, own.columns);
    }
    store(first_, slab_.rows);
    if (task != Task::cholesky && Own::rank() < own.columns) {
      LineElement found = line[Own::rank()];
      if constexpr (task == Task::lu) found += params_.findings.first + first_;
      global_line()(0, first_ + Own::rank()) = found;
    }
    if (Own::rank() == 0) index_.report(params_.findings, failed, first_);
    Own::sync();
    if (waits && Own::rank() == 0) isa::store_release(progress_, first_ + width);
    store(0, first_);
  }

  /// LU's later exchanges wait until no other slab needs this one's rows where they were.
  ESTOC_DEVICE void exchange_later_rows() {
    const int begin = first_ + width;
    wait_for(params_.columns - 1);
    load<Config.to>(params_.to, begin);
    Pivots next = pivots(begin);
    finish_loads();
    ESTOC_NO_UNROLL
    for (int first = begin; first < params_.columns; first += width) {
      const Pivots own = next;
      next = pivots(first + width);
      exchange_rows(first, own);
    }
    Own::sync();
    store(begin, slab_.rows);
  }

 private:
  template <class Element>
  ESTOC_DEVICE static Element* at(int offset) {
    return &isa::shared_at<Element>(isa::dynamic_shared() + offset);
  }

  ESTOC_DEVICE GlobalMatrix<LineElement> global_line() const {
    return index_.template in<LineElement>(params_.findings.line);
  }

  /// QR's triangles from that reflector on. A block that is alone keeps them all.
  ESTOC_DEVICE Matrix reflectors(int first) const { return triangles_.from(waits ? 0 : first, 0); }

  ESTOC_DEVICE Transfer<Own, Access{Order::vectors}> stored_triangles(int first) const {
    return {index_.template in<T>(params_.triangles).from(first, 0)};
  }

  template <Access Way>
  ESTOC_DEVICE void load(const Matrices& from, int row) const {
    Transfer<Own, Way, kept>{index_.template in<T>(from).from(row, first_), row - first_}
        .start_load(slab_.from(row, 0));
  }

  ESTOC_DEVICE void store(int begin, int end) const {
    Transfer<Own, Config.to, kept>{index_.template in<T>(params_.to).from(begin, first_),
                                   begin - first_}
        .store(slab_.from(begin, 0), end - begin);
  }

  /// Until that column is factored.
  ESTOC_DEVICE void wait_for(int column) {
    if (!waits || column < known_) return;
    int& seen = at<int>(memory.progress)[turns_++ % 2];
    if (Own::rank() == 0) {
      int done = 0;
      while (done <= column) done = int(isa::load_acquire(progress_));
      seen = done;
    }
    Own::sync();
    known_ = seen;
  }

  /// Those of the slab at `first`, as rows. Each half of a warp reads each run of 16.
  ESTOC_DEVICE Pivots pivots(int first) const {
    Pivots read;
    ESTOC_UNROLL
    for (int run = 0; run < runs; ++run) {
      const int k = first + 16 * run + Own::lane() % 16;
      read[run] = k < params_.columns ? global_line()(0, k) - 1 - params_.findings.first : k;
    }
    return read;
  }

  /// For each run of pivots, half of a warp finds where its 16 rows go, and half which rows come
  /// there. Each warp has its own columns.
  ESTOC_DEVICE void exchange_rows(int first, const Pivots& pivots) const {
    constexpr int count = greater<int>(width / Own::warps, 16 / sizeof(T));
    if (Own::uniform_warp() * count >= width) return;
    const bool comes = Own::lane() >= 16;
    const auto own = [&](int run) { return first + 16 * run + Own::lane() % 16; };
    int others[runs];
    ESTOC_UNROLL
    for (int run = 0; run < runs; ++run) {
      others[run] = own(run);
      ESTOC_UNROLL
      for (int step = 0; step < 16; ++step) {
        const int k = comes ? 15 - step : step;
        others[run] = swapped(others[run], first + 16 * run + k, __shfl_sync(~0U, pivots[run], k));
      }
    }
    const auto line = [&](int row) -> auto& {
      return slab_.template line<count>(row, Own::warp() * count);
    };
    ESTOC_UNROLL
    for (int run = 0; run < runs; ++run) {
      const int other = others[run];
      const bool moves = comes ? other != own(run) : other >= first + 16 * run + 16;
      Line<T, count> moving{};
      if (moves) moving = line(comes ? other : own(run));
      __syncwarp();
      if (moves) line(comes ? own(run) : other) = moving;
      __syncwarp();
    }
  }

  /// For Cholesky, the panel's rows beside the slab's diagonal. Panels take two places in turn.
  ESTOC_DEVICE Matrix beside(int first) const {
    Matrix rows = Own::matrix(&triangles_(uint32_t(first) / panel % 2 * width, 0), width, panel);
    rows.rows = slab_.columns;
    return rows;
  }

  /// Starts to load what a sweep needs in shared memory.
  ESTOC_DEVICE void start_triangle(int first) const {
    Matrix triangle = Own::matrix(triangles_.data, panel, panel);
    if constexpr (task == Task::cholesky) {
      Transfer<Own, Config.panels>{panels_.matrix.from(first_, first)}.start_load(beside(first));
    } else if constexpr (task == Task::geqrf) {
      if constexpr (waits) stored_triangles(first).start_load(triangle);
    } else {
      triangle.rows = triangle.columns = lesser(panel, params_.rows - first);
      Transfer<Own, Config.panels>{panels_.matrix.from(first, first)}.start_load(triangle);
    }
  }

  /// Asks for the panel at `first`, if it is ready. Only QR's long steps gain from that.
  ESTOC_DEVICE void prefetch(int first, int size) const {
    if (Config.panels.order == Order::columns || first >= ready(size)) return;
    Own::for_each(params_.rows - first, [&](int row) {
      for (int column = 0; column < panel; column += 64 / sizeof(T))
        isa::prefetch_l2(&panels_.matrix(first + row, first + column));
    });
  }

  /// How many of that many columns can be read.
  ESTOC_DEVICE int ready(int size) const { return waits ? lesser(size, known_) : size; }

  ESTOC_DEVICE static void finish_loads() {
    isa::commit_copies();
    isa::wait_for_copies<0>();
    Own::sync();
  }

  /// Those of the first `size` columns. A panel's triangle loads during the sweep before it.
  ESTOC_DEVICE void apply_panels(int size) {
    const int rows = params_.rows;
    Matrix padded = slab_;
    padded.columns = width;
    bool is_started = false;
    for_each_block<panel>(size, is_upper, [&](int first) {
      wait_for(first);
      const auto start_next = [&] {
        const int next = is_upper ? first - panel : first + panel;
        is_started = next >= 0 && next < ready(size);
        if (is_started) start_triangle(next);
      };
      if (!is_started) start_triangle(first);
      if constexpr (task == Task::cholesky) {
        const Sweep<Own> sweep(panels_, first, first_, rows);
        finish_loads();
        start_next();
        sweep.subtract(beside(first), 0, slab_, 0);
      } else if constexpr (task == Task::geqrf) {
        if constexpr (waits) prefetch(first + panel, size);
        reflect_by_sweep<Own>(panels_, first, reflectors(first), at<T>(memory.products), padded, 0,
                              finish_loads, start_next);
      } else {
        const bool exchanges = task == Task::lu && Config.pivoting && first % width == 0;
        const Pivots own = exchanges ? pivots(first) : Pivots{};
        const Sweep<Own> sweep(panels_, first, is_upper ? 0 : first + panel,
                               is_upper ? first : rows);
        finish_loads();
        if (exchanges) {
          exchange_rows(first, own);
          Own::sync();
        }
        eliminate<is_upper, Config.diagonal>(sweep, triangles_, padded, first, 0, start_next);
      }
    });
    finish_loads();
  }

  const SlabParams& params_;
  Inner team_;
  BatchIndex<Config.batch_axes> index_;
  uint64_t* progress_;
  int first_;      ///< The slab's first column.
  int known_ = 0;  ///< The columns that are known to be factored.
  int turns_ = 0;
  Matrix slab_;
  Matrix triangles_;
  GlobalLines<T, Config.panels.order, is_upper> panels_;
};

/// A factorisation's slabs are handed out by ticket, the first of every matrix first. Each waits
/// only for earlier tickets, so the blocks need not all be resident. A solve's slabs wait for none.
template <class T, SlabConfig Config>
ESTOC_DEVICE void solve_slabs(const SlabParams& params) {
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  const int slabs = int(params.slabs.value);
  const auto take = [&](uint32_t matrix, int place) {
    SlabJob<T, Config> job(params, matrix, place < slabs ? place : place - slabs);
    if constexpr (Config.task == Task::lu) {
      if (place >= slabs) return job.exchange_later_rows();
    }
    if constexpr (factors(Config.task)) {
      job.factor();
    } else {
      job.solve();
    }
  };
  if constexpr (Config.task == Task::triangular) {
    const auto [matrix, slab] = params.slabs.divide(blockIdx.x);
    take(matrix, int(slab));
  } else if constexpr (Config.alone) {
    ESTOC_NO_UNROLL
    for (int place = 0; place < slab_jobs(Config, slabs); ++place) {
      take(blockIdx.x, place);
      __syncthreads();
    }
  } else {
    __shared__ uint32_t ticket;
    if (threadIdx.x == 0) ticket = atomicAdd(params.tickets, 1U);
    __syncthreads();
    const auto [place, matrix] = params.matrices.divide(ticket);
    take(matrix, int(place));
  }
}

}  // namespace estoc::solve
