// The Source in which every thread copies its share of a step with `cp.async`.
#pragma once

#include "estoc/kernel/gemm/schedule.hpp"
#include "estoc/tile/copy.hpp"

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
              {work.origin[Axis], work.first_step * config.tile.k}) {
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
    return {&all(work.origin[0], work.origin[1], 0, 0),
            {int(all.extents[2]), int(all.extents[3])},
            {k_major ? all.strides[2] : 1, k_major ? 1 : all.strides[3]}};
  }

  PredicatedTileIterator<const T, map, 1, unit> from_;
};

/// It starts at the work's first step. A stage holds A's tile, then B's.
template <GemmConfig config>
class CopySource {
 public:
  ESTOC_DEVICE CopySource(const CopySourceParams& params, const Work& work)
      : a_(params.a, work), b_(params.b, work) {}

  /// Starts one of the `Parts` of this step's copies.
  template <int Part, int Parts>
  ESTOC_DEVICE void load(uint32_t stage) const {
    a_.template load<Part, Parts>(stage);
    b_.template load<Part, Parts>(stage + a_.tile_bytes);
  }

  ESTOC_DEVICE void advance() {
    a_.advance();
    b_.advance();
  }

  /// From now on it loads zeros, and reads nothing.
  ESTOC_DEVICE void close() {
    a_.close();
    b_.close();
  }

 private:
  CopiedInput<config, 2> a_;
  CopiedInput<config, 3> b_;
};

}  // namespace estoc
