// The Source for a triangular operand, whose other triangle may hold anything.
#pragma once

#include "estoc/kernel/gemm/tma_source.hpp"

namespace estoc {

/// Steps that lie wholly in the stored triangle are read where they are. The few around the
/// diagonal come from a copy that has the zeros.
template <GemmConfig config>
class TriangleSource : public SourceDefaults {
  static constexpr int axis = trims_a(config) ? 2 : 3;
  static constexpr bool lower = config.trim == Trim::a_lower || config.trim == Trim::b_lower;

 public:
  ESTOC_DEVICE TriangleSource(const TriangleSourceParams& params, const Work& work)
      : copied_(params, work),
        stored_(params.stored, work),
        edge_(work.origin[axis] + (lower       ? 0
                                   : axis == 2 ? config.tile.m
                                               : config.tile.n)) {}

  ESTOC_DEVICE static void warm(const TriangleSourceParams& params) {
    DenseSource<config>::warm(params);
  }

  ESTOC_DEVICE uint32_t bytes() const { return copied_.bytes(); }

  ESTOC_DEVICE void load(int step, Stage stage) const {
    if (lower ? (step + 1) * config.tile.k <= edge_ : step * config.tile.k >= edge_) {
      stored_.load(step, stage);
    } else {
      copied_.load(step, stage);
    }
  }

  ESTOC_DEVICE void prefetch(int first_step, int end_step) const {
    stored_.prefetch(first_step, end_step);
  }

 private:
  DenseSource<config> copied_;
  DenseSource<config> stored_;
  int edge_;  ///< The K at which this block's lines meet the diagonal, from the stored side.
};

}  // namespace estoc
