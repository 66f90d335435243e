// The banded kernels. See `banded_params.hpp`.
#pragma once

#include "estoc/isa/mma.hpp"
#include "estoc/isa/wgmma.hpp"
#include "estoc/kernel/conv/banded_params.hpp"
#include "estoc/kernel/conv/roles.hpp"

namespace estoc::convolution {

template <BandedConfig config, class Params>
class BandedBlock {
  static constexpr bool sums_weights = config.sums_weights();
  static constexpr int results_at = config.results_at();
  static constexpr int depth = config.depth;
  static constexpr int line_bytes = 2 * BandedConfig::channels;
  static constexpr int images_at = sums_weights ? BandedConfig::cells_bytes : 0;
  static constexpr int overhang = BandedConfig::window - 2;
  using T = TypeOf<config.type>;
  using Stages = Ring<config.stages, config.stage_bytes>;
  using Results = Ring<BandedConfig::result_stages, BandedConfig::cells_bytes, 1, 128>;
  using Words = Vector<uint32_t, 4>;

 public:
  ESTOC_DEVICE explicit BandedBlock(const Params& params) : params_(params) {}

  ESTOC_DEVICE void run() const {
    if (threadIdx.x == 0) {
      for (int team = 0; team < BandedConfig::teams; ++team) {
        stages_of(team).init(4);
        results_of(team).init(1);
      }
      isa::fence_barrier_init();
      isa::prefetch_map(params_.images);
      isa::prefetch_map(params_.places);
    }
    take_roles<BandedConfig::teams>(
        [&](uint32_t producer) {
          if (isa::lane() != 0) return;
          if (producer < BandedConfig::teams) {
            load(producer);
          } else if constexpr (!sums_weights) {
            store(producer - BandedConfig::teams);
          }
        },
        [&](uint32_t team, uint32_t member) {
          isa::wait_for_previous_kernel();
          if constexpr (sums_weights) {
            sum_weights(team, member);
          } else {
            convolve(team, member);
          }
        });
  }

 private:
  ESTOC_DEVICE Stages stages_of(uint32_t team) const {
    return {shared_ + BandedConfig::barrier_bytes + team * config.stages * config.stage_bytes,
            shared_ + team * Stages::barrier_bytes};
  }

  ESTOC_DEVICE Results results_of(uint32_t team) const {
    return {shared_ + results_at + team * Results::stages * BandedConfig::cells_bytes,
            shared_ + BandedConfig::teams * Stages::barrier_bytes + team * Results::barrier_bytes};
  }

  /// Gives `action` the first place of each of a team's pieces of a band, and its rows of cells.
  ESTOC_DEVICE void for_each_piece(uint32_t team, const auto& action) const {
    share_rows(rank_ * BandedConfig::teams + team, params_.team_rows, params_.all_rows,
               params_.rows, [&](uint32_t band, uint32_t row, uint32_t rows) {
                 const auto [images, across] = params_.bands.divide(band);
                 action(Point{int(images * params_.band_images), 0, int(2 * row),
                              int(2 * across * params_.cells.value)},
                        rows);
               });
  }

  ESTOC_DEVICE void load(uint32_t team) const {
    const uint32_t each_position = 2 * params_.band_images * line_bytes;
    const uint32_t width = 2 * params_.cells.value;
    const auto& first = params_.geometry.first;
    Stages stages = stages_of(team);
    isa::wait_for_previous_kernel();
    for_each_piece(team, [&](Point at, uint32_t rows) {
      ESTOC_NO_UNROLL
      for (uint32_t step = 0; step < rows + depth - 1; ++step, at[2] += 2) {
        const bool has_dy = sums_weights && step < rows;
        const Stage stage =
            stages.acquire(each_position * (width + overhang + (has_dy ? width : 0)));
        isa::tma_load(stage.address + images_at, params_.images,
                      {first_channel_, at[3] + first[2], at[2] + first[1], at[0]}, stage.barrier,
                      isa::l2_policy(false));
        if (!has_dy) continue;
        isa::tma_load(stage.address, params_.places, {first_channel_, at[3], at[2], at[0]},
                      stage.barrier, isa::l2_policy(false));
      }
    });
    isa::allow_next_kernel();
  }

