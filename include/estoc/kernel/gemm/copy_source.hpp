// The Source in which every thread copies its share of a step with `cp.async`.
#pragma once

#include "estoc/kernel/gemm/gathered_input.hpp"

namespace estoc {

/// One operand's tiles. `Axis` is 2 for A and 3 for B: the axis of D that its rows follow.
template <GemmConfig config, int Axis>
class CopiedInput {
  using T = Carrier<config>;
  static constexpr GemmResources needs{config};
  static constexpr SharedTile tile = Axis == 2 ? needs.a : needs.b;
  static constexpr int unit = (Axis == 2 ? config.a : config.b).singly ? 1 : 16 / sizeof(T);
  static constexpr ThreadMap map = striped_map(tile.shape(), needs.threads, unit, tile.order);

 public:
  static constexpr int tile_bytes = tile.bytes();

  ESTOC_DEVICE CopiedInput(const TensorView<const void, 4>& operand, const Work& work)
      : from_(matrix(operand.as<const T>(), work), {work.origin[Axis], first_k(work)}) {
    from_.assume_aligned();
  }

  /// How many tiles, from the work's first, lie wholly inside the operand.
  ESTOC_DEVICE static int steps_inside(const TensorView<const void, 4>& operand, const Work& work) {
    const auto extents = matrix(operand.as<const T>(), work).extents;
    const bool has_rows = int(extents[0]) - work.origin[Axis] >= map.shape[0];
    return has_rows ? (int(extents[1]) - first_k(work)) / config.tile.k : 0;
  }

  template <int Part, int Parts, bool Inside = false>
  ESTOC_DEVICE void load(uint32_t address) const {
    const RegularTileIterator<T, map, tile> to(address);
    if constexpr (Inside) {
      copy_inside_async<Part, Parts>(from_, to);
    } else {
      copy_async<Part, Parts>(from_, to);
    }
  }

  ESTOC_DEVICE void advance() { ++from_; }
  ESTOC_DEVICE void close() { from_.close(); }

 private:
  ESTOC_DEVICE static int first_k(const Work& work) {
    return k_origin<config>(work) + work.first_step * config.tile.k;
  }

  /// The casts tell the compiler what the host has checked.
  ESTOC_DEVICE static TensorView<const T, 2> matrix(TensorView<const T, 4> all, const Work& work) {
    constexpr bool k_major = tile.order == Order::row_major;
    constexpr bool ragged = config.groups == Groups::rows && (Axis == 3) == config.swap;
    return {&all(work.origin[0], work.origin[1], 0, 0),
            {ragged ? work.group_end : int(all.extents[2]),
             slides_along_k(config) ? work.group_end : int(all.extents[3])},
            {k_major ? all.strides[2] : 1, k_major ? 1 : all.strides[3]}};
  }

  PredicatedTileIterator<const T, map, 1, unit> from_;
};

// A convolution's kernel includes `windows.hpp` too.
template <GemmConfig config>
class CopiedWindows;

/// It starts at the work's first step. A stage holds each A's tile, then each B's.
template <GemmConfig config>
class CopySource {
  static constexpr GemmResources needs{config};
  static constexpr GemmConfig shown = result_config(config);
  static constexpr bool copies_second = config.paired && !config.swap;

  static constexpr int gathered_axis = gathered_axis_of(config);
  template <int Axis>
  using Input =
      Either<Axis == gathered_axis, GatheredInput<shown, Axis, needs.threads>,
             Either<Axis == window_axis(config), CopiedWindows<config>, CopiedInput<shown, Axis>>>;

 public:
  /// Only the products of 16 bits are so fast that the checks of the copies hold them up.
  static constexpr bool has_inner_steps = bits_of(config.a.type) == 16 && !is_narrow(config) &&
                                          !config.gathers && config.windows.axes == 0;

  ESTOC_DEVICE CopySource(const auto& params, const Work& work)
      : a_(params_of<2>(params), work),
        b_(params_of<3>(params), work),
        second_(params.second, work),
        packed_{{params.narrow.packed[0], work}, {params.narrow.packed[1], work}},
        scales_(params.narrow, params.gather, work),
        step_(work.first_step) {}

  /// How many steps, from the work's first, are inner ones: they meet no edge of any operand.
  ESTOC_DEVICE static int inner_steps(const auto& params, const Work& work) {
    return lesser(Input<2>::steps_inside(params.a, work), Input<3>::steps_inside(params.b, work));
  }

  /// As `load`, for an inner step.
  template <int Part, int Parts>
  ESTOC_DEVICE void load_inner(uint32_t stage) const {
    a_.template load<Part, Parts, true>(stage);
    b_.template load<Part, Parts, true>(stage + needs.a_bytes);
    if constexpr (copies_second)
      second_.template load<Part, Parts, true>(stage + needs.a_bytes + b_.tile_bytes);
  }

  /// Starts one of the `Parts` of this step's copies.
  template <int Part, int Parts>
  ESTOC_DEVICE void load(uint32_t stage) const {
    if constexpr (!has_packed_a(config)) a_.template load<Part, Parts>(stage);
    b_.template load<Part, Parts>(stage + needs.a_bytes);
    if constexpr (copies_second)
      second_.template load<Part, Parts>(stage + needs.a_bytes + b_.tile_bytes);
    if (Part != 0 || step_ < 0) return;
    const uint32_t side = side_of<config>(stage);
    if constexpr (has_packed_a(config)) {
      ESTOC_UNROLL
      for (int index = 0; index < config.tile.m / shown.tile.m; ++index) {
        packed_[index].copy(step_, stage + index * Packed::tile_bytes,
                            side + index * Packed::side_bytes);
      }
    }
    if constexpr (has_block_scales(config)) scales_.load(step_, side);
  }

  ESTOC_DEVICE void advance() {
    each_tile([](auto& input) { input.advance(); });
    step_ += int{step_ >= 0};
  }

  /// From now on it reads nothing.
  ESTOC_DEVICE void close() {
    each_tile([](auto& input) { input.close(); });
    step_ = -1;
  }

 private:
  using Packed = Either<has_packed_a(config), PackedInput<shown>, NoInput>;

  template <int Axis>
  ESTOC_DEVICE static const auto& params_of(const auto& params) {
    if constexpr (Axis == gathered_axis) {
      return params.gather;
    } else if constexpr (Axis == window_axis(config)) {
      return params.windows;
    } else {
      return Axis == 2 ? params.a : params.b;
    }
  }

  ESTOC_DEVICE void each_tile(const auto& action) {
    if constexpr (!has_packed_a(config)) action(a_);
    action(b_);
    if constexpr (copies_second) action(second_);
  }

  Either<has_packed_a(config), NoInput, Input<2>> a_;
  Input<3> b_;
  Either<copies_second, CopiedInput<shown, 3>, NoInput> second_;
  Packed packed_[2];
  Either<has_block_scales(config), ScaleInputs<config, needs.threads>, NoInput> scales_;
  int step_;
};

}  // namespace estoc
