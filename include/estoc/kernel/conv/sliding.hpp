// The sliding kernels. See `sliding_params.hpp`.
#pragma once

#include "estoc/isa/memory.hpp"
#include "estoc/isa/wgmma.hpp"
#include "estoc/kernel/conv/element.hpp"
#include "estoc/kernel/conv/sliding_params.hpp"

namespace estoc::convolution {

template <SlidingConfig config, class Params>
class Slider {
  using T = TypeOf<config.type>;
  static constexpr int read = config.read();
  static constexpr int length = config.length();
  static constexpr int stride = config.stride[0];

 public:
  static constexpr int depth = config.depth();
  static constexpr int weights = config.weights();
  using Line = float[config.run][config.channels];

  template <int Channels>
  using Words = Either<Channels * sizeof(T) == 4, uint32_t, uint64_t>;

  /// A piece of a strip.
  struct Piece {
    Point corner;
    uint32_t rows;
    int places;  ///< Of each row. It has none if its image or its channels do not exist.
  };

  const Geometry& geometry;
  const uint32_t slice;
  const uint32_t rank;  ///< In its slice.
  const uint32_t channel = (slice * config.lanes + threadIdx.x % config.lanes) * config.channels;

  ESTOC_DEVICE explicit Slider(const Params& params)
      : geometry(params.geometry),
        slice(params.slices.divide(blockIdx.x).remainder),
        rank(params.slices.divide(blockIdx.x).quotient),
        params_(params) {}

  /// Shares out the slice's weights. `action` gets one's place in the filter, whether it exists,
  /// the lane that holds it, and its number there.
  ESTOC_DEVICE void for_each_weight(const auto& action) const {
    constexpr uint32_t each = config.channels * weights;
    constexpr uint32_t across = config.taps[1];
    ESTOC_UNROLL
    for (uint32_t first = 0; first < config.lanes * each; first += 32 * config.warps) {
      const uint32_t index = first + threadIdx.x;
      const uint32_t own = slice * config.lanes * config.channels + index / weights;
      const uint32_t tap = index % weights / config.group;
      if (first + 32 * config.warps > config.lanes * each && index >= config.lanes * each) break;
      action(Coord<6, int>{int(own / config.group), int(own % config.group),
                           int(index % config.group), 0, int(tap / across), int(tap % across)},
             own < all_channels(), index / each, index % each);
    }
  }

  ESTOC_DEVICE void for_each_piece(const auto& action) const {
    share_rows(rank * config.warps + isa::warp(), params_.warp_rows, params_.all_rows, params_.rows,
               [&](uint32_t band, uint32_t row, uint32_t rows) {
                 const auto [image, strip] =
                     params_.strips.divide(band * (32 / config.lanes) + isa::lane() / config.lanes);
                 const int first = int(strip * config.run);
                 const bool exists = image < geometry.places.extents[0] && channel < all_channels();
                 action(Piece{{int(image), 0, int(row), first},
                              rows,
                              exists ? int(geometry.places.extents[5]) - first : 0});
               });
  }