  ESTOC_DEVICE void store(uint32_t team) const {
    Results results = results_of(team);
    bool holds = false;
    isa::wait_for_previous_kernel();
    for_each_piece(team, [&](Point at, uint32_t rows) {
      ESTOC_NO_UNROLL
      for (uint32_t row = 0; row < rows; ++row, at[2] += 2, holds = true) {
        isa::tma_store(params_.places, {first_channel_, at[3], at[2], at[0]}, results.take());
        isa::tma_store_wait<1>();
        if (holds) results.template release<1>();
      }
    });
    isa::tma_store_wait<0>();
  }

  /// A stage is released a step late, when its fence has no load to wait for.
  ESTOC_DEVICE static uint32_t next_stage(Stages& stages, bool& holds) {
    if (holds) stages.release_after_loads();
    holds = true;
    return stages.take();
  }

  /// That of a cell's corner from the band's.
  ESTOC_DEVICE Point cell_place(uint32_t cell) const {
    const auto [image, across] = params_.cells.divide(cell);
    return {int(image), 0, 0, int(2 * across)};
  }

  ESTOC_DEVICE bool has_cell(uint32_t cell) const {
    return cell < params_.band_images * params_.cells.value;
  }

  /// Where a warp's channels lie at a position from a cell's corner, in a box whose rows are `more`
  /// wider than the band. A cell that does not exist reads the first one's.
  ESTOC_DEVICE uint32_t offset_of(uint32_t cell, int down, int across, int more,
                                  uint32_t member) const {
    const Point at = cell_place(has_cell(cell) ? cell : 0);
    const uint32_t line = (2 * at[0] + down) * (2 * params_.cells.value + more) + at[3] + across;
    int offset = int(line * line_bytes + 16 * (member ^ line / 2 % 4));
    isa::pin(offset);
    return offset;
  }

  /// Loads four units, and gives each pair's words. If those were plain copies, ptxas would make
  /// them again for each product.
  ESTOC_DEVICE void load_pairs(Words (&pairs)[4], uint32_t stage, const uint32_t* offsets) const {
    ESTOC_UNROLL
    for (int unit = 0; unit < 4; ++unit) {
      const Words words = isa::shared_at<Words>(stage + offsets[unit]);
      ESTOC_UNROLL
      for (int pair = 0; pair < 4; ++pair) pairs[pair][unit] = words[pair] + params_.zero;
    }
  }

  /// A row of a product is a cell, and its columns are the cell's places by the pair's channels.
  ESTOC_DEVICE void convolve(uint32_t team, uint32_t member) const {
    const TensorView<const uint16_t, 6> filter =
        params_.geometry.filter.template as<const uint16_t>();
    const int outer = int(isa::lane() / 4);
    const int inner = int(isa::lane() % 4);
    Vector<uint32_t, 2> weights[2 * depth][4];
    ESTOC_UNROLL
    for (int index = 0; index < 16 * depth; ++index) {
      const uint32_t channel = first_channel_ + 8 * member + index / 2 % 4 * 2 + outer % 2;
      const uint32_t down = index / 8 - outer / 4;
      const uint32_t across = index % 2 * 4 + inner - outer / 2 % 2;
      const bool exists = channel < uint32_t(filter.extents[0]) &&
                          down < uint32_t(filter.extents[4]) &&
                          across < uint32_t(filter.extents[5]);
      weights[index / 8][index / 2 % 4][index % 2] =
          uint32_t{isa::load_if(exists, &filter(channel, 0, 0, 0, down, across))} << outer % 2 * 16;
    }
    uint32_t offsets[8];
    ESTOC_UNROLL
    for (int index = 0; index < 8; ++index)
      offsets[index] =
          offset_of(outer + index % 2 * 8, index / 4, index / 2 % 2 * 4 + inner, overhang, member);

    Stages stages = stages_of(team);
    bool holds = false;
    float sums[depth][16] = {};
    Results results = results_of(team);
    const uint32_t places[] = {offset_of(outer, inner / 2, inner % 2, 0, member),
                               offset_of(outer + 8, inner / 2, inner % 2, 0, member)};
    for_each_piece(team, [&](Point corner, uint32_t rows) {
      ESTOC_NO_UNROLL
      for (uint32_t step = 0; step < rows + depth - 1; ++step) {
        const uint32_t stage = next_stage(stages, holds);
        Words pairs[2][4];
        load_pairs(pairs[0], stage, offsets);
        load_pairs(pairs[1], stage, offsets + 4);
        ESTOC_UNROLL
        for (int index = 16 * depth - 1; index >= 0; --index)
          sums[index / 16][index % 16] = index < 16 ? 0 : sums[index / 16 - 1][index % 16];
        ESTOC_UNROLL
        for (int index = 0; index < 8 * depth; ++index) {
          const int row = index / (4 * depth);
          const int age = depth - 1 - index / 4 % depth;
          isa::mma<config.type, config.type>(&sums[age][index % 4 * 4], pairs[row][index % 4],
                                             weights[2 * age + row][index % 4]);
        }
        if (step < depth - 1) continue;
        finish(sums[depth - 1], corner, member, places, results);
        corner[2] += 2;
      }
    });
  }

