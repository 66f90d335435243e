// The kinds of operation. Each new kind adds its manifest here.
#include "estoc/attention.hpp"
#include "estoc/conv.hpp"
#include "estoc/gemm_manifest.hpp"
#include "estoc/linalg.hpp"

namespace estoc {

std::vector<const Manifest*> manifests() {
  return {&gemm_manifest(), &linalg::manifest(), &conv_manifest(), &attention_manifest()};
}

}  // namespace estoc