  /// Each step reads `stride` more rows of the images. It reaches the piece's row `step - age` for
  /// each age under `depth`, the oldest first, and calls `multiply` for each of those products.
  ESTOC_DEVICE void slide(const Piece& piece, const auto& before, const auto& multiply,
                          const auto& after) const {
    const TensorView<const T, 6> images = geometry.images.template as<const T>();
    int row = geometry.first[1] + piece.corner[2] * stride;
    const int left = geometry.first[2] + piece.corner[3] * config.stride[1];
    const int end = greater(
        lesser(row + int(piece.rows - 1) * stride + config.taps[0], int(images.extents[4])), 0);
    const uint32_t width = piece.places > 0 ? uint32_t(images.extents[5]) : 0;
    int64_t offset =
        images.offset(Coord<6, int>{piece.corner[0], 0, 0, 0, row, left}) + channel / read * read;
    Words<read> loaded[stride][length];
    const auto load = [&](auto& line) {
      load_line(line, images.data + offset, config.image_pitch, left,
                uint32_t(row) < uint32_t(end) ? width : 0);
      offset += images.strides[4];
      ++row;
    };
    ESTOC_UNROLL
    for (auto& line : loaded) load(line);
    ESTOC_NO_UNROLL
    for (uint32_t step = 0; step < piece.rows + depth - 1; ++step) {
      before(step);
      ESTOC_UNROLL
      for (int phase = 0; phase < stride; ++phase) {
        Vector<float, read> values[length];
        ESTOC_UNROLL
        for (int index = 0; index < length; ++index) values[index] = widened(loaded[phase][index]);
        load(loaded[phase]);
        ESTOC_UNROLL
        for (int age = depth - 1; age >= 0; --age) {
          const int down = age * stride + phase;
          if (down < config.taps[0] && step - age < piece.rows)
            multiply_row(values, age, down, multiply);
        }
      }
      after(step);
    }
  }

  /// `first` is position `left` of a row that is so wide. Those outside it are zeros.
  template <class Value, int Count>
  ESTOC_DEVICE static void load_line(Value (&line)[Count], const T* first, int64_t pitch, int left,
                                     uint32_t width) {
    ESTOC_UNROLL
    for (int index = 0; index < Count; ++index) {
      line[index] = isa::load_if(uint32_t(left + index) < width,
                                 reinterpret_cast<const Value*>(first + pitch * index));
    }
  }

  /// With one instruction for each element.
  template <class Bits>
  ESTOC_DEVICE static auto widened(Bits bits) {
    constexpr int count = sizeof(Bits) / sizeof(T);
    Vector<float, count> values = convert<float>(bits_as<Vector<T, count>>(bits));
    ESTOC_UNROLL
    for (int index = 0; index < count && config.type == DataType::bf16; ++index) {
      const auto word = uint32_t(bits >> index / 2 * 32);
      values[index] = bits_as<float>(index % 2 == 0 ? word << 16 : word & 0xffff0000);
      isa::pin(values[index]);  // Or each row of taps would work it out again.
    }
    return values;
  }

 private:
  ESTOC_DEVICE uint32_t all_channels() const {
    return uint32_t(geometry.filter.extents[0]) * config.group;
  }

  ESTOC_DEVICE static void multiply_row(const auto& values, int age, int down,
                                        const auto& multiply) {
    ESTOC_UNROLL
    for (int along = 0; along < config.taps[1] * config.group; ++along) {
      ESTOC_UNROLL
      for (int index = 0; index < config.channels * config.run; ++index) {
        const int own = index / config.run;
        const int place = index % config.run;
        multiply(age, place, own, down * config.taps[1] * config.group + along,
                 values[place * config.stride[1] + along / config.group]
                       [own / config.group * config.group + along % config.group]);
      }
    }
  }

