// Lists the convolution's operations.
#include "ops/conv/operations.hpp"

#include "estoc/core/architecture.hpp"
#include "runtime/simulated_device.hpp"
#include "runtime/views.hpp"

namespace estoc {
namespace {

using runtime::text;

class ConvOperation final : public Operation {
 public:
  ConvOperation(const std::string& name, OperationDescription details)
      : Operation("conv", name), details_(std::move(details)) {}

 private:
  [[nodiscard]] OperationDescription details(int /*architecture*/) const override {
    return details_;
  }

  OperationDescription details_;
};

struct ConvManifest final : Manifest {
  ConvManifest() {
    using enum DataType;
    const std::vector<int> all = runtime::simulated_architectures();
    const auto list = [this](const std::string& name, OperationDescription details) {
      add(std::make_unique<ConvOperation>(name, std::move(details)));
    };
    for (const char* name : {ops::implicit_operation, ops::plain_operation}) {
      list(name, {.types = {f16, bf16, f32, e4m3, e5m2, i8, u8},
                  .out_types = {f16, bf16, f32, e4m3, e5m2, i32},
                  .architectures = all});
    }
    const std::vector floats{f16, bf16, f32};
    for (const char* name : {ops::halo_operation, ops::banded_operation})
      list(name, {.types = {f16, bf16}, .out_types = floats, .architectures = {hopper}});
    list(ops::sliding_operation, {.types = floats, .out_types = floats, .architectures = all});
    for (const auto& [runs, bands, slabs, by_wgmma, name] : ops::patch_shapes()) {
      list(name, {.types = {f16, bf16},
                  .out_types = floats,
                  .architectures = by_wgmma ? std::vector{hopper} : all,
                  .tile = {slabs * (by_wgmma ? 64 : 16), 8 * runs * bands, 16},
                  .loop = "patches"});
    }
  }
};

std::vector<ops::PatchShape> list_patch_shapes() {
  // Where a job has few columns, a warp takes several, so that it stores whole sectors.
  std::vector<ops::PatchShape> all{
      {1, 1, 4, false}, {2, 1, 4, false}, {4, 1, 2, false}, {4, 1, 4, false}, {1, 2, 2, false},
      {1, 2, 4, false}, {2, 2, 2, false}, {2, 2, 4, false}, {4, 2, 2, false}, {1, 3, 2, false},
      {1, 4, 1, false}, {1, 4, 2, false}, {1, 4, 4, false}, {1, 8, 2, false}, {1, 2, 1, true},
      {1, 2, 2, true},  {1, 3, 1, true},  {1, 3, 2, true},  {1, 4, 1, true},  {1, 4, 2, true},
      {1, 8, 1, true},  {1, 8, 2, true},  {1, 16, 1, true}};
  for (const int bands : {1, 2, 4, 8}) all.push_back({1, bands, 0, false});
  for (const int bands : {2, 4, 8}) all.push_back({1, bands, 0, true});
  for (auto& [runs, bands, slabs, by_wgmma, name] : all) {
    name = text(
        slabs > 0 ? text("conv_patch_", slabs * (by_wgmma ? 64 : 16), "x") : "conv_patch_weights_",
        8 * bands, runs > 1 ? text("_", runs, "jobs") : "", by_wgmma ? "_wgmma" : "");
  }
  return all;
}

}  // namespace

const std::vector<ops::PatchShape>& ops::patch_shapes() {
  static const auto& all = *new std::vector(list_patch_shapes());
  return all;
}

const Manifest& conv_manifest() {
  static const Manifest& only = *new ConvManifest;
  return only;
}

}  // namespace estoc
