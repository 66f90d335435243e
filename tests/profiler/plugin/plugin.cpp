// A user's plug-in: a config, and custom operations that are right, wrong, idle and broken.
#include <cmath>

#include "estoc/gemm_manifest.hpp"

namespace {

using namespace estoc;

constexpr const char* config_name = "plugin_config";

/// Runs the config with `factor` times alpha. With zero it writes nothing, and with NaN it throws.
class Scaled final : public CustomGemm {
 public:
  Scaled(std::string name, double factor) : CustomGemm(std::move(name)), factor_(factor) {}

  [[nodiscard]] std::string check(const GemmOperands& operands) const override {
    return operands.a.type == DataType::bf16 ? "" : "It takes only bf16.";
  }

  [[nodiscard]] double microseconds(const GemmOperands& /*operands*/) const override {
    return INFINITY;
  }

  void launch(const GemmOperands& operands, float alpha, float beta, void* /*workspace*/,
              Stream stream) const override {
    if (std::isnan(factor_)) throw Error("the launch <broke>");
    if (factor_ == 0) return;
    gemm_manifest()
        .at(config_name)
        .run(operands.a, operands.b, operands.out,
             {.alpha = factor_ * alpha, .beta = beta, .c = operands.c, .stream = stream});
  }

 private:
  double factor_;
};

}  // namespace

void estoc_add_operations() {
  GemmManifest& manifest = gemm_manifest();
  manifest.append({.loop = Loop::all_threads, .tile = {32, 64, 32}, .warps = {2, 2}}, config_name);
  manifest.append(std::make_unique<Scaled>("plugin_right", 1));
  manifest.append(std::make_unique<Scaled>("plugin_one_percent_off", 1.01));
  manifest.append(std::make_unique<Scaled>("plugin_idle", 0));
  manifest.append(std::make_unique<Scaled>("plugin_broken", NAN));
}
