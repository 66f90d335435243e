// The Source that reads A in place although its rows do not start at multiples of 16 bytes.
#pragma once

#include "estoc/kernel/gemm/tma_source.hpp"

namespace estoc {

/// Every eighth row (or fourth, or second) starts equally far past a multiple of 16 bytes: by its
/// class's lead. The classes are the inner batch axis, so all rows of a tile have one lead.
/// Starting the tile's K at minus that lead aligns A for TMA, and B can start at any K, because K
/// is not its contiguous axis. What lies before a row may be anything, so step 0 comes from a small
/// copy with zeros there; TMA gives B's zeros.
template <GemmConfig config>
class SkewedSource : public DenseSource<config> {
 public:
  ESTOC_DEVICE SkewedSource(const SkewedSourceParams& params, const Work& work)
      : DenseSource<config>(params, work, -params.leads[work.origin[1]]),
        in_place_(this->a_.through(params.class_maps[work.origin[1]], -config.tile.k)) {}

  ESTOC_DEVICE void load(int step, Stage stage) const {
    if (step == 0) {
      DenseSource<config>::load(step, stage);
    } else {
      DenseSource<config>::load(in_place_, step, stage);
    }
  }

  ESTOC_DEVICE void prefetch(int first_step, int end_step) const {
    in_place_.prefetch(greater(first_step, 1), end_step);
    this->b_.prefetch(first_step, end_step);
  }

 private:
  TmaInput<config, 2> in_place_;
};

}  // namespace estoc
