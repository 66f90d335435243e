// A user's operation for tests: a plain loop on the host, which runs where the simulator would.
#pragma once

#include <cmath>
#include <functional>

#include "estoc/core/numbers.hpp"
#include "estoc/gemm_manifest.hpp"

namespace estoc::testing {

/// For float16 factors, and a float32 `c` and `out`. It sums in its workspace.
class HostGemm final : public CustomGemm {
 public:
  /// `then` gets the result when it is done, and may spoil it.
  HostGemm(std::string name, double estimate, std::function<void(const ArrayView&)> then = {})
      : CustomGemm(std::move(name)), estimate_(estimate), then_(std::move(then)) {}

  [[nodiscard]] std::string check(const GemmOperands& operands) const override {
    const auto& [a, b, out, c, architecture] = operands;
    if (a.place != ArrayView::on_host) return "It runs on the host.";
    const bool fits = a.type == DataType::f16 && out.type == DataType::f32;
    return fits && (!c || c->type == DataType::f32) ? "" : "It takes float16, and gives float32.";
  }

  [[nodiscard]] double microseconds(const GemmOperands& /*operands*/) const override {
    return estimate_;
  }

  [[nodiscard]] std::size_t workspace_bytes(const GemmOperands& /*operands*/) const override {
    return sizeof(float);
  }

  void launch(const GemmOperands& operands, float alpha, float beta, void* workspace,
              Stream /*stream*/) const override {
    const auto& [a, b, out, c, architecture] = operands;
    const int64_t inner = out.extents[1];
    const int64_t m = out.extents[2];
    const int64_t n = out.extents[3];
    float& sum = *static_cast<float*>(workspace);
    for (int64_t index = 0; index < out.extents[0] * inner * m * n; ++index) {
      const int64_t batch = index / (m * n);
      const auto at = [&]<class T>(T, const ArrayView& view, int64_t row, int64_t column) -> T& {
        return static_cast<T*>(
            view.data)[batch / inner * view.strides[0] + batch % inner * view.strides[1] +
                       row * view.strides[2] + column * view.strides[3]];
      };
      const int64_t row = index / n % m;
      const int64_t column = index % n;
      sum = 0;
      for (int64_t step = 0; step < a.extents[3]; ++step) {
        sum += float(at(f16(), a, row, step)) * float(at(f16(), b, step, column));
      }
      at(0.0F, out, row, column) = alpha * sum + (c ? beta * at(0.0F, *c, row, column) : 0);
    }
    if (then_) then_(out);
  }

 private:
  double estimate_;
  std::function<void(const ArrayView&)> then_;
};

}  // namespace estoc::testing
