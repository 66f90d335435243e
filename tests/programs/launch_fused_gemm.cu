// The header-only GEMM with expressions: each kind of argument and of result, on each loop.
// Inputs are small whole numbers, so results are exact.
#include "estoc/launch_fused_gemm.hpp"

#include "estoc/host/fill.hpp"
#include "estoc/host/reference.hpp"
#include "estoc/host/tensor.hpp"

using namespace estoc;

namespace {

int failures = 0;

void expect(bool right, const char* what) {
  if (!right && failures++ < 10) std::printf("FAILED: %s\n", what);
}

template <class T, int Rank>
Tensor<T, Rank> whole(Coord<Rank> extents, int seed) {
  Tensor<T, Rank> made(extents);
  RandomNumbers random(seed);
  fill_with(made, [&](const auto&) { return int(random.uniform() * 7) - 3; });
  return made;
}

struct Everything {
  __host__ __device__ auto operator()(float g, float u, float bias, float gain, float residual,
                                      float on_device, float number) const {
    const float y = expr::relu(g + bias) * u * gain + residual + on_device * number;
    return expr::results(y, -y, expr::sum<0>(y), expr::argmax<1>(y), expr::amin(y));
  }
};

template <GemmConfig config>
void check_everything(int64_t m, int64_t n, int64_t k) {
  auto a = whole<bf16, 3>({2, m, k}, 1);
  auto gate = whole<bf16, 2>({k, n}, 2);
  auto up = whole<bf16, 2>({k, n}, 3);
  auto bias = whole<bf16, 1>({n}, 4);
  auto gain = whole<float, 1>({m}, 5);
  auto residual = whole<f16, 2>({m, n}, 6);
  Tensor<float, 1> scalar({1});
  fill(scalar, 3);
  Tensor<float, 3> y({2, m, n});
  Tensor<int, 3> negated({2, m, n});
  Tensor<float, 2> sums({2, n});
  Tensor<int64_t, 2> places({2, m});
  Tensor<float, 1> least({1});
  launch_fused_gemm<config>(
      a.read_device(), std::tuple{gate.read_device(), up.read_device()},
      std::tuple{y.device(), negated.device(), sums.device(), places.device(), least.device().data},
      Everything{},
      std::tuple{bias.read_device(), by_row(gain.read_device()), residual.read_device(),
                 scalar.read_device().data, 2});

  Tensor<double, 3> g({2, m, n});
  Tensor<double, 3> u({2, m, n});
  reference::gemm(a, gate, g);
  reference::gemm(a, up, u);
  Tensor<double, 2> totals({2, n});
  fill(totals, 0);
  double lowest = INFINITY;
  for_each_coord(Coord<2>{2, m}, [&](Coord<2> line) {
    double best = -INFINITY;
    int64_t place = 0;
    for (int64_t column = 0; column < n; ++column) {
      const Coord<3> at{line[0], line[1], column};
      const double wanted = greater(g.read_host()[at] + double(bias.read_host()(column)), 0.0) *
                                u.read_host()[at] * gain.read_host()(at[1]) +
                            double(residual.read_host()(at[1], column)) + 6;
      expect(y.read_host()[at] == wanted && negated.read_host()[at] == -wanted, "an element");
      totals.host()(at[0], column) += wanted;
      if (wanted > best) place = column;
      best = greater(best, wanted);
      lowest = lesser(lowest, wanted);
    }
    expect(places.read_host()[line] == place, "argmax");
  });
  for_each_coord(Coord<2>{2, n}, [&](Coord<2> at) {
    expect(sums.read_host()[at] == totals.read_host()[at], "sum");
  });
  expect(least.read_host()(0) == lowest, "amin");
}

struct Total {
  __host__ __device__ auto operator()(float y, float bias) const { return expr::sum(y + bias); }
};

void check_a_lone_reduction() {
  constexpr GemmConfig config{.tile = {64, 64}, .consumers = 1, .swap = true};
  Tensor<float, 1> total({1});
  Tensor<f16, 2> a({70, 8});
  Tensor<f16, 2> b({8, 90});
  fill(a, 1);
  fill(b, 2);
  const auto run = [&](TensorView<const f16, 2> left, auto bias) {
    launch_fused_gemm<config>(left, b.read_device(), total.device().data, Total{}, bias);
    return total.read_host()(0);
  };
  TensorView<const f16, 2> none = a.read_device();
  none.extents[0] = 0;
  auto bias = whole<float, 1>({90}, 1);
  fill(bias, 1);
  expect(run(a.read_device(), bias.read_device()) == 70 * 90 * 17, "the sum of all");
  expect(run(none, bias.read_device()) == 0, "an empty sum");
  try {
    const auto shorter = whole<float, 1>({89}, 1);
    run(a.read_device(), shorter.read_device());
    expect(false, "a short vector is taken");
  } catch (const Error& error) {
    expect(std::strstr(error.what(), "it must broadcast to 1x1x70x90") != nullptr, error.what());
  }
}

}  // namespace

int main() try {
  for (const auto [m, n, k] : {Coord<3>{136, 72, 72}, {37, 75, 9}}) {
    check_everything<GemmConfig{.tile = {128, 64}, .cluster = {2, 1}}>(m, n, k);
    check_everything<GemmConfig{.architecture = 80, .tile = {64, 64}, .warps = {2, 2}}>(m, n, k);
  }
  check_a_lone_reduction();
  return failures == 0 ? 0 : 1;
} catch (const Error& error) {
  std::printf("%s\n", error.what());
  return 1;
}
