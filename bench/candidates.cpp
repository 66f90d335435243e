// Times the cost model's leading candidates beside its predictions. The rows of its CSV are what
// the model's rates are fitted to; its last lines say how well it chooses, and with how many
// kernels.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <atomic>
#include <cmath>
#include <future>
#include <random>
#include <set>

#include "ops/gemm/candidates.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/planner.hpp"
#include "problems.hpp"
#include "runtime/staging.hpp"
#include "runtime/timing.hpp"

namespace {

using namespace estoc;
using bench::Problem;

constexpr int64_t pool_elements = int64_t{1} << 31;
constexpr double hopeless = 1.6;  ///< Times the best prediction.

/// Half have few rows. Sides are spread evenly in their logarithms.
Problem random_problem(std::mt19937_64& random, bool aligned, int layout) {
  const auto side = [&](double low, double high, int64_t multiple) {
    std::uniform_real_distribution<double> exponent(std::log(low), std::log(high));
    return round_up(static_cast<int64_t>(std::exp(exponent(random))), multiple);
  };
  for (;;) {
    const int64_t multiple = !aligned ? 1 : random() % 4 == 0 ? 8 : 64;
    const int64_t m = random() % 2 == 0 ? side(1, 256, 1) : side(256, 16384, multiple);
    const Problem problem{m, side(256, 16384, multiple), side(256, 16384, multiple), layout};
    if (m * problem.n * problem.k < 300'000'000'000) return problem;
  }
}

struct Entry {
  ops::GemmCandidate candidate;
  runtime::Plan plan;
  double microseconds = INFINITY;
};

class Bench {
 public:
  explicit Bench(runtime::Device& device) : device_(device) {
    std::vector<bf16> some(pool_elements / 512);
    std::mt19937 random(1);  // NOLINT(*-random-generator-seed): runs must be comparable.
    std::normal_distribution<float> normal;
    for (bf16& value : some) value = normal(random);
    for (int64_t first = 0; first < pool_elements; first += std::ssize(some)) {
      device.copy(in() + first, some.data(), 2 * some.size(), nullptr);
    }
  }

  /// The first `most` candidates of each problem, planned on every core.
  [[nodiscard]] std::vector<std::vector<Entry>> plan(const std::vector<Problem>& problems,
                                                     std::size_t most) const {
    std::vector<std::vector<Entry>> all(problems.size());
    std::atomic<std::size_t> next = 0;
    std::vector<std::future<void>> workers(std::thread::hardware_concurrency());
    for (auto& worker : workers) {
      worker = std::async(std::launch::async, [&] {
        for (std::size_t index = next++; index < all.size(); index = next++)
          all[index] = plan(problems[index], most);
      });
    }
    for (auto& worker : workers) worker.get();
    return all;
  }

  /// Successive sets of operands walk through the pool, so that each is cold.
  void time(const Problem& problem, std::vector<Entry>& entries, double burst) const {
    int64_t bytes = 0;
    for (const Entry& entry : entries) bytes = std::max<int64_t>(bytes, entry.plan.workspace_bytes);
    const runtime::Scratch workspace(device_, bytes, nullptr);
    device_.copy(nullptr, nullptr, 0, nullptr);  // Waits for the allocation.
    int64_t set = 0;
    std::vector<runtime::TimedLaunch> launches;
    launches.reserve(entries.size());
    for (const Entry& entry : entries) {
      launches.emplace_back([&](int /*iteration*/, Stream stream) {
        const auto [a, b, result] =
            problem.operands(in() + set % (pool_elements / problem.inputs()) * problem.inputs(),
                             out() + set % (pool_elements / problem.outputs()) * problem.outputs());
        entry.plan.run(std::array{a, b, result, entry.plan.workspace_at(workspace.data())},
                       std::array{1.0F, 0.0F}, stream);
        ++set;
      });
    }
    const double each = burst / std::max(entries[0].candidate.microseconds, 8.0);
    const auto seconds = runtime::seconds_in_turn(0, int(std::ceil(each)), launches, 5);
    for (std::size_t index = 0; index < entries.size(); ++index)
      entries[index].microseconds = 1e6 * seconds[index];
  }

 private:
  [[nodiscard]] bf16* in() const { return static_cast<bf16*>(inputs_.data()); }
  [[nodiscard]] bf16* out() const { return static_cast<bf16*>(results_.data()); }

  [[nodiscard]] std::vector<Entry> plan(const Problem& problem, std::size_t most) const {
    if (std::max(problem.inputs(), problem.outputs()) > pool_elements)
      throw Error("a shape does not fit in the pool");
    const ops::GemmProblem operands = problem.at(in(), out());
    auto candidates = ops::gemm_candidates(ops::gemm_traits(operands), device_.info(), {});
    std::ranges::stable_sort(candidates, {}, &ops::GemmCandidate::microseconds);
    std::vector<Entry> entries;
    for (const ops::GemmCandidate& one : candidates) {
      if (entries.size() == most || one.microseconds > hopeless * candidates[0].microseconds) break;
      const ops::GemmChooser choose = [&](const auto&...) { return one; };
      entries.push_back({one, ops::plan_launches(device_, operands, choose)});
    }
    return entries;
  }

  runtime::Device& device_;
  runtime::Scratch inputs_{device_, 2 * pool_elements, nullptr};
  runtime::Scratch results_{device_, 2 * pool_elements, nullptr};
};

}  // namespace

int main(int count, char** words) try {
  std::vector<std::array<int64_t, 3>> shapes;
  int random_count = 0;
  int layout = 0;
  bool any_size = false;
  uint64_t seed = 0;
  std::size_t most = 40;
  double burst = 500;
  CLI::App app("Times the cost model's leading candidates beside its predictions.");
  app.add_option("--shape", shapes, "M N K")->check(CLI::Range(1, 1 << 24));
  app.add_option("--random", random_count, "How many random shapes to add");
  app.add_flag("--any-size", any_size, "Their sides need not be multiples of 8");
  app.add_option("--seed", seed, "For the random shapes");
  app.add_option("--layout", layout, "0 is a @ w.T; 1 transposes a, 2 w, and 3 both")
      ->check(CLI::Range(0, 3));
  app.add_option("--candidates", most, "How many to time for each shape")
      ->check(CLI::Range(1, 256));
  app.add_option("--burst", burst, "About how many microseconds each timing lasts")
      ->check(CLI::Range(1, 100000));
  CLI11_PARSE(app, count, words);
  std::vector<Problem> problems;
  problems.reserve(shapes.size());
  for (const auto& [m, n, k] : shapes) problems.push_back({m, n, k, layout});
  std::mt19937_64 random(seed);
  for (; random_count > 0; --random_count)
    problems.push_back(random_problem(random, !any_size, layout));
  if (problems.empty()) throw Error("no shapes; give --shape or --random");

  runtime::Device& device = runtime::device_at(0);
  const Bench bench(device);
  std::set<const runtime::Kernel*> kernels;
  fmt::print("{}\n", bench::columns);
  double sum = 0;
  double worst = 1;
  auto all = bench.plan(problems, most);
  for (std::size_t index = 0; index < all.size(); ++index) {
    const auto [m, n, k, form] = problems[index];
    std::vector<Entry>& entries = all[index];
    bench.time(problems[index], entries, burst);
    for (const auto& [one, plan, microseconds] : entries) {
      fmt::print("{},{},{},{},{},{:d},{:d},{},{:.2f},{:.2f}\n", m, n, k, form,
                 one.operation->name(), one.config.swap, one.in_place(), one.grid.parts,
                 one.microseconds, microseconds);
    }
    for (const runtime::Launch& launch : entries[0].plan.launches) kernels.insert(&launch.kernel());
    const double regret = entries[0].microseconds /
                          std::ranges::min_element(entries, {}, &Entry::microseconds)->microseconds;
    sum += regret;
    worst = std::max(worst, regret);
  }
  fmt::print(stderr, "The choice is {:.1f}% behind the best on average, and {:.1f}% at worst.\n",
             100 * (sum / double(all.size()) - 1), 100 * (worst - 1));
  fmt::print(stderr, "The choices need {} kernels.\n", kernels.size());
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-candidates: %s\n", error.what());
  return 1;
}
