// error: Clusters, ping-pong and skewed rows need Hopper's
#include "estoc/launch_gemm.hpp"

using namespace estoc;

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm<GemmConfig{.architecture = 80, .cluster = {2, 1}}>(a, b, d);
}