  /// Leaves a row of cells for TMA. `places` are those of this thread's two in a stage.
  ESTOC_DEVICE void finish(float (&sums)[16], Point corner, uint32_t member, const uint32_t* places,
                           Results& results) const {
    const Geometry& geometry = params_.geometry;
    const int inner = int(isa::lane() % 4);
    const auto cell = [&](int index) { return isa::lane() / 4 + index / 2 % 2 * 8; };
    const auto fragment = [&](int index, Vector<float, 2> values) {
      const auto& extents = geometry.places.extents;
      const Point at = corner + cell_place(cell(index)) + Point{0, 0, inner / 2, inner % 2};
      const int channel = first_channel_ + int(8 * member) + index / 4 * 2 + index % 2;
      const bool inside =
          has_cell(cell(index)) && at[0] < extents[0] && at[2] < extents[4] && at[3] < extents[5];
      return fragment_of(geometry, at, channel, inside ? int(extents[1]) - channel : 0, values);
    };
    mend_sums(sums, [&](int index) {
      const OutputFragment<3> own = fragment(index, {});
      return own.inside() ? window_sum<float, T, T>(
                                geometry, {own.line[0], 0, own.line[1], own.line[2]}, own.line[3])
                          : 0;
    });
    const Stage stage = results.acquire(0);
    ESTOC_UNROLL
    for (int half = 0; half < 4; half += 2) {
      Words words;
      ESTOC_UNROLL
      for (int index = half; index < 16; index += 4) {
        words[index / 4] = bits_as<uint32_t>(convert<TypeOf<config.result>>(
            apply(params_.epilogue, fragment(index, {sums[index], sums[index + 1]}))));
      }
      if (has_cell(cell(half))) isa::shared_at<Words>(stage.address + places[half / 2]) = words;
    }
    isa::barrier_arrive(stage.barrier);
  }