  const Params& params_;
};

template <SlidingConfig config, class Params>
ESTOC_DEVICE void convolve_sliding(const Params& params) {
  using Block = Slider<config, Params>;
  using Result = TypeOf<config.result>;
  constexpr int count = config.channels * Block::weights;
  constexpr int step_weights = config.stride[0] * config.taps[1] * config.group;
  const Block block(params);
  const Geometry& geometry = params.geometry;
  auto& staged = isa::shared_at<float[config.lanes][count + 1]>(isa::dynamic_shared());
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  block.for_each_weight([&](Coord<6, int> at, bool exists, uint32_t lane, uint32_t number) {
    staged[lane][number] =
        convert<float>(isa::load_if(exists, &geometry.filter.as<const TypeOf<config.type>>()[at]));
  });
  __syncthreads();
  float weights[count];
  ESTOC_UNROLL
  for (int number = 0; number < count; ++number)
    weights[number] = staged[threadIdx.x % config.lanes][number];

  typename Block::Line sums[Block::depth] = {};
  block.for_each_piece([&](const typename Block::Piece& piece) {
    int64_t offset = offset_in(geometry.places, piece.corner, block.channel);
    block.slide(
        piece, [](uint32_t /*step*/) {},
        [&](int age, int place, int own, int weight, float value) {
          // A step's first product moves a sum on to its new age.
          const float sum = weight % step_weights > 0 ? sums[age][place][own]
                            : age > 0                 ? sums[age - 1][place][own]
                                                      : 0;
          sums[age][place][own] = sum + value * weights[own * Block::weights + weight];
        },
        [&](uint32_t step) {
          if (step < Block::depth - 1) return;
          Result* const first = static_cast<Result*>(geometry.places.data) + offset;
          ESTOC_UNROLL
          for (int place = 0; place < config.run; ++place) {
            const float* own = sums[Block::depth - 1][place];
            const Point at = piece.corner + Point{0, 0, int(step) - (Block::depth - 1), place};
            if ((config.ragged || place == 0) && place >= piece.places) break;
            Vector<Vector<Result, 2>, config.channels / 2> pairs;
            ESTOC_UNROLL
            for (int lane = 0; lane < config.channels; lane += 2) {
              pairs[lane / 2] = convert<Result>(apply(
                  params.epilogue,
                  fragment_of(geometry, at, block.channel + lane, 2, {own[lane], own[lane + 1]})));
            }
            auto* to = first + config.place_pitch * place;
            *reinterpret_cast<decltype(pairs)*>(to) = pairs;
          }
          offset += geometry.places.strides[4];
        });
  });
}

/// The block adds up its threads' sums, and leaves them as one part.
template <SlidingConfig config, class Params>
ESTOC_DEVICE void sum_sliding_weights(const Params& params) {
  using Block = Slider<config, Params>;
  using T = TypeOf<config.type>;
  constexpr int count = config.channels * Block::weights;
  const Block block(params);
  const TensorView<void, 6>& dy = params.geometry.places;
  float sums[count] = {};
  typename Block::Line gradients[Block::depth] = {};
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  block.for_each_piece([&](const typename Block::Piece& piece) {
    int64_t offset = offset_in(dy, piece.corner, block.channel);
    typename Block::template Words<config.channels> loaded[config.run];
    const auto load = [&](uint32_t row) {
      Block::load_line(loaded, static_cast<const T*>(dy.data) + offset, config.place_pitch, 0,
                       row < piece.rows ? piece.places : 0);
      offset += dy.strides[4];
    };
    load(0);
    block.slide(
        piece,
        [&](uint32_t step) {
          ESTOC_UNROLL
          for (int index = 0; index < config.run * config.channels; ++index) {
            const int place = index / config.channels;
            const int own = index % config.channels;
            ESTOC_UNROLL
            for (int age = Block::depth - 1; age > 0; --age)
              gradients[age][place][own] = gradients[age - 1][place][own];
          }
          ESTOC_UNROLL
          for (int place = 0; place < config.run; ++place) {
            const auto values = Block::widened(loaded[place]);
            memcpy(gradients[0][place], &values, sizeof(values));
          }
          load(step + 1);
        },
        [&](int age, int place, int own, int weight, float value) {
          // A place past the edge may have an infinity in its window.
          if (!config.ragged || place == 0 || place < piece.places)
            sums[own * Block::weights + weight] += value * gradients[age][place][own];
        },
        [](uint32_t /*step*/) {});
  });

  auto& staged = isa::shared_at<float[32 * config.warps][count + 1]>(isa::dynamic_shared());
  ESTOC_UNROLL
  for (int number = 0; number < count; ++number) staged[threadIdx.x][number] = sums[number];
  __syncthreads();
  block.for_each_weight([&](Coord<6, int> at, bool exists, uint32_t lane, uint32_t number) {
    float total = 0;
    ESTOC_UNROLL
    for (int first = 0; first < 32 * config.warps; first += config.lanes)
      total += staged[first + lane][number];
    if (exists) (&params.partials.first[at])[block.rank * params.partials.part_stride] = total;
  });
}

}  // namespace estoc::convolution
