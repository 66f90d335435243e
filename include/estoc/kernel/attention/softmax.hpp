// The softmax of rows whose scores come a step at a time, and the masks of the steps at the edges.
#pragma once

#include "estoc/isa/arithmetic.hpp"
#include "estoc/kernel/attention/params.hpp"
#include "estoc/tile/fragment_math.hpp"

namespace estoc::attend {

ESTOC_DEVICE float minus_infinity() { return bits_as<float>(0xff800000U); }

/// Makes scores of the products with the keys from `key` on. Those that a row does not see become
/// minus infinity, whatever they were.
template <bool Causal, ThreadMap map>
ESTOC_DEVICE void mask(Fragment<float, map>& scores, const Params& params, int key, int end_key) {
  constexpr Places<map.values> offsets;
  const Place own = scores.origin(threadIdx.x);
  const bool ragged = key < 0 || params.scale.sign != 1;
  const bool diagonal = Causal && key + map.shape[1] + params.list.tile_queries - 1 > end_key;
  if (!ragged && !diagonal) return;
  if (ragged) {
    const int first = -key - own[1];
    ESTOC_UNROLL
    for (int index = 0; index < scores.size; ++index) {
      scores[index] =
          offsets[index][1] >= first ? scores[index] * params.scale.sign : minus_infinity();
    }
  }
  if (diagonal) {
    ESTOC_UNROLL
    for (int index = 0; index < scores.size; ++index) {
      const int seen = end_key - params.list.lag(own[0] + offsets[index][0]) - key - own[1];
      scores[index] = offsets[index][1] < seen ? scores[index] : minus_infinity();
    }
  }
}

/// Weights are taken against a score, `top`, that follows a row's greatest only when that has
/// outgrown it 256 times. So most steps exchange nothing between lanes, and rescale nothing.
template <ThreadMap map>
class RunningSoftmax {
 public:
  using Scores = Fragment<float, map>;
  using Rows = Fragment<float, map.reduced(1)>;
  using Totals = Fragment<RowTotal, map.reduced(1)>;

  ESTOC_DEVICE RunningSoftmax() {
    ESTOC_UNROLL
    for (int row = 0; row < Rows::size; ++row) top_[row] = ceiling_[row] = minus_infinity();
  }

  /// Turns scores into weights. If it gives true, which it does for a whole warp, then sums of
  /// earlier weights must be multiplied by `factors`.
  ESTOC_DEVICE bool weigh(Scores& scores, float rate, Rows& factors) {
    const Rows greatest = reduce_in_threads<1>(scores, Greater{});
    bool outgrown = false;
    ESTOC_UNROLL
    for (int row = 0; row < Rows::size; ++row) outgrown |= greatest[row] > ceiling_[row];
    outgrown = isa::any_lane(outgrown);
    if (outgrown) follow(scores, reduce_lanes<1, map>(greatest, Greater{}), rate, factors);
    scores = transform(scores, offset_, [rate](float score, float offset) {
      return isa::rough_exp2(fmaf(score, rate, offset));
    });
    sum_ += reduce_in_threads<1>(scores, Add{});
    return outgrown;
  }

  ESTOC_DEVICE Totals totals() const {
    return transform(top_, reduce_lanes<1, map>(sum_, Add{}),
                     [](float top, float sum) { return RowTotal{top, sum}; });
  }

 private:
  /// It passes over NaN, which still reaches the sum through its own weight.
  struct Greater {
    ESTOC_DEVICE float operator()(float a, float b) const { return fmaxf(a, b); }
  };

  /// The rounding of a huge offset would show in the weights. Such a row subtracts its top from its
  /// scores instead, and so comes here at every step.
  ESTOC_DEVICE void follow(Scores& scores, const Rows& greatest, float rate, Rows& factors) {
    constexpr float slack = 8;
    constexpr float huge = 1024;
    Rows subtracted{};
    bool subtracts = false;
    ESTOC_UNROLL
    for (int row = 0; row < Rows::size; ++row) {
      const bool moves = greatest[row] > fmaxf(ceiling_[row], top_[row]);
      factors[row] = moves ? isa::rough_exp2((top_[row] - greatest[row]) * rate) : 1;
      top_[row] = moves ? greatest[row] : top_[row];
      const bool modest = fabsf(top_[row] * rate) < huge;
      offset_[row] = modest ? -top_[row] * rate : 0;
      ceiling_[row] = modest ? top_[row] + slack * isa::rough_reciprocal(rate) : minus_infinity();
      subtracted[row] = modest || top_[row] == minus_infinity() ? 0 : top_[row];
      subtracts |= subtracted[row] != 0;
    }
    sum_ *= factors;
    if (isa::any_lane(subtracts)) scores -= subtracted;
  }

  Rows top_{};
  Rows ceiling_{};
  Rows offset_{};
  Rows sum_{};  ///< This thread's share.
};

/// Its top is finite, so that differences of tops are never NaN.
ESTOC_DEVICE RowTotal no_keys() { return {-0x1.fffffep127F, 0}; }

struct Shares {
  float earlier;
  float later;
};

/// Adds the total of more keys, and gives what the weights of each were multiplied by.
ESTOC_DEVICE Shares absorb(RowTotal& total, RowTotal more, float rate) {
  const float top = fmaxf(total.top, more.top);
  const Shares shares{isa::rough_exp2((total.top - top) * rate),
                      isa::rough_exp2((more.top - top) * rate)};
  total = {top, total.sum * shares.earlier + more.sum * shares.later};
  return shares;
}

/// The natural logarithm of the sum of a row's weights.
ESTOC_DEVICE float log_sum_exp(RowTotal total, float rate) {
  return fmaf(total.top, rate, isa::rough_log2(total.sum)) * 0.693147181F;
}

/// What a row's sums are multiplied by in the end. A row with no keys stays zero.
ESTOC_DEVICE float normaliser(float sum) { return sum == 0 ? 0 : isa::rough_reciprocal(sum); }

}  // namespace estoc::attend
