// Writes the convolution's configurations out as C++.
#include "ops/conv/sources.hpp"

#include "ops/expression.hpp"
#include "runtime/views.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

runtime::KernelSource conv_kernel(KernelText parts) {
  parts.name = "estoc_conv_" + parts.name;
  parts.definitions += "using namespace estoc::convolution;\n";
  parts.family = "conv";
  return kernel(parts);
}

using ops::spelled;

std::string spelled(DataType type) { return type_source(type); }
std::string spelled(const int (&pair)[2]) { return text("{", pair[0], ", ", pair[1], "}"); }

std::string spelled(convolution::Columns columns) {
  return text("Columns::", std::array{"singles", "pairs", "vectors"}[int(columns)]);
}

std::string made_of(const char* type, const auto& first, const auto&... others) {
  return text(type, "{", spelled(first), text(", ", spelled(others))..., "}");
}

}  // namespace

runtime::KernelSource rearrange_source(int element_bytes) {
  return conv_kernel({"rearrange", "rearrange.hpp", text(convolution::RearrangeParams::threads),
                      "RearrangeParams", text("rearrange<estoc::uint", 8 * element_bytes, "_t>")});
}

runtime::KernelSource patch_weights_source() {
  return conv_kernel({"weights", "patch_weights.hpp",
                      text(convolution::PatchWeightsParams::threads), "PatchWeightsParams",
                      "spread_weights"});
}

runtime::KernelSource halo_weights_source() {
  return conv_kernel({"halo_weights", "halo_weights.hpp",
                      text(convolution::HaloWeightsParams::threads), "HaloWeightsParams",
                      "spread_halo_weights"});
}

runtime::KernelSource DirectKernel::source(const EpilogueSource* epilogue) const {
  // A convolution has no alpha.
  const bool is_idle = epilogue == nullptr || epilogue->type == EpilogueSource{}.type;
  const EpilogueSource own = is_idle ? EpilogueSource{"Unchanged"} : *epilogue;
  const auto [header, function] = epilogue != nullptr ? results : weights;
  return conv_kernel({name, header, bounds, text(params, "<", own.type, ">"),
                      text(function, "<", config, ">"), definitions + own.definitions});
}

DirectKernel direct_kernel(const convolution::PlainConfig& config) {
  return {"plain",
          "PlainParams",
          text(convolution::PlainParams<LinearParams>::threads),
          made_of("PlainConfig", config.images, config.filter, config.result, config.whole,
                  config.run, config.taps, config.stride, config.dilation, config.folds),
          {"plain.hpp", "convolve_plainly"},
          {"plain.hpp", "sum_weights_plainly"},
          bytes_of(config.images) == 1 ? formats_header : ""};
}

DirectKernel direct_kernel(const convolution::PatchConfig& config, int most_threads) {
  return {"patch",
          "PatchParams",
          text(most_threads, ", 1"),
          made_of("PatchConfig", config.type, config.result, config.axes, config.runs, config.bands,
                  config.slabs, config.depth, config.columns),
          {"patch_kernel.hpp", "convolve_patches"},
          {"patch_gradient.hpp", "sum_patch_weights"}};
}

DirectKernel direct_kernel(const convolution::HaloConfig& config) {
  return {
      "halo",
      "HaloParams",
      text(config.threads(), ", 1"),
      made_of("HaloConfig", config.type, config.result, config.line, config.columns, config.width,
              config.slabs, config.consumers, config.patch_bytes, config.patch_stages,
              config.weight_stages, config.mends, config.thin_words, config.cells),
      {"halo_kernel.hpp", "convolve_halos"},
      {"halo_gradient.hpp", "sum_halo_weights"}};
}

DirectKernel direct_kernel(const convolution::SlidingConfig& config) {
  return {"sliding",
          "SlidingParams",
          text(32 * config.warps, ", 1"),
          made_of("SlidingConfig", config.type, config.result, config.group, config.channels,
                  config.run, config.taps, config.stride, config.lanes, config.warps, config.ragged,
                  config.image_pitch, config.place_pitch),
          {"sliding.hpp", "convolve_sliding"},
          {"sliding.hpp", "sum_sliding_weights"}};
}

DirectKernel direct_kernel(const convolution::BandedConfig& config) {
  return {"banded",
          "BandedParams",
          text(config.threads, ", 1"),
          made_of("BandedConfig", config.type, config.result, config.depth, config.stage_bytes,
                  config.stages),
          {"banded.hpp", "convolve_bands"},
          {"banded.hpp", "convolve_bands"}};
}

}  // namespace estoc::ops
