// error: An epilogue that takes a fragment must return Vector<float, 2>
#include "estoc/launch_gemm.hpp"

using namespace estoc;

struct Round {
  __device__ auto operator()(const auto& fragment) const { return convert<bf16>(fragment.values); }
};

void multiply(TensorView<bf16, 2> a, TensorView<bf16, 2> b, TensorView<bf16, 2> d) {
  launch_gemm(a, b, d, Round{});
}