  /// Cells are K. A row of a product is a position in two rows of their windows. Each column keeps
  /// one channel of `dy` at one of their places.
  ESTOC_DEVICE void sum_weights(uint32_t team, uint32_t member) const {
    const int outer = int(isa::lane() / 4);
    const int inner = int(isa::lane() % 4);
    uint32_t offsets[8];
    uint32_t dy_offsets[4];
    uint32_t masks[4];
    ESTOC_UNROLL
    for (int index = 0; index < 8; ++index) {
      const int cell = index / 2 * 4 + inner;
      offsets[index] = images_at + offset_of(cell, index % 2, outer, overhang, member);
      dy_offsets[index / 2] = offset_of(cell, outer / 4, outer / 2 % 2, 0, member);
      masks[index / 2] = has_cell(cell) ? 0xffffU << outer % 2 * 16 : 0;
    }
    Stages stages = stages_of(team);
    bool holds = false;
    float sums[depth][16] = {};
    uint32_t gradients[depth][16] = {};
    for_each_piece(team, [&](Point /*corner*/, uint32_t rows) {
      ESTOC_NO_UNROLL
      for (uint32_t step = 0; step < rows + depth - 1; ++step) {
        const uint32_t stage = next_stage(stages, holds);
        ESTOC_UNROLL
        for (int index = 16 * depth - 1; index >= 16; --index)
          gradients[index / 16][index % 16] = gradients[index / 16 - 1][index % 16];
        ESTOC_UNROLL
        for (int quarter = 0; quarter < 4; ++quarter) {
          const Words words =
              step < rows ? isa::shared_at<Words>(stage + dy_offsets[quarter]) : Words{};
          ESTOC_UNROLL
          for (int pair = 0; pair < 4; ++pair)
            gradients[0][4 * pair + quarter] = words[pair] & masks[quarter];
        }
        ESTOC_UNROLL
        for (int half = 0; half < 2; ++half) {
          Words pairs[4];
          load_pairs(pairs, stage, offsets + 4 * half);
          ESTOC_UNROLL
          for (int index = 0; index < 4 * depth; ++index) {
            const uint32_t* own = &gradients[index / 4][index % 4 * 4 + 2 * half];
            isa::mma<config.type, config.type>(&sums[index / 4][index % 4 * 4], pairs[index % 4],
                                               {own[0], own[1]});
          }
        }
      }
    });
    store_weights(sums);
  }

  /// Adds up each weight's sums from both teams and all places of a cell, and leaves them as one
  /// part.
  ESTOC_DEVICE void store_weights(const float (&sums)[depth][16]) const {
    constexpr int threads = 128 * BandedConfig::teams;
    const auto& extents = params_.geometry.filter.extents;
    auto& staged = isa::shared_at<float[threads][16 * depth + 1]>(shared_ + results_at);
    ESTOC_UNROLL
    for (int index = 0; index < 16 * depth; ++index)
      staged[threadIdx.x][index] = sums[index / 16][index % 16];
    isa::sync_threads(1, threads);
    const int across = int(threadIdx.x % 8);
    const int own = int(threadIdx.x / 8);
    static_assert(threads == BandedConfig::channels * BandedConfig::window);
    if (across >= extents[5] || first_channel_ + own >= extents[0]) return;
    ESTOC_NO_UNROLL
    for (int down = 0; down < extents[4]; ++down) {
      const Coord<6, int> at{first_channel_ + own, 0, 0, 0, down, across};
      float total = 0;
      ESTOC_UNROLL
      for (int index = 0; index < 4 * BandedConfig::teams; ++index) {
        const int row = down + index / 2 % 2;
        total += staged[index / 4 * 128 + own / 8 * 32 + 4 * (across + index % 2) + index % 4]
                       [row / 2 * 16 + own % 8 / 2 * 4 + row % 2 * 2 + own % 2];
      }
      if (isnan(total)) total = sum_plainly(at);
      (&params_.partials.first[at])[rank_ * params_.partials.part_stride] = total;
    }
  }

  /// This block's part of a weight's gradient, without the zeros that make NaN of an infinity.
  ESTOC_DEVICE float sum_plainly(Coord<6, int> at) const {
    float sum = 0;
    ESTOC_NO_UNROLL
    for (int team = 0; team < BandedConfig::teams; ++team) {
      for_each_piece(team, [&](Point corner, uint32_t rows) {
        add_weight_terms<T>(
            sum, params_.geometry, at, corner,
            {int(params_.band_images), 1, int(2 * rows), int(2 * params_.cells.value)});
      });
    }
    return sum;
  }

  const Params& params_;
  const uint32_t shared_ = isa::dynamic_shared();
  const uint32_t rank_ = params_.slices.divide(blockIdx.x).quotient;
  const int first_channel_ =
      int(params_.slices.divide(blockIdx.x).remainder) * BandedConfig::channels;
};

template <BandedConfig config, class Params>
ESTOC_DEVICE void convolve_bands(const Params& params) {
  BandedBlock<config, Params>(params).run();
}

}  // namespace estoc::convolution
