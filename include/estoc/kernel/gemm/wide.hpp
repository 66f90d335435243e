// What becomes of sums that are complex or double, under either loop: `alpha * sums + beta * c`,
// stored straight from registers. Their products take so long that staging them would gain little.
#pragma once

#include "estoc/core/complex.hpp"
#include "estoc/kernel/gemm/double_step.hpp"
#include "estoc/kernel/gemm/part_defaults.hpp"
#include "estoc/kernel/gemm/stream_partials.hpp"
#include "estoc/kernel/gemm/sums.hpp"
#include "estoc/kernel/gemm/tile_result.hpp"
#include "estoc/tile/complex_atom.hpp"

namespace estoc {

/// Places are in the kernel's orientation, and so is `c`.
template <class Sum, class C = Sum>
struct WideLinear {
  static constexpr bool complex = is_complex(data_type_of<Sum>);

  const WideParams& params;

  ESTOC_DEVICE bool reads_c() const { return params.c.data != nullptr; }
  ESTOC_DEVICE const C* c_at(Coord<4, int> at) const { return &params.c.as<const C>()[at]; }

  ESTOC_DEVICE Sum operator()(Sum sum, Sum c, bool on_diagonal) const {
    const bool is_real = params.real_diagonal && on_diagonal;
    if constexpr (complex) c.imag = is_real ? 0 : params.conjugates_c ? -c.imag : c.imag;
    Sum result = times(params.alpha, params.conjugates_alpha, sum);
    if (reads_c()) result += times(params.beta, false, c);
    if constexpr (complex)
      result.imag = is_real ? 0 : params.conjugates_d ? -result.imag : result.imag;
    return result;
  }

 private:
  /// A real factor leaves an infinite part's neighbour alone.
  ESTOC_DEVICE static Sum times(const double (&factor)[2], bool conjugate, Sum value) {
    if constexpr (complex) {
      using Real = decltype(value.real);
      const Sum whole{Real(factor[0]), Real(conjugate ? -factor[1] : factor[1])};
      return whole.imag == 0 ? value * whole.real : value * whole;
    } else {
      return value * Sum(factor[0]);
    }
  }
};

/// An Output, as `StagedOutput` is.
template <GemmConfig config, class Params>
class WideOutput : public OutputDefaults {
  using Sums = GemmSums<config>;
  using T = typename Sums::Element;
  /// The patches whose `c` is loaded together, before any is stored, as `c` may be D.
  static constexpr int run = lesser<int>(Sums::slab_patches, 32 / sizeof(T));

 public:
  ESTOC_DEVICE WideOutput(const Params& params, uint32_t /*shared*/, uint32_t /*barriers*/,
                          uint32_t warp)
      : params_(params), warp_(warp % GemmResources(config).tile_warps) {}

  /// Brings the tile's `c` into L2, as the runs of a warp wait for it one after another.
  ESTOC_DEVICE void begin(const Work& work) const {
    const WideLinear<T> linear{params_.epilogue};
    if (!linear.reads_c()) return;
    constexpr int line = full_line_bytes / sizeof(T);
    const bool by_rows = params_.epilogue.c.strides[3] == 1;
    ESTOC_NO_UNROLL
    for (uint32_t index = (warp_ * 32 + isa::lane()) * line; index < config.tile.m * config.tile.n;
         index += GemmResources(config).tile_warps * 32 * line) {
      Coord<4, int> at = work.origin;
      at[2] += by_rows ? index / config.tile.n : index % config.tile.m;
      at[3] += by_rows ? index % config.tile.n : index / config.tile.m;
      if (TileResult<config>{params_.output.d, 0}.columns_from(at) > 0)
        isa::prefetch_l2(linear.c_at(at));
    }
  }

  ESTOC_DEVICE void accept(const Work& work, Sums& sums) const {
    if constexpr (config.split == Split::stream) {
      const StreamPartials<config> partials(params_.schedule, params_.output.partials, warp_);
      if (!partials.complete(work, sums)) return;
    }
    const Place own = Sums::origin(warp_ * 32);
    Coord<4, int> corner{work.origin[0], work.origin[1], work.origin[2] + own[0],
                         work.origin[3] + own[1]};
    if constexpr (config.split == Split::workspace)
      corner = {work.part, work.matrix, corner[2], corner[3]};
    ESTOC_UNROLL
    for (int index = 0; index < 2 * Sums::slabs * ceil_div(Sums::slab_patches, run); ++index) {
      const int line = index % (2 * Sums::slabs);
      const int first = index / (2 * Sums::slabs) * run;
      Coord<4, int> at = Sums::line_start(corner, line);
      at[3] += 8 * first;
      store_run(&sums[4 * (line / 2 * Sums::slab_patches + first) + line % 2 * 2], at,
                lesser(run, Sums::slab_patches - first));
    }
  }

 private:
  ESTOC_DEVICE void store_run(const T* sums, Coord<4, int> start, int patches) const {
    const WideLinear<T> linear{params_.epilogue};
    const ResultView& d = params_.output.d;
    const int columns = TileResult<config>{d, 0}.columns_from(start);
    if (columns <= 0) return;
    const auto column = [](int index) { return index / 2 * 8 + index % 2; };
    T values[2 * run] = {};
    if (linear.reads_c()) {
      const T* c = linear.c_at(start);
      ESTOC_UNROLL
      for (int index = 0; index < 2 * patches; ++index) {
        if (column(index) < columns)
          values[index] = c[column(index) * params_.epilogue.c.strides[3]];
      }
    }
    T* const to = &d.view.as<T>()[start];
    ESTOC_UNROLL
    for (int index = 0; index < 2 * patches; index += 2) {
      const int own = column(index);
      const T left = linear(sums[2 * index], values[index], start[2] - start[3] == own);
      const T right =
          linear(sums[2 * index + 1], values[index + 1], start[2] - start[3] == own + 1);
      if constexpr (sizeof(T) == 8 && config.d.store == Store::aligned) {
        if (own < columns) *reinterpret_cast<Vector<T, 2>*>(to + own) = {left, right};
      } else {
        const int64_t stride = config.d.store == Store::aligned ? 1 : d.view.strides[3];
        if (own < columns) to[own * stride] = left;
        if (own + 1 < columns) to[(own + 1) * stride] = right;
      }
    }
  }

  const Params& params_;
  uint32_t warp_;
};

/// The kernel that sums partial products of any type and finishes them; a thread takes one element.
/// `combine_partials` does that for floats with any epilogue, but knows no triangle.
template <class Sum, class C, class D>
ESTOC_DEVICE void finish_partials(const FinishParams& params) {
  const uint32_t element = blockIdx.x * FinishParams::threads + threadIdx.x;
  const auto [line, column] = params.columns.divide(element);
  const auto [matrix, row] = params.rows.divide(line);
  const auto [outer, inner] = params.inner_batch.divide(matrix);
  const Coord<4, int> at{int(outer), int(inner), int(row), int(column)};
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  if (outer >= params.d.extents[0] || params.triangle * (at[3] - at[2]) > 0) return;
  Sum total{};
#pragma unroll 8
  for (int part = 0; part < params.partials.extents[0]; ++part) {
    total += params.partials.as<const Sum>()(part, matrix, row, column);
  }
  const WideLinear<Sum, C> linear{params.linear};
  params.d.as<D>()[at] =
      D(linear(total, linear.reads_c() ? Sum(*linear.c_at(at)) : Sum{}, row == column));
}

}  // namespace estoc
