// The patch kernel for a weight gradient. Each team keeps the sums of some units by one job's
// columns through all of its block's tiles, so cells are K.
#pragma once

#include "estoc/kernel/conv/patch_loop.hpp"
#include "estoc/kernel/conv/patch_weights.hpp"

namespace estoc::convolution {

/// After its patch, a stage has a plane of `dy` for each band, with a unit for each cell.
ESTOC_DEVICE void load_gradients(const auto& block, uint32_t stage, const auto& tile) {
  const auto& params = block.params;
  const uint16_t* first = static_cast<const uint16_t*>(params.geometry.places.data) + tile.offset;
  const uint32_t bands = params.bands.value;
  const auto [cells, band] = params.bands.divide(threadIdx.x);
  const uint32_t step = params.bands.divide(blockDim.x).quotient;
  const Spot column = block.column(8 * band);
  const uint32_t plane = stage + params.patch_bytes + 16 * band * (params.cells + 1);
  if (threadIdx.x >= step * bands) return;
#pragma unroll 2
  for (uint32_t index = cells; index < params.cells; index += step) {
    const Spot cell = block.cell(index);
    isa::copy_async<16>(plane + 16 * index, first + column.offset + cell.offset,
                        tile.has(cell.code + column.code) ? 16 : 0);
  }
}

template <PatchConfig config, class Params>
ESTOC_DEVICE void sum_patch_weights(const Params& params) {
  using Block = PatchBlock<config, Params>;
  const Block block(params);
  const Geometry& geometry = params.geometry;
  const PatchLayout& layout = params.layout;
  const uint32_t lane = isa::lane();
  // Teams beyond those that the sums need take their own shares of each tile's cells.
  const uint32_t shares = blockDim.x / (32 * config.team_warps()) / params.tasks;
  const uint32_t share = block.team / params.tasks;
  const auto [job, slabs] = params.slab_groups.divide(block.team % params.tasks);
  const auto first_unit = [&](int slab) {
    return 2 * int((slabs * config.slabs + slab) * config.team_warps() + block.member);
  };
  int offsets[config.slabs];
  ESTOC_UNROLL
  for (int slab = 0; slab < config.slabs; ++slab) {
    offsets[slab] =
        16 * layout.offsets[job * layout.job_units +
                            lesser<int>(first_unit(slab) + lane / 8 % 2, layout.job_units - 1)];
  }
  const uint32_t plane_bytes = 16 * (params.cells + 1);
  const uint32_t steps = params.cells / 16 / shares;
  float sums[1][config.slabs][4 * config.bands] = {};
  isa::wait_for_previous_kernel();
  block.for_each_tile(
      block.after_header,
      [&](uint32_t stage, const auto& tile) { load_gradients(block, stage, tile); },
      [&](uint32_t stage, const auto& tile) {
        const uint32_t planes = stage + params.patch_bytes;
        const uint32_t first_cell = 16 * share * steps;
        Block::template multiply<true>(
            sums, steps,
            [&](int /*run*/, int step) {
              // A cell outside the result reads zeros, as its window may hold NaN.
              const Spot cell = block.cell(first_cell + lane % 8 + lane / 16 * 8 + 16 * step);
              return
                  [&, corner = tile.has(cell.code) ? int(stage + cell.own) : -(1 << 30)](int slab) {
                    return uint32_t(greater(corner + offsets[slab], int(block.shared)));
                  };
            },
            [&](int /*run*/, int step) {
              return planes + job * config.bands * plane_bytes + 16 * first_cell + 256 * step;
            },
            128, plane_bytes);
      });

  // Each place of a cell has its own part.
  const int cell_places = layout.cell.product();
  // Unrolled, this would take seconds to compile. So each row's sums move up to be the first in
  // turn.
  ESTOC_NO_UNROLL
  for (int line = 0; line < 2 * config.slabs; ++line) {
    const Terminal read = Terminal::read(geometry, layout, block.slice, job,
                                         first_unit(line / 2) + line % 2, lane / 4);
    ESTOC_UNROLL
    for (int band = 0; band < config.bands; ++band) {
      const PatchColumn column = block.column(8 * (job * config.bands + band)).column();
      Terminal written = Terminal::written(geometry, layout, block.slice, column);
      const int part = (block.rank * shares + share) * cell_places +
                       (column.place[0] * layout.cell[2] + column.place[1]) * layout.cell[3] +
                       column.place[2];
      ESTOC_UNROLL
      for (int own = 0; own < 2; ++own) {
        written.channel =
            geometry.written_channels.divide(block.channel(column) + lane % 4 * 2 + own);
        with_weight(geometry, read, written, [&](Coord<6, int> at) {
          (&params.partials.first[at])[part * params.partials.part_stride] =
              sums[0][0][4 * band + own];
        });
        ESTOC_UNROLL
        for (int later = 1; later < 2 * config.slabs; ++later) {
          sums[0][(later - 1) / 2][4 * band + (later - 1) % 2 * 2 + own] =
              sums[0][later / 2][4 * band + later % 2 * 2 + own];
        }
      }
    }
  }
}

}  // namespace estoc::convolution
