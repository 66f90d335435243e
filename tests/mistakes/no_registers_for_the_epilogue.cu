// error: The tile's sums leave too few registers for an epilogue
#include "estoc/launch_gemm.hpp"

using namespace estoc;

struct Relu {
  __device__ float operator()(float sum, int, int) const { return relu(sum); }
};

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm<GemmConfig{.tile = {128, 208}, .ping_pong = true}>(a, b, d, Relu{});
}
