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

EpilogueSource without_alpha(const EpilogueSource* epilogue) {
  return epilogue == nullptr || epilogue->type == EpilogueSource{}.type
             ? EpilogueSource{"Unchanged"}
             : *epilogue;
}

}  // namespace

std::string config_source(const convolution::PlainConfig& config) {
  return text("PlainConfig{", type_source(config.images), ", ", type_source(config.filter), ", ",
              type_source(config.result), config.whole ? ", true, " : ", false, ", config.run, ", ",
              config.taps, ", ", config.stride, ", ", config.dilation,
              config.folds ? ", true}" : "}");
}

std::string config_source(const convolution::PatchConfig& config) {
  return text("PatchConfig{", type_source(config.type), ", ", type_source(config.result), ", ",
              config.axes, ", ", config.runs, ", ", config.bands, ", ", config.slabs, ", ",
              config.depth,
              ", Columns::", std::array{"singles", "pairs", "vectors"}[int(config.columns)], "}");
}

std::string config_source(const convolution::HaloConfig& config) {
  return text("HaloConfig{", type_source(config.type), ", ", type_source(config.result), ", ",
              config.line, ", ", config.columns, ", ", config.width, ", ", config.slabs, ", ",
              config.consumers, ", ", config.patch_bytes, ", ", config.patch_stages, ", ",
              config.weight_stages, config.mends ? ", true, " : ", false, ", config.thin_words,
              config.cells ? ", true}" : ", false}");
}

std::string config_source(const convolution::SlidingConfig& config) {
  return text("SlidingConfig{", type_source(config.type), ", ", type_source(config.result), ", ",
              config.group, ", ", config.channels, ", ", config.run, ", {", config.taps[0], ", ",
              config.taps[1], "}, {", config.stride[0], ", ", config.stride[1], "}, ", config.lanes,
              ", ", config.warps, config.ragged ? ", true, " : ", false, ", config.image_pitch,
              ", ", config.place_pitch, "}");
}

std::string config_source(const convolution::BandedConfig& config) {
  return text("BandedConfig{", type_source(config.type), ", ", type_source(config.result), ", ",
              config.depth, ", ", config.stage_bytes, ", ", config.stages, "}");
}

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

runtime::KernelSource halo_source(const convolution::HaloConfig& config,
                                  const EpilogueSource* epilogue) {
  const EpilogueSource own = without_alpha(epilogue);
  return conv_kernel({"halo", epilogue != nullptr ? "halo_kernel.hpp" : "halo_gradient.hpp",
                      text(config.threads(), ", 1"), text("HaloParams<", own.type, ">"),
                      text(epilogue != nullptr ? "convolve_halos<" : "sum_halo_weights<",
                           config_source(config), ">"),
                      own.definitions});
}

runtime::KernelSource sliding_source(const convolution::SlidingConfig& config,
                                     const EpilogueSource* epilogue) {
  const EpilogueSource own = without_alpha(epilogue);
  return conv_kernel({"sliding", "sliding.hpp", text(32 * config.warps, ", 1"),
                      text("SlidingParams<", own.type, ">"),
                      text(epilogue != nullptr ? "convolve_sliding<" : "sum_sliding_weights<",
                           config_source(config), ">"),
                      own.definitions});
}

runtime::KernelSource banded_source(const convolution::BandedConfig& config,
                                    const EpilogueSource* epilogue) {
  const EpilogueSource own = without_alpha(epilogue);
  return conv_kernel({"banded", "banded.hpp", text(config.threads, ", 1"),
                      text("BandedParams<", own.type, ">"),
                      text("convolve_bands<", config_source(config), ">"), own.definitions});
}

runtime::KernelSource plain_source(const convolution::PlainConfig& config,
                                   const EpilogueSource* epilogue) {
  const EpilogueSource own = without_alpha(epilogue);
  return conv_kernel({"plain", "plain.hpp", text(convolution::PlainParams<LinearParams>::threads),
                      text("PlainParams<", own.type, ">"),
                      text(epilogue != nullptr ? "convolve_plainly<" : "sum_weights_plainly<",
                           config_source(config), ">"),
                      text(bytes_of(config.images) == 1 ? formats_header : "", own.definitions)});
}

runtime::KernelSource patch_source(const convolution::PatchConfig& config, int most_threads,
                                   const EpilogueSource* epilogue) {
  const EpilogueSource own = without_alpha(epilogue);
  return conv_kernel({"patch", epilogue != nullptr ? "patch_kernel.hpp" : "patch_gradient.hpp",
                      text(most_threads, ", 1"), text("PatchParams<", own.type, ">"),
                      text(epilogue != nullptr ? "convolve_patches<" : "sum_patch_weights<",
                           config_source(config), ">"),
                      own.definitions});
}

}  // namespace estoc::ops
