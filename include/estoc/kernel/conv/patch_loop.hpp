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

  const int columns = params.layout.jobs * 8 * config.bands;
  const uint32_t after_header = shared + patch_header_bytes(columns, params.cells);

  /// A box of cells.
  struct Tile {
    Point origin;  ///< Its first cell.
    int64_t offset;
    uint32_t limits;
    uint32_t guards;

    ESTOC_DEVICE bool has(uint32_t code) const { return ((limits - code) & guards) == guards; }
  };

  /// The spots may be read after the block's next barrier.
  ESTOC_DEVICE explicit PatchBlock(const Params& given) : params(given) {
    if (threadIdx.x == 0) isa::shared_at<Vector<uint32_t, 4>>(shared) = {};
    const PatchLayout& layout = params.layout;
    ESTOC_NO_UNROLL
    for (int index = threadIdx.x; index < columns; index += blockDim.x) {
      const PatchColumn own = layout.columns[index];
      Spot spot = spot_at({0, own.place[0], own.place[1], own.place[2]}, own.channel);
      spot.own = bits_as<uint32_t>(own);
      isa::shared_at<Spot>(shared + sizeof(Spot) * (1 + index)) = spot;
    }
    ESTOC_NO_UNROLL
    for (uint32_t index = threadIdx.x; index < params.cells; index += blockDim.x) {
      Point at = unflattened<config.axes>(index, params.tile_cells);
      uint32_t units = 0;
      each_axis([&](int axis) {
        units += at[axis] * (axis < 3 ? layout.advance[axis] : 1) * layout.pitches[axis].value;
      });
      // A cell that only fills a slab lies outside the tile, and reads what the first one does.
      const bool fills = at[0] >= params.tile[0];
      at[0] = lesser(at[0], params.tile[0]);
      Spot spot = spot_at(at * layout.cell, 0);
      spot.own = fills ? 0 : 16 * units;
      isa::shared_at<Spot>(shared + sizeof(Spot) * (1 + columns + index)) = spot;
    }
  }

  ESTOC_DEVICE const Spot& column(int index) const {
    return isa::shared_at<Spot>(shared + sizeof(Spot) * (1 + index));
  }

  ESTOC_DEVICE const Spot& cell(int index) const { return column(columns + index); }

  ESTOC_DEVICE int channel(PatchColumn own) const {
    return slice * params.layout.written_step + own.channel;
  }

  /// The place of a column of one of a tile's cells.
  ESTOC_DEVICE Point place(const Tile& tile, uint32_t cell, PatchColumn own) const {
    const Point at = tile.origin + unflattened<config.axes>(cell, params.tile_cells);
    Point found{};
    each_axis([&](int axis) {
      found[axis] = axis == 0 ? at[0] : at[axis] * params.layout.cell[axis] + own.place[axis - 1];
    });
    return found;
  }

  /// Calls `load(stage, tile)` for each of this block's tiles, and `use` once that has landed.
  ESTOC_DEVICE void for_each_tile(uint32_t stages, const auto& load, const auto& use) const {
    const int ranks = int(params.layout.slices.divide(gridDim.x).quotient);
    uint32_t turn = 0;
    ESTOC_NO_UNROLL
    for (int tile = int(rank) - ranks; tile < int(params.all_tiles); tile += ranks) {
      if (tile >= 0) isa::wait_for_copies<0>();
      if constexpr (config.depth > 0) isa::fence_async_proxy();
      __syncthreads();
      if (tile + ranks < int(params.all_tiles)) {
        const Tile next = tile_at(tile + ranks);
        load_patch(stages + turn, next.origin);
        load(stages + turn, next);
      } else {
        isa::allow_next_kernel();
      }
      isa::commit_copies();
      turn ^= params.stage_bytes;
      if (tile >= 0) use(stages + turn, tile_at(tile));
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

  ESTOC_DEVICE Spot spot_at(Point at, int channel) const {
    Spot spot{offset_in(params.geometry.places, at, channel), uint32_t(channel), {}};
    each_axis([&](int axis) { spot.code |= uint32_t(at[axis]) << params.shifts[axis]; });
    return spot;
  }

  ESTOC_DEVICE Tile tile_at(int number) const {
    const PatchLayout& layout = params.layout;
    const TensorView<void, 6>& places = params.geometry.places;
    const Point origin = unflattened<config.axes>(number, params.tiles) * params.tile;
    const int first = slice * layout.written_step;
    Point at{};
    uint32_t limits =
        params.guards +
        lesser(layout.written_step, int(places.extents[1] * places.extents[2]) - first) - 1;
    each_axis([&](int axis) {
      at[axis] = origin[axis] * layout.cell[axis];
      const int left = int(places.extents[axis == 0 ? 0 : axis + 2]) - at[axis];
      limits += uint32_t(lesser(left, params.tile[axis] * layout.cell[axis]) - 1)
                << params.shifts[axis];
    });
    return {origin, offset_in(places, at, first), limits, params.guards};
  }

  ESTOC_DEVICE void load_patch(uint32_t stage, Point tile) const {
    const PatchLayout& layout = params.layout;
    const PatchSource& source = params.source;
    const TensorView<const uint16_t, 6> images =
        params.geometry.images.template as<const uint16_t>();
    Point corner = tile * layout.advance - layout.lead;
    corner[3] = (tile[3] - source.lead_cells) * source.cell_runs;
    const int skipped = slice * layout.read_step;
    ESTOC_NO_UNROLL
    for (uint32_t index = threadIdx.x; index < source.items; index += blockDim.x) {
      const auto [cell, unit] = layout.cell_units.divide(index);
      const auto [run, in_run] = source.run_units.divide(unit);
      Point at = unflattened<config.axes>(cell, source.extents);
      at[2] *= source.thread_rows;
      const int rows = config.axes > 1 ? lesser(source.thread_rows, source.rows - at[2]) : 1;
      uint32_t to = unit;
      each_axis([&](int axis) { to += at[axis] * layout.pitches[axis].value; });
      at[3] = at[3] * source.cell_runs + int(run);
      // Not a pointer: NVVM 13.0 never finishes with one that steps through these loops.
      int64_t from = skipped + 8 * in_run;
      bool inside = true;
      each_axis([&](int axis) {
        const int own = axis == 0 ? 0 : axis + 2;
        at[axis] += corner[axis];
        inside &= axis == 2 ||
                  uint32_t(at[axis]) < uint32_t(axis == 3 ? source.row_runs : images.extents[own]);
        from += at[axis] * (axis == 3 ? source.run_stride : images.strides[own]);
      });
      const int left = source.elements - skipped - 8 * int(in_run) - at[3] * source.run_shrink;
      const uint32_t height = inside && left > 0 ? uint32_t(images.extents[4]) : 0;
      const auto copy_rows = [&](uint32_t bytes) {
#pragma unroll 2
        for (int row = 0; row < rows;
             ++row, from += images.strides[4], to += layout.pitches[2].value)
          isa::copy_async<16>(stage + 16 * to, images.data + from,
                              uint32_t(at[2] + row) < height ? bytes : 0);
      };
      // A copy of all or nothing is one instruction.
      if (left >= 8 || height == 0) {
        copy_rows(16);
      } else {
        copy_rows(2 * left);
      }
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
