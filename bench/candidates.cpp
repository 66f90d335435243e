// Times the cost model's leading candidates for `a @ w.T` in bf16, beside its predictions. The rows
// of its CSV are what the model's rates are fitted to; its last line says how well it chooses.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cmath>
#include <future>
#include <random>

#include "estoc/core/numbers.hpp"
#include "ops/gemm/candidates.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/planner.hpp"
#include "profiler/matrices.hpp"
#include "runtime/timing.hpp"

namespace {

using namespace estoc;
using Shape = std::array<int64_t, 3>;

constexpr int64_t pool_elements = int64_t{1} << 28;
constexpr double burst_microseconds = 300;

/// Half have few rows. Sides are multiples of 8 or of 64, spread evenly in their logarithms.
Shape random_shape(std::mt19937_64& random) {
  const auto side = [&](double low, double high, int64_t multiple) {
    std::uniform_real_distribution<double> exponent(std::log(low), std::log(high));
    return round_up(static_cast<int64_t>(std::exp(exponent(random))), multiple);
  };
  for (;;) {
    const int64_t multiple = random() % 4 == 0 ? 8 : 64;
    const int64_t m = random() % 2 == 0 ? side(1, 256, 1) : side(256, 16384, multiple);
    const Shape shape{m, side(256, 16384, multiple), side(256, 16384, multiple)};
    if (shape[0] * shape[1] * shape[2] < 60'000'000'000 &&
        shape[1] * shape[2] < pool_elements / 2) {
      return shape;
    }
  }
}

class Bench {
 public:
  explicit Bench(runtime::Device& device) : device_(device), pool_(device, random_pool()) {}

  /// The chosen candidate's time over the fastest one's.
  double regret(const Shape& shape, std::size_t most) {
    const auto first = operands(shape, 0);
    const ops::GemmProblem problem = ops::gemm_problem(first[0], first[1], nullptr, first[2]);
    auto candidates = ops::gemm_candidates(ops::gemm_traits(problem), device_.info(), {});
    std::ranges::sort(candidates, {}, &ops::GemmCandidate::microseconds);
    std::vector<std::future<runtime::Plan>> plans;
    for (std::size_t rank = 0; rank < std::min(most, candidates.size()); ++rank) {
      plans.push_back(std::async(std::launch::async, [&, rank] {
        return ops::plan_launches(device_, problem, [&](const auto&) { return candidates[rank]; });
      }));
    }
    std::vector<double> times;
    for (std::size_t rank = 0; rank < plans.size(); ++rank) {
      const runtime::Plan plan = plans[rank].get();
      times.push_back(microseconds(shape, plan, candidates[rank].microseconds));
      fmt::print("{},{},{},\"{}\",{:.2f},{:.2f}\n", shape[0], shape[1], shape[2], plan.description,
                 candidates[rank].microseconds, times.back());
    }
    return times.front() / std::ranges::min(times);
  }

 private:
  static profiler::Matrices random_pool() {
    profiler::Matrices pool({}, 1, 1, pool_elements);
    pool.fill_randomly(1);
    return pool;
  }

  /// Successive sets of inputs walk through the pool, so that each is cold.
  [[nodiscard]] std::array<ArrayView, 3> operands(const Shape& shape, int set) const {
    const auto [m, n, k] = shape;
    const int64_t a_elements = round_up<int64_t>(m * k, 512);
    const int64_t inputs = a_elements + round_up<int64_t>(n * k, 512);
    const int64_t outputs = round_up<int64_t>(m * n, 512);
    if (std::max(inputs, outputs) > pool_elements)
      throw Error("the shape does not fit in the pool");
    auto* a = static_cast<bf16*>(pool_.view.data) + set % (pool_elements / inputs) * inputs;
    auto* out = static_cast<bf16*>(results_.get()) + set % (pool_elements / outputs) * outputs;
    return {row_major(a, m, k), column_major(a + a_elements, k, n), row_major(out, m, n)};
  }

  double microseconds(const Shape& shape, const runtime::Plan& plan, double predicted) {
    const auto workspace = profiler::allocate(device_, plan.workspace_bytes);
    // A burst also has to push its own first operands out of L2.
    const double bytes = 2.0 * double((shape[0] + shape[1]) * shape[2] + shape[0] * shape[1]);
    const double launches = std::max(
        {burst_microseconds / predicted, 3.0, 3.0 * double(device_.info().l2_bytes) / bytes});
    return 1e6 * runtime::seconds_per_launch(
                     pool_.view.place, int(launches), [&](int set, Stream stream) {
                       const auto [a, b, out] = operands(shape, set);
                       const std::array buffers{a, b, out, plan.workspace_at(workspace.get())};
                       plan.run(buffers, std::array{1.0F, 0.0F}, stream);
                     });
  }

  runtime::Device& device_;
  profiler::DeviceMatrices pool_;
  std::shared_ptr<void> results_ = profiler::allocate(device_, 2 * pool_elements);
};

}  // namespace

int main(int count, char** words) try {
  std::vector<Shape> shapes;
  int random_count = 0;
  uint64_t seed = 0;
  std::size_t most = 16;
  CLI::App app("Times the cost model's leading candidates beside its predictions.");
  app.add_option("--shape", shapes, "M N K")->check(CLI::Range(1, 1 << 24));
  app.add_option("--random", random_count, "How many random shapes to add");
  app.add_option("--seed", seed, "For the random shapes");
  app.add_option("--candidates", most, "How many to time for each shape")
      ->check(CLI::Range(1, 256));
  CLI11_PARSE(app, count, words);
  std::mt19937_64 random(seed);
  for (; random_count > 0; --random_count) shapes.push_back(random_shape(random));
  if (shapes.empty()) throw Error("no shapes; give --shape or --random");

  runtime::Device& device = runtime::device_at(ArrayView::on_host);
  if (device.info().simulated) throw Error("there is no GPU to time");
  Bench bench(device);
  fmt::print("m,n,k,plan,predicted_us,measured_us\n");
  double sum = 0;
  double worst = 1;
  for (const Shape& shape : shapes) {
    const double regret = bench.regret(shape, most);
    sum += regret;
    worst = std::max(worst, regret);
  }
  fmt::print(stderr, "The choice is {:.1f}% behind the best on average, and {:.1f}% at worst.\n",
             100 * (sum / double(shapes.size()) - 1), 100 * (worst - 1));
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-candidates: %s\n", error.what());
  return 1;
}
