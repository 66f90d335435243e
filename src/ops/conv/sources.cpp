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

runtime::KernelSource rearrange_source(int element_bytes) {
  return conv_kernel({"rearrange", "rearrange.hpp", text(convolution::RearrangeParams::threads),
                      "RearrangeParams", text("rearrange<estoc::uint", 8 * element_bytes, "_t>")});
}

runtime::KernelSource patch_weights_source() {
  return conv_kernel({"weights", "patch_weights.hpp",
                      text(convolution::PatchWeightsParams::threads), "PatchWeightsParams",
                      "spread_weights"});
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
