// The kernel that finds each block's scale, and divides the block by it.
#pragma once

#include "estoc/core/numbers.hpp"
#include "estoc/isa/control.hpp"
#include "estoc/kernel/weights/params.hpp"

namespace estoc {

/// Gives the bits of IEEE division in a few multiplications, wherever an 8-bit type could tell.
class ScaleDivider {
 public:
  ESTOC_DEVICE explicit ScaleDivider(float scale)
      : boost_(scale < 0x1p-60F ? 0x1p64F : 1), scale_(scale * boost_), inverse_(1 / scale_) {}

  ESTOC_DEVICE float operator()(float value) const {
    const float dividend = __fmul_rn(value, boost_);
    const float guess = __fmul_rn(dividend, inverse_);
    return __fmaf_rn(-__fmaf_rn(guess, scale_, -dividend), inverse_, guess);
  }

 private:
  float boost_;  ///< It keeps the remainder clear of the subnormal numbers.
  float scale_;
  float inverse_;
};

/// One thread of a team. With more than one lane, rows are contiguous and made of aligned vectors.
/// With `OnePatch`, the team holds its whole block.
template <class From, class To, int Lanes, bool OnePatch>
class Quantizer {
 public:
  ESTOC_DEVICE explicit Quantizer(const QuantizeParams& params) : params_(params) {
    part_ = (uint64_t{blockIdx.x} * blockDim.x + threadIdx.x) >> params.team_bits;
    active_ = part_ < params.scales * (OnePatch ? 1 : params.parts);
    scale_index_ = OnePatch ? part_ : take_digit(part_, params.scales);
    if (OnePatch) part_ = 0;
    matrix_ = scale_index_;
    block_[1] = take_digit(matrix_, params.scale.extents[1]);
    block_[0] = take_digit(matrix_, params.scale.extents[0]);
  }

  ESTOC_DEVICE void run() {
    const QuantizePass pass = OnePatch ? QuantizePass::both : params_.pass;
    uint32_t most = 0;
    if (pass == QuantizePass::divide) {
      for (uint32_t part = member(); active_ && part < params_.parts; part += team_threads()) {
        most = greater(most, partial(part));
      }
    } else {
      for_each_patch([&](uint64_t patch) {
        load(patch);
        most = greater(most, held_magnitude());
      });
    }
    most = team_maximum(most);
    const bool leads = active_ && member() == 0;
    if (pass == QuantizePass::measure) {
      if (leads) partial(part_) = most;
      return;
    }
    const float scale = scale_for(most);
    if (leads && part_ == 0) *params_.scale.template at<float>(matrix_, block_) = scale;
    const ScaleDivider divide(scale);
    for_each_patch([&](uint64_t patch) {
      if (!OnePatch) load(patch);
      store(divide);
    });
  }

 private:
  static constexpr int held = QuantizeParams::held(Lanes);
  using Words = Vector<uint32_t, greater<int>(sizeof(From) * Lanes / 4, 1)>;

  ESTOC_DEVICE int team_threads() const { return 1 << params_.team_bits; }
  ESTOC_DEVICE int member() const { return int(threadIdx.x) & (team_threads() - 1); }

  ESTOC_DEVICE uint32_t& partial(uint64_t part) const {
    return params_.partials[part * params_.scales + scale_index_];
  }

  template <class Action>
  ESTOC_DEVICE void for_each_patch(const Action& action) const {
    if (!active_) return;
    ESTOC_NO_UNROLL
    for (uint64_t patch = part_; OnePatch || patch < params_.patches; patch += params_.parts) {
      action(patch);
      if (OnePatch) break;
    }
  }

  ESTOC_DEVICE bool holds(const QuantizeParams::Step& step) const {
    return step.place[0] < room_[0] && step.place[1] < room_[1];
  }

