// The public C++ call: how values, containers and views become a kernel's arguments.
#include <numeric>

#include "estoc/sim.hpp"
#include "harness.hpp"

namespace estoc::sim::testing {
namespace {

TEST(PublicLaunch, TakesContainersViewsNumbersAndStructs) {
  const std::string ptx = compile(R"(#include "estoc/core/tensor_view.hpp"
    struct Affine { char scale; double shift; };
    extern "C" __global__ void gather(float* out, estoc::TensorView<const int, 2> in, const int* first,
                                      size_t rows, float weight, Affine a, Affine b, int* none) {
      const int i = threadIdx.x;
      if (i < rows && !none) out[i] = weight * in(i, 1) * a.scale + b.shift + *first;
    })");
  struct Affine {
    char scale;
    double shift;
  };
  std::vector<int> in(12);
  std::iota(in.begin(), in.end(), 5);
  const auto view = row_major(std::as_const(in).data(), 3, 2, 4);
  std::vector<float> out(3);
  const auto run = [&](const Argument& result, int rows) {
    const std::array<Argument, 2> members{char{0}, 100.0};
    launch(ptx, "gather", {1}, {32},
           {result, view, view, rows, 0.5, Argument::bytes_of(Affine{4, 0}),
            Argument::structure(members), nullptr});
  };
  run(out, 3);
  EXPECT_EQ(out, (std::vector<float>{117, 125, 133}));
  EXPECT_TRUE(throws([&] { run(out, 4); }, out_of_bounds, "kernel.cu:6"));
  EXPECT_TRUE(throws([&] { run(std::as_const(out), 3); }, out_of_bounds, "read-only"));
  EXPECT_THROW(run(1.5, 3), Error);
}

}  // namespace
}  // namespace estoc::sim::testing
