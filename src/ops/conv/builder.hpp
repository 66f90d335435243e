// Collects a convolution's launches with their predicted time, and moves arrays into the layouts
// that its kernels need.
#pragma once

#include <functional>

#include "ops/conv/problem.hpp"
#include "ops/gemm/builder.hpp"

namespace estoc::ops {

/// A dense layout of six axes.
struct Arrangement {
  std::array<int, 6> order = {0, 3, 4, 5, 1, 2};  ///< The outermost first. This has channels last.
  int64_t channels = 1;  ///< Axis 2 is filled up with zeros to a multiple of this.
  std::array<int64_t, 6> multiples = {1, 1, 1, 1, 1, 1};  ///< Of each axis's stride.
};

inline constexpr std::array filter_order{0, 1, 3, 4, 5, 2};

using ConvMethod = std::function<void(const Convolution&)>;

class ConvBuilder : public PlanBuilder {
 public:
  ConvBuilder(runtime::Device& device, const GemmTuning& given, const Convolution& convolution);

  [[nodiscard]] const runtime::DeviceInfo& device() const { return plan.device->info(); }

  /// Those that `tuning` allows.
  [[nodiscard]] int sm_count() const {
    return tuning.max_sms > 0 ? std::min(tuning.max_sms, device().sm_count) : device().sm_count;
  }

  /// The time to pass so many bytes through the GPU's memory.
  [[nodiscard]] double moving(double bytes) const;

  /// An array of that type and shape in the workspace.
  Operand reserve_like(ArrayView view, const Arrangement& arrangement);

  void note_copy(const char* name);

  /// Makes a copy. Its extents are `from`'s, unless it is `widened` to its zeros.
  Operand copy(const char* name, const Operand& from, const Arrangement& arrangement,
               bool widened = false);

  /// Calls `method` for a dense result with channels last, which have room for a multiple of
  /// `channels`, and with no epilogue of the caller's. Then passes that on to the real results.
  void through_workspace(const Convolution& convolution, int64_t channels,
                         const ConvMethod& method);

  /// Applies the epilogue to `convolution.arrays.c`, by a GEMM whose K is zero.
  void finish(Convolution convolution);

  /// Notes the candidates for the launch that does the most, of which the fastest has been taken.
  void offer(std::vector<Candidate> some);

  GemmTuning tuning;  ///< Its architecture is the one to plan for.
  double microseconds = 0;
  std::vector<std::string> copies;
  std::vector<Candidate> candidates;

 private:
  void rearrange(const Operand& from, const Operand& to);
};

/// The number of the first of the scalars that a run has for `through_workspace`'s method.
int untraced_scalars(const Epilogue::State& epilogue, std::size_t arguments);

}  // namespace estoc::ops