  ESTOC_DEVICE void load(uint64_t patch) {
    Coord<2> start{};
    if (patch > 0) {
      start[1] = take_digit(patch, params_.patch_counts[1]) * params_.patch[1];
      start[0] = take_digit(patch, params_.patch_counts[0]) * params_.patch[0];
    }
    const Coord<2, int> own = params_.slot_place(member(), Lanes);
    Coord<2> first;
    ESTOC_UNROLL
    for (int axis = 0; axis < 2; ++axis) {
      const int64_t corner = block_[axis] * params_.block[axis];
      const int64_t room =
          lesser(params_.block[axis], params_.x.extents[axis] - corner) - start[axis];
      room_[axis] =
          int(OnePatch ? room : greater<int64_t>(lesser(room, params_.patch[axis]), 0)) - own[axis];
      first[axis] = corner + start[axis] + own[axis];
    }
    const From* x = params_.x.template at<From>(matrix_ + patch, first);
    q_ = params_.q.template at<To>(matrix_ + patch, first);
    ESTOC_UNROLL
    for (int index = 0; index < held; ++index) {
      const QuantizeParams::Step& step = params_.steps[index];
      held_[index] = {};
      if (!holds(step)) continue;
      if constexpr (sizeof(From) * Lanes < 4) {
        held_[index][0] = bits_as<uint16_t>(x[step.x_offset]);
      } else {
        held_[index] = *reinterpret_cast<const Words*>(x + step.x_offset);
      }
    }
  }

  ESTOC_DEVICE void store(const ScaleDivider& divide) const {
    ESTOC_UNROLL
    for (int index = 0; index < held; ++index) {
      const QuantizeParams::Step& step = params_.steps[index];
      const auto values = bits_as<Vector<From, sizeof(Words) / sizeof(From)>>(held_[index]);
      Vector<uint32_t, ceil_div(Lanes, 4)> codes{};
      ESTOC_UNROLL
      for (int lane = 0; lane < Lanes; lane += 2) {
        const Vector<float, 2> pair{divide(values[lane]), divide(values[lane + (Lanes > 1)])};
        codes[lane / 4] |= uint32_t{bits_as<uint16_t>(convert<To>(pair))} << lane % 4 * 8;
      }
      if (!holds(step)) continue;
      if constexpr (Lanes == 1) {
        q_[step.q_offset] = bits_as<To>(uint8_t(codes[0]));
      } else {
        *reinterpret_cast<decltype(codes)*>(q_ + step.q_offset) = codes;
      }
    }
  }

  /// Magnitudes are compared as integers, among which NaN is the greatest. A 16-bit one is in the
  /// high half, above bits that mean nothing.
  ESTOC_DEVICE uint32_t held_magnitude() const {
    uint32_t most = 0;
    ESTOC_UNROLL
    for (const Words& words : held_) {
      ESTOC_UNROLL
      for (const uint32_t word : words.lanes) {
        most = greater(most, word << 1);
        if (sizeof(From) == 2) most = greater(most, word << 17);
      }
    }
    return most >> 1;
  }

  ESTOC_DEVICE uint32_t team_maximum(uint32_t most) const {
    const auto among_lanes = [&](int count) {
      ESTOC_UNROLL
      for (int bit = 1; bit < 32; bit *= 2) {
        if (bit < count) most = greater(most, isa::exchange(most, bit));
      }
    };
    among_lanes(team_threads());
    if (team_threads() <= 32) return most;
    __shared__ uint32_t by_warp[32];
    if (isa::lane() == 0) by_warp[threadIdx.x / 32] = most;
    __syncthreads();
    const int warps = team_threads() / 32;
    most = by_warp[threadIdx.x / 32 ^ (isa::lane() & (warps - 1))];
    among_lanes(warps);
    return most;
  }

  ESTOC_DEVICE static float scale_for(uint32_t magnitude) {
    constexpr auto largest = float(limits_of(data_type_of<To>).largest);
    constexpr auto largest_input = float(limits_of(data_type_of<From>).largest);
    constexpr int lanes = 4 / sizeof(From);
    const float most = bits_as<Vector<From, lanes>>(magnitude)[lanes - 1];
    if (!(most <= largest_input)) return bits_as<float>(0x7fc00000);
    return most == 0 ? 1 : greater(most / largest, 0x1p-126F);
  }

  const QuantizeParams& params_;
  bool active_;
  uint64_t part_;
  uint64_t scale_index_;
  uint64_t matrix_;
  Coord<2> block_;
  Coord<2, int> room_{};
  To* q_ = nullptr;
  Words held_[held] = {};
};

template <class From, class To, int Lanes, bool OnePatch>
ESTOC_DEVICE void quantize_blocks(const QuantizeParams& params) {
  Quantizer<From, To, Lanes, OnePatch> quantizer(params);
  isa::wait_for_previous_kernel();
  isa::allow_next_kernel();
  quantizer.run();
}

}  // namespace estoc
