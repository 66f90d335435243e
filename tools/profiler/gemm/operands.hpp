// The operands of one of a problem's `products`, on the host and on a device.
#pragma once

#include "profiler/gemm/problem.hpp"

namespace estoc::profiler {

/// The inputs are filled, and `d` is NaN.
struct HostOperands {
  HostOperands(const GemmProblem& gemm, const Distribution& distribution, std::uint64_t seed);

  HostFactor a;
  HostFactor b;
  HostFactor second_b;
  Matrices c;
  Matrices bias;
  Matrices d;
  std::vector<int64_t> ends;

 private:
  HostOperands(const GemmProblem& gemm, const OperandViews& shapes);
};

class DeviceOperands {
 public:
  DeviceOperands(runtime::Device& device, const GemmProblem& gemm, const HostOperands& host);

  OperandViews views;

 private:
  std::vector<std::shared_ptr<void>> memory_;
};

/// A plain product or batch, as parts of the operands.
struct GroupViews {
  ArrayView a;
  ArrayView b;
  ArrayView d;
};

/// One for each group that has a result, or for all of a plain problem.
std::vector<GroupViews> group_views(const GemmProblem& gemm, const OperandViews& views);

}  // namespace estoc::profiler
