// What both patch kernels do alike: walk over tiles, load their patches, and multiply gathered
// rows.
#pragma once

#include "estoc/isa/barrier.hpp"
#include "estoc/isa/matrices.hpp"
#include "estoc/isa/mma.hpp"
#include "estoc/isa/wgmma.hpp"
#include "estoc/kernel/conv/element.hpp"
#include "estoc/kernel/conv/patch_params.hpp"
#include "estoc/kernel/gemm/windows.hpp"

namespace estoc::convolution {

template <PatchConfig config, class Params>
class PatchBlock {
 public:
  const Params& params;
  const uint32_t shared = isa::dynamic_shared();
  const uint32_t slice = params.layout.slices.divide(blockIdx.x).remainder;
  const uint32_t rank = params.layout.slices.divide(blockIdx.x).quotient;  ///< In its slice.
  const uint32_t team = isa::warp() / config.team_warps();
  const uint32_t member = isa::warp() % config.team_warps();

  ESTOC_DEVICE explicit PatchBlock(const Params& given) : params(given) {
    if (threadIdx.x == 0) isa::shared_at<Vector<uint32_t, 4>>(shared) = {};
    ESTOC_NO_UNROLL
    for (int index = threadIdx.x; index < params.layout.jobs * 8 * config.bands;
         index += blockDim.x)
      column(index) = params.layout.columns[index];
  }

  ESTOC_DEVICE PatchColumn& column(int index) const {
    return isa::shared_at<PatchColumn>(shared + patch_columns_offset + sizeof(PatchColumn) * index);
  }

  /// The channel of a column, or -1.
  ESTOC_DEVICE int channel(PatchColumn own) const {
    const auto& extents = params.geometry.places.extents;
    const int found = slice * params.layout.written_step + own.channel;
    return own.channel != PatchColumn::none && found < int(extents[1]) * int(extents[2]) ? found
                                                                                         : -1;
  }

  /// Where a cell's corner lies in a patch, in bytes. Those that only fill a slab get the first's.
  ESTOC_DEVICE uint32_t cell_offset(uint32_t cell) const {
    const Point at = unflattened<config.axes>(cell, params.tile_cells);
    uint32_t units = at[3] * params.layout.pitches[3].value;
    each_axis([&](int axis) {
      if (axis < 3)
        units += at[axis] * params.layout.advance[axis] * params.layout.pitches[axis].value;
    });
    return at[0] < params.tile[0] ? 16 * units : 0;
  }

  /// A cell's first place. That of one which only fills a slab lies past the last image.
  ESTOC_DEVICE Point cell_corner(Point tile, uint32_t cell) const {
    const Point own = unflattened<config.axes>(cell, params.tile_cells);
    Point at{};
    each_axis([&](int axis) { at[axis] = (tile[axis] + own[axis]) * params.layout.cell[axis]; });
    if (own[0] >= params.tile[0]) at[0] = 1 << 30;
    return at;
  }

  ESTOC_DEVICE static bool contains(const auto& images, Point at) {
    bool inside = true;
    each_axis([&](int axis) {
      inside &= uint32_t(at[axis]) < uint32_t(images.extents[axis == 0 ? 0 : axis + 2]);
    });
    return inside;
  }

  /// Calls `load(stage, tile)` for each of this block's tiles, and `use` once that has landed. A
  /// tile is given by its first cell.
  ESTOC_DEVICE void for_each_tile(uint32_t stages, const auto& load, const auto& use) const {
    const int ranks = int(params.layout.slices.divide(gridDim.x).quotient);
    const auto origin = [&](int tile) {
      return unflattened<config.axes>(tile, params.tiles) * params.tile;
    };
    uint32_t turn = 0;
    ESTOC_NO_UNROLL
    for (int tile = int(rank) - ranks; tile < int(params.all_tiles); tile += ranks) {
      isa::wait_for_copies<0>();
      if constexpr (config.depth > 0) isa::fence_async_proxy();
      __syncthreads();
      if (tile + ranks < int(params.all_tiles)) {
        load_patch(stages + turn, origin(tile + ranks));
        load(stages + turn, origin(tile + ranks));
      } else {
        isa::allow_next_kernel();
      }
      isa::commit_copies();
      turn ^= params.stage_bytes;
      if (tile >= 0) use(stages + turn, origin(tile));
    }
  }

