// The library's own GEMM kernel with your epilogue, from headers alone: d = gelu(a @ b + bias).
#include "estoc/launch_gemm.hpp"
#include "harness.hpp"

using namespace estoc;

struct BiasGelu {
  const bf16* bias;
  __device__ auto operator()(const auto& fragment) const {
    return gelu(fragment.values + fragment.by_column(bias));
  }
};

void layer(TensorView<const bf16, 2> a, TensorView<const bf16, 2> b, const bf16* bias,
           TensorView<bf16, 2> d) {
  constexpr GemmConfig config{.tile = {128, 256, 64}, .cluster = {2, 1}};
  launch_gemm<config>(a, b, d, BiasGelu{bias});
}

int main(int count, char** arguments) {
  return example::run_product(count, arguments, [](example::Product& product) {
    auto& [a, b, d] = product;
    Tensor<bf16, 1> bias({d.extents()[1]});
    fill_normal(bias, /*seed=*/3);
    return product.check(
        [&] { layer(a.read_device(), b.read_device(), bias.read_device().data, d.device()); },
        [&](double sum, int64_t column) {
          const double x = sum + double(bias.read_host()(column));
          return x * std::erfc(-x / std::sqrt(2.0)) / 2;
        });
  });
}
