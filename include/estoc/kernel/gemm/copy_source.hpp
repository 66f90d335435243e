// The Source in which every thread copies its share of a step with `cp.async`.
#pragma once

#include "estoc/kernel/gemm/gathered_input.hpp"

namespace estoc {

/// One operand's tiles. `Axis` is 2 for A and 3 for B: the axis of D that its rows follow.
template <GemmConfig config, int Axis>
class CopiedInput {
  using T = TypeOf<config.a.type>;
  static constexpr GemmResources needs{config};
  static constexpr SharedTile tile = Axis == 2 ? needs.a : needs.b;
  static constexpr int unit = 16 / sizeof(T);
  static constexpr ThreadMap map = striped_map(tile.shape(), needs.threads, unit, tile.order);

 public:
  static constexpr int tile_bytes = tile.bytes();

  ESTOC_DEVICE CopiedInput(const TensorView<const void, 4>& operand, const Work& work)
      : from_(matrix(operand.as<const T>(), work),
              {work.origin[Axis], work.first_k + work.first_step * config.tile.k}) {
    from_.assume_aligned();
  }

  template <int Part, int Parts>
  ESTOC_DEVICE void load(uint32_t address) const {
    copy_async<Part, Parts>(from_, RegularTileIterator<T, map, tile>(address));
  }

  ESTOC_DEVICE void advance() { ++from_; }
  ESTOC_DEVICE void close() { from_.close(); }

 private:
  /// The casts tell the compiler what the host has checked.
  ESTOC_DEVICE static TensorView<const T, 2> matrix(TensorView<const T, 4> all, const Work& work) {
    constexpr bool k_major = tile.order == Order::row_major;
    constexpr bool ragged = config.groups == Groups::rows && (Axis == 3) == config.swap;
    return {&all(work.origin[0], work.origin[1], 0, 0),
            {ragged ? work.group_end : int(all.extents[2]),
             config.groups == Groups::k ? work.group_end : int(all.extents[3])},
            {k_major ? all.strides[2] : 1, k_major ? 1 : all.strides[3]}};
  }

  PredicatedTileIterator<const T, map, 1, unit> from_;
};

/// It starts at the work's first step. A stage holds A's tile, then each B's.
template <GemmConfig config>
class CopySource {
  static constexpr GemmConfig shown = result_config(config);
  using A = Either<config.gathers, GatheredInput<shown, 2, GemmResources(config).threads>,
                   CopiedInput<shown, 2>>;

 public:
  ESTOC_DEVICE CopySource(const CopySourceParams& params, const Work& work)
      : a_(a_params(params), work), b_(params.b, work), second_(params.second, work) {}

  /// Starts one of the `Parts` of this step's copies.
  template <int Part, int Parts>
  ESTOC_DEVICE void load(uint32_t stage) const {
    a_.template load<Part, Parts>(stage);
    b_.template load<Part, Parts>(stage + a_.tile_bytes);
    if constexpr (config.paired)
      second_.template load<Part, Parts>(stage + a_.tile_bytes + b_.tile_bytes);
  }

  ESTOC_DEVICE void advance() {
    a_.advance();
    b_.advance();
    second_.advance();
  }

  /// From now on it loads zeros, and reads nothing.
  ESTOC_DEVICE void close() {
    a_.close();
    b_.close();
    second_.close();
  }

 private:
  ESTOC_DEVICE static const auto& a_params(const CopySourceParams& params) {
    if constexpr (config.gathers) {
      return params.gather;
    } else {
      return params.a;
    }
  }

  A a_;
  CopiedInput<shown, 3> b_;
  CopiedInput<shown, 3> second_;
};

}  // namespace estoc