  /// `sums += a * b`, for `count` steps of 16 and each of `config.runs` jobs. `row(run, step,
  /// slab)` is this lane's address for A. `b(run, step)` is the address of B, whose blocks of 8 by
  /// 8 lie `along` apart in K, and `across` apart in N. With `Turned`, both have K as their outer
  /// axis.
  template <bool Turned>
  ESTOC_DEVICE static void multiply(float (&sums)[config.runs][config.slabs][4 * config.bands],
                                    int count, const auto& row, const auto& b, uint32_t along,
                                    uint32_t across) {
    constexpr int depth = greater(config.depth, 1);
#pragma unroll(config.depth == 0 && config.runs * config.slabs * config.bands <= 16 ? 2 : 1)
    for (int first = 0; first < count; first += depth) {
      ESTOC_UNROLL
      for (int run = 0; run < config.runs; ++run) {
        Vector<uint32_t, 4> a[depth][config.slabs];
        ESTOC_UNROLL
        for (int step = 0; step < depth; ++step) {
          const auto address = row(run, first + step);
          ESTOC_UNROLL
          for (int slab = 0; slab < config.slabs; ++slab)
            a[step][slab] = isa::load_matrices<4, Turned>(address(slab));
        }
        if constexpr (config.depth > 0) {
          by_warpgroup<Turned>(sums[run], a,
                               isa::wgmma_descriptor(b(run, first), along, across, 16), along);
        } else {
          const uint32_t lane = isa::lane();
          by_warp<Turned>(sums[run], a[0],
                          b(run, first) + lane % 8 * 16 + lane / 8 % 2 * along + lane / 16 * across,
                          across);
        }
      }
    }
  }

 private:
  /// The image's number, and the spatial axes that are used.
  ESTOC_DEVICE static void each_axis(const auto& action) {
    action(0);
    ESTOC_UNROLL
    for (int axis = 4 - config.axes; axis < 4; ++axis) action(axis);
  }

  ESTOC_DEVICE void load_patch(uint32_t stage, Point tile) const {
    const PatchLayout& layout = params.layout;
    const PatchSource& source = params.source;
    const TensorView<const uint16_t, 6> images =
        params.geometry.images.template as<const uint16_t>();
    Point corner = tile * layout.advance - layout.lead;
    corner[3] = corner[3] / layout.advance[3] * source.cell_runs;
    const int skipped = slice * layout.read_step;
#pragma unroll 2
    for (uint32_t index = threadIdx.x; index < source.units; index += blockDim.x) {
      const auto [cell, unit] = layout.cell_units.divide(index);
      const auto [run, in_run] = source.run_units.divide(unit);
      Point at = unflattened<config.axes>(cell, source.extents);
      uint32_t to = unit;
      each_axis([&](int axis) { to += at[axis] * layout.pitches[axis].value; });
      at[3] = at[3] * source.cell_runs + int(run);
      int64_t offset = skipped + 8 * in_run;
      bool inside = true;
      each_axis([&](int axis) {
        const int own = axis == 0 ? 0 : axis + 2;
        at[axis] += corner[axis];
        inside &= uint32_t(at[axis]) < uint32_t(axis == 3 ? source.row_runs : images.extents[own]);
        offset += at[axis] * (axis == 3 ? source.run_stride : images.strides[own]);
      });
      const int left = source.elements - skipped - 8 * int(in_run) - at[3] * source.run_shrink;
      inside &= left > 0;
      isa::copy_async<16>(stage + 16 * to, images.data + (inside ? offset : 0),
                          inside ? 2 * lesser(left, 8) : 0);
    }
  }

  template <bool Turned>
  ESTOC_DEVICE static void by_warp(auto& sums, const auto& a, uint32_t b, uint32_t across) {
    ESTOC_UNROLL
    for (int band = 0; band < config.bands; band += 2) {
      Vector<uint32_t, 2> words[2] = {};
      if (band + 1 < config.bands) {
        const auto both = isa::load_matrices<4, Turned>(b + band * across);
        memcpy(words, &both, sizeof(both));
      } else {
        words[0] = isa::load_matrices<2, Turned>(b + band * across - isa::lane() / 16 * across);
      }
      ESTOC_UNROLL
      for (int index = 0; index < 2 * config.slabs; ++index) {
        if (band + index % 2 >= config.bands) continue;
        isa::mma<config.type, config.type>(&sums[index / 2][4 * (band + index % 2)], a[index / 2],
                                           words[index % 2]);
      }
    }
  }

  template <bool Turned>
  ESTOC_DEVICE static void by_warpgroup(auto& sums, auto& a, uint64_t b, uint32_t along) {
    isa::wgmma_fence();
    ESTOC_UNROLL
    for (int index = 0; index < config.depth * config.slabs; ++index) {
      const int step = index / config.slabs;
      isa::wgmma<8 * config.bands, config.type, config.type, false, Turned>(
          sums[index % config.slabs], a[step][index % config.slabs], b + step * (along / 8), true);
    }
    isa::wgmma_commit();
    isa::wgmma_wait<0>();
    ESTOC_UNROLL
    for (auto& slab : sums) {
      ESTOC_UNROLL
      for (float& sum : slab) isa::pin(sum);
    }
  }
};

}  // namespace estoc::convolution
