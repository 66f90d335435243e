// The patch kernel for a convolution or its input gradient. A slice's weights stay in shared
// memory.
#pragma once

#include "estoc/kernel/conv/patch_loop.hpp"

namespace estoc::convolution {

/// Gives lane `i` of each four the `i`th words of those four lanes.
ESTOC_DEVICE void transpose_in_fours(Vector<uint32_t, 4>& words) {
  ESTOC_UNROLL
  for (int bit = 1; bit < 4; bit *= 2) {
    const bool upper = (isa::lane() & bit) != 0;
    ESTOC_UNROLL
    for (int low = 0; low < 4; ++low) {
      if ((low & bit) != 0) continue;
      const uint32_t taken = isa::exchange(upper ? words[low] : words[low + bit], bit);
      words[low] = upper ? taken : words[low];
      words[low + bit] = upper ? words[low + bit] : taken;
    }
  }
}

/// A team's sums for some cells and some jobs, and their way out.
template <PatchConfig config, class Params>
struct PatchTask {
  using Block = PatchBlock<config, Params>;
  using Result = TypeOf<config.result>;
  static constexpr int slab_pitch = 16 * config.team_warps();
  static constexpr int bands = config.runs * config.bands;

  const Block& block;
  const typename Block::Tile& tile;
  uint32_t first_job;
  uint32_t first_cell;  ///< This warp's.
  float sums[config.runs][config.slabs][4 * config.bands] = {};

  ESTOC_DEVICE void multiply(uint32_t weights, uint32_t patch) {
    constexpr uint32_t unit_bytes = 128 * config.bands;
    const PatchLayout& layout = block.params.layout;
    uint32_t corners[config.slabs];
    ESTOC_UNROLL
    for (int slab = 0; slab < config.slabs; ++slab)
      corners[slab] = patch + block.cell(first_cell + slab * slab_pitch + isa::lane() % 16).own;
    const uint32_t half = isa::lane() < 16 ? 0x4410 : 0x4432;
    const auto first_unit = [&](int run, int step) {
      return (first_job + run) * layout.job_units + 2 * step;
    };
    Block::template multiply<false>(
        sums, layout.job_units / 2,
        [&](int run, int step) {
          const uint32_t both =
              reinterpret_cast<const uint32_t*>(layout.offsets)[first_unit(run, step) / 2];
          return [&, offset = __byte_perm(both, 0, half)](int slab) {
            return corners[slab] + 16 * offset;
          };
        },
        [&](int run, int step) { return weights + first_unit(run, step) * unit_bytes; }, unit_bytes,
        128);
  }

  ESTOC_DEVICE void mend() {
    using T = TypeOf<config.type>;
    mend_sums(reinterpret_cast<float (&)[bands * config.slabs * 4]>(sums), [&](int own) {
      const int slabs = own / (4 * config.bands);
      const Spot spot =
          block.column(first_column(own / 4 % config.bands * config.runs + slabs / config.slabs) +
                       isa::lane() % 4 * 2 + own % 2);
      const uint32_t cell = cell_of(slabs % config.slabs * 2 + own / 2 % 2);
      if (!tile.has(block.cell(cell).code + spot.code)) return 0.0F;
      return window_sum<float, T, T>(block.params.geometry, block.place(tile, cell, spot.column()),
                                     block.channel(spot.column()));
    });
  }

  ESTOC_DEVICE void store() const {
    constexpr int together = config.columns == Columns::vectors ? 4 : 1;
    ESTOC_UNROLL
    for (int line = 0; line < 2 * config.slabs; ++line) {
      const Spot cell = block.cell(cell_of(line));
      Result* const first =
          static_cast<Result*>(block.params.geometry.places.data) + tile.offset + cell.offset;
      const auto put = [&]<class Value>(int column, Value value) {
        const Spot spot = block.column(column);
        if (tile.has(cell.code + spot.code)) *reinterpret_cast<Value*>(first + spot.offset) = value;
      };
      ESTOC_UNROLL
      for (int band = 0; band < bands; band += together) {
        if constexpr (config.columns == Columns::vectors) {
          Vector<uint32_t, 4> words{};
          ESTOC_UNROLL
          for (int own = 0; own < 4; ++own) {
            if (band + own < bands) words[own] = bits_as<uint32_t>(finish(cell, line, band + own));
          }
          transpose_in_fours(words);
          __syncwarp();  // The epilogue may have read what another lane now overwrites.
          const int own = band + isa::lane() % 4;
          if (band + 3 < bands || own < bands) put(first_column(own), words);
        } else {
          const auto pair = finish(cell, line, band);
          ESTOC_UNROLL
          for (int lane = 0; lane < 2; ++lane)
            put(first_column(band) + isa::lane() % 4 * 2 + lane, pair[lane]);
        }
      }
    }
  }

 private:
  /// Bands count through the jobs first, as those have neighbouring channels.
  ESTOC_DEVICE int first_column(int band) const {
    return 8 * ((first_job + band % config.runs) * config.bands + band / config.runs);
  }

  /// That in one of this thread's rows.
  ESTOC_DEVICE uint32_t cell_of(int line) const {
    return first_cell + line / 2 * slab_pitch + line % 2 * 8 + isa::lane() / 4;
  }

  /// Takes this thread's two sums in a row of a band through the epilogue.
  ESTOC_DEVICE Vector<Result, 2> finish(const Spot& cell, int line, int band) const {
    const float* own = &sums[band % config.runs][line / 2][band / config.runs * 4 + line % 2 * 2];
    const auto call = [&](int lane, int length, Vector<float, 2> values) {
      const Spot spot = block.column(first_column(band) + isa::lane() % 4 * 2 + lane);
      return apply(
          block.params.epilogue,
          fragment_of(block.params.geometry, block.place(tile, cell_of(line), spot.column()),
                      block.channel(spot.column()), tile.has(cell.code + spot.code) ? length : 0,
                      values));
    };
    if constexpr (config.columns == Columns::singles) {
      return convert<Result>(
          Vector<float, 2>{call(0, 1, {own[0], 0})[0], call(1, 1, {own[1], 0})[0]});
    } else {
      return convert<Result>(call(0, 2, {own[0], own[1]}));
    }
  }
};

template <PatchConfig config, class Params>
ESTOC_DEVICE void convolve_patches(const Params& params) {
  const PatchBlock<config, Params> block(params);
  const uint32_t weights = block.after_header;
  const uint32_t weight_bytes = params.layout.jobs * params.layout.job_units * 128 * config.bands;
  const char* given =
      static_cast<const char*>(params.weights) + uint64_t{block.slice} * weight_bytes;
  isa::wait_for_previous_kernel();
  ESTOC_NO_UNROLL
  for (uint32_t at = 16 * threadIdx.x; at < weight_bytes; at += 16 * blockDim.x)
    isa::copy_async<16>(weights + at, given + at);
  block.for_each_tile(
      weights + weight_bytes, [](uint32_t /*stage*/, const auto& /*tile*/) {},
      [&](uint32_t patch, const auto& tile) {
        ESTOC_NO_UNROLL
        for (uint32_t index = block.team; index < params.tasks;
             index += blockDim.x / (32 * config.team_warps())) {
          const auto [jobs, slabs] = params.slab_groups.divide(index);
          PatchTask<config, Params> task{
              block, tile, jobs * config.runs,
              16 * (slabs * config.slabs * config.team_warps() + block.member)};
          task.multiply(weights, patch);
          task.mend();
          task.store();
        }
      });
}

}  // namespace estoc::convolution
