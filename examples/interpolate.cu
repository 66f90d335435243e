// Solves inside a kernel of one's own. Each team of threads builds the matrix of a small Gaussian
// interpolation in shared memory, and solves with it there: the matrix never reaches global memory.
#include "estoc/kernel/solve/cholesky.hpp"
#include "harness.hpp"

using namespace estoc;

constexpr int points = 12;
constexpr int threads = 128;
constexpr float noise = 0.01F;

constexpr solve::TeamShape shape = solve::team_for<float>(points, points);
using Team = solve::Team<float, shape>;
constexpr int teams = threads / shape.threads;

__host__ __device__ float covariance(float a, float b, bool is_same_point) {
  return expf(-(a - b) * (a - b)) + (is_same_point ? noise : 0);
}

__global__ void interpolate(TensorView<const float, 2> places, TensorView<const float, 2> values,
                            TensorView<float, 2> weights) {
  __shared__ Team::Board boards[teams];
  __shared__ __align__(16) float matrices[teams][Team::room(points, points)];
  __shared__ __align__(16) float sides[teams][Team::room(points, 1)];
  const int own = int(threadIdx.x) / shape.threads;
  const int64_t wanted = int64_t{blockIdx.x} * teams + own;
  // All teams of a warp make the same calls, so those past the end repeat the last problem.
  const int64_t problem = lesser(wanted, places.extents[0] - 1);

  Team team(boards[own]);
  const auto a = Team::matrix(matrices[own], points, points);
  const auto b = Team::matrix(sides[own], points, 1);
  fill(team, a,
       [&](int i, int j) { return covariance(places(problem, i), places(problem, j), i == j); });
  fill(team, b, [&](int i, int /*j*/) { return values(problem, i); });

  const int info = cholesky(team, a);
  solve::cholesky_solve<solve::Strip{.lanes = 1}>(team, a, b);

  for (int i = team.rank(); i < points && problem == wanted; i += shape.threads)
    weights(problem, i) = info == 0 ? b(i, 0) : NAN;
}

int main(int count, char** arguments) {
  return example::run<1>(count, arguments, {1 << 20}, {50}, [](Coord<1> size) {
    const Coord<2> extents{size[0], points};
    Tensor<float, 2> places(extents);
    Tensor<float, 2> values(extents);
    Tensor<float, 2> weights(extents);
    fill_normal(places, /*seed=*/1);
    fill_normal(values, /*seed=*/2);
    const auto launch_it = [&] {
      launch(interpolate, {.blocks = dim3(ceil_div<int64_t>(size[0], teams)), .threads = threads},
             places.read_device(), values.read_device(), weights.device());
    };
    launch_it();

    // The interpolant must pass through the values, within a few roundings of the terms of its sum.
    const auto x = places.read_host();
    const auto y = values.read_host();
    const auto w = weights.read_host();
    bool right = true;
    for (int64_t at = 0; at < size[0] * points; at += size[0] / 1000 | 1) {
      const int64_t problem = at / points;
      const int64_t i = at % points;
      double sum = 0;
      double terms = 0;
      for (int j = 0; j < points; ++j) {
        sum += double(covariance(x(problem, i), x(problem, j), i == j)) * w(problem, j);
        terms += std::abs(w(problem, j));
      }
      right = right && std::abs(sum - y(problem, i)) <= 8 * 0x1p-24 * terms;
    }
    std::printf("%s\n", right ? "right" : "WRONG");
    example::print_rate(1e6 * double(size[0]), "million systems a second", launch_it);
    return right;
  });
}
