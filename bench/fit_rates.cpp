// Fits the cost model's rates to the rows that bench-candidates printed, and writes them into the
// header that holds them. It lowers the time of the candidate chosen, above all where that is far
// behind the best, while it keeps the predictions near the times.
#include <fmt/core.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <bit>
#include <fstream>
#include <numeric>
#include <regex>

#include "ops/gemm/candidates.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/gemm/layouts.hpp"
#include "problems.hpp"
#include "runtime/simulated_device.hpp"

namespace {

using namespace estoc;

constexpr std::size_t rate_count = sizeof(ops::GemmRates) / sizeof(double);
using Rates = std::array<double, rate_count>;

constexpr double hesitation = 0.03;  ///< Predictions this close count as a toss-up.
constexpr double accuracy_weight = 12;
constexpr double level_weight = 0.25;  ///< Of an error that all of a shape's candidates share.
constexpr double outlier = 0.08;       ///< Greater errors pull no harder.
constexpr auto present = std::bit_cast<Rates>(ops::GemmRates{});

/// Times and rates are logarithms.
struct Row {
  ops::GemmCandidate candidate;
  double measured;
  double predicted = 0;
  Rates slopes = {};
};

struct Sample {
  bench::Problem problem;
  ops::GemmTraits traits;
  std::vector<Row> rows = {};

  [[nodiscard]] double regret(const Row& row) const {
    return row.measured - std::ranges::min_element(rows, {}, &Row::measured)->measured;
  }
};

const runtime::DeviceInfo& device() { return runtime::simulated_device().info(); }

/// Rows of operations that are no longer candidates are left out.
std::vector<Sample> read_samples(const std::string& path) {
  std::vector<Sample> samples;
  std::vector<ops::GemmCandidate> candidates;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line == bench::columns) continue;
    std::ranges::replace(line, ',', ' ');
    bench::Problem problem;
    std::string name;
    std::array<double, 5> cells{};
    std::istringstream words(line);
    words >> problem.m >> problem.n >> problem.k >> problem.layout >> name;
    for (double& cell : cells) words >> cell;
    if (!words) throw Error("this is not a row of bench-candidates: " + line);
    if (samples.empty() || samples.back().problem != problem) {
      auto* const nowhere = std::bit_cast<bf16*>(int64_t{1} << 40);
      samples.push_back({problem, ops::gemm_traits(problem.at(nowhere, nowhere))});
      candidates = ops::gemm_candidates(samples.back().traits, device(), {});
    }
    // The rates decide which variants of a fitted operation are candidates, so all of them count.
    const auto* named = dynamic_cast<const ConfiguredGemm*>(gemm_manifest().find(name));
    const bool is_variant = named != nullptr && is_fitted(named->config());
    for (const ops::GemmCandidate& one :
         is_variant ? ops::gemm_candidates(samples.back().traits, device(), {.operation = name})
                    : candidates) {
      if (one.operation->name() == name && one.config.swap == (cells[0] != 0) && !one.dealt &&
          one.config.skewed == (cells[1] != 0) && one.grid.parts == cells[2]) {
        samples.back().rows.push_back({one, std::log(cells[4])});
      }
    }
  }
  std::erase_if(samples, [](const Sample& sample) { return sample.rows.empty(); });
  return samples;
}

void linearise(std::vector<Sample>& samples, const Rates& rates) {
  constexpr double nudge = 1e-4;
  for (Sample& sample : samples) {
    for (Row& row : sample.rows) {
      const auto predict = [&](const Rates& some) {
        return std::log(ops::predict_microseconds(row.candidate.config, row.candidate.grid,
                                                  sample.traits, device(),
                                                  std::bit_cast<ops::GemmRates>(some)));
      };
      row.predicted = predict(rates);
      for (std::size_t index = 0; index < rate_count; ++index) {
        Rates nudged = rates;
        nudged[index] *= 1 + nudge;
        row.slopes[index] = (predict(nudged) - row.predicted) / nudge;
      }
    }
  }
}

/// Adds one sample's share of the objective's gradient, for rates that have moved by `change`.
void add_gradient(const Sample& sample, const Rates& change, Rates& gradient) {
  std::vector<double> predicted;
  predicted.reserve(sample.rows.size());
  for (const Row& row : sample.rows) {
    predicted.push_back(
        std::inner_product(change.begin(), change.end(), row.slopes.begin(), row.predicted));
  }
  const double least = std::ranges::min(predicted);
  const auto odds = [&](std::size_t index) {
    return std::exp((least - predicted[index]) / hesitation);
  };
  const auto loss = [&](std::size_t index) {
    const double regret = sample.regret(sample.rows[index]);
    return regret + std::clamp(regret - 0.04, 0.0, 0.3);
  };
  double all_odds = 0;
  double expected = 0;
  double level = 0;
  for (std::size_t index = 0; index < predicted.size(); ++index) {
    all_odds += odds(index);
    expected += odds(index) * loss(index);
    level += (predicted[index] - sample.rows[index].measured) / double(predicted.size());
  }
  for (std::size_t index = 0; index < predicted.size(); ++index) {
    const Row& row = sample.rows[index];
    const double error = std::clamp(predicted[index] - row.measured - level, -outlier, outlier) +
                         level_weight * std::clamp(level, -outlier, outlier);
    const double pull = odds(index) / all_odds * (expected / all_odds - loss(index)) / hesitation +
                        accuracy_weight * error / double(predicted.size());
    for (std::size_t rate = 0; rate < rate_count; ++rate) gradient[rate] += pull * row.slopes[rate];
  }
}

/// Some steps of RMSProp, short enough for the linearised model to hold.
void descend(const std::vector<Sample>& samples, Rates& rates, double inertia) {
  Rates change{};
  Rates squares{};
  for (int step = 0; step < 40; ++step) {
    Rates gradient{};
    for (const Sample& sample : samples) add_gradient(sample, change, gradient);
    for (std::size_t rate = 0; rate < rate_count; ++rate) {
      const double moved = std::log(rates[rate] / present[rate]) + change[rate];
      const double slope = gradient[rate] / double(samples.size()) + inertia * moved;
      squares[rate] = step == 0 ? slope * slope : 0.9 * squares[rate] + 0.1 * slope * slope;
      change[rate] -= 0.006 * slope / (std::sqrt(squares[rate]) + 1e-4);
    }
  }
  for (std::size_t rate = 0; rate < rate_count; ++rate) rates[rate] *= std::exp(change[rate]);
}

void report(const char* name, const std::vector<Sample>& samples) {
  double sum = 0;
  double squares = 0;
  int far_behind = 0;
  for (const Sample& sample : samples) {
    const double ratio =
        std::exp(sample.regret(*std::ranges::min_element(sample.rows, {}, &Row::predicted)));
    sum += ratio - 1;
    far_behind += int{ratio > 1.25};
    for (const Row& row : sample.rows)
      squares += std::pow(row.predicted - row.measured, 2) / double(sample.rows.size());
  }
  fmt::print("{}: {:.2f}% behind on average; {} of {} over 25% behind; error {:.1f}% rms\n", name,
             100 * sum / double(samples.size()), far_behind, samples.size(),
             100 * std::sqrt(squares / double(samples.size())));
}

void rewrite(const std::string& path, const Rates& rates) {
  std::ostringstream all;
  all << std::ifstream(path).rdbuf();
  const std::size_t start = all.str().find("struct GemmRates");
  if (start == std::string::npos) throw Error(path + " does not define GemmRates");
  std::string done = all.str().substr(0, start);
  std::string rest = all.str().substr(start);
  const std::regex initialiser(R"(( = |\{|, )[0-9][0-9.e+-]*(?=;|\};|, [0-9]))");
  for (const double rate : rates) {
    std::smatch match;
    if (!std::regex_search(rest, match, initialiser)) throw Error(path + " has too few rates");
    done += fmt::format("{}{}{:.3g}", match.prefix().str(), match[1].str(), rate);
    rest = match.suffix();
  }
  std::ofstream(path) << done << rest;
}

}  // namespace

int main(int count, char** words) try {
  std::string times;
  std::string header;
  std::string unseen;
  int rounds = 8;
  double inertia = 0.003;
  CLI::App app("Fits the cost model's rates to measured times.");
  app.add_option("times", times, "What bench-candidates printed")
      ->required()
      ->check(CLI::ExistingFile);
  app.add_option("--write", header, "src/ops/gemm/cost.hpp")->check(CLI::ExistingFile);
  app.add_option("--test", unseen, "More times, which are only reported on")
      ->check(CLI::ExistingFile);
  app.add_option("--rounds", rounds);
  app.add_option("--inertia", inertia,
                 "How hard the rates are held to their present values, against which those of "
                 "other formats were set")
      ->check(CLI::NonNegativeNumber);
  CLI11_PARSE(app, count, words);
  std::vector<Sample> samples = read_samples(times);
  if (samples.empty()) throw Error(times + " has no rows");
  std::vector<Sample> tests = read_samples(unseen);
  auto rates = present;
  for (int round = 0; round <= rounds; ++round) {
    if (round > 0) descend(samples, rates, inertia);
    linearise(samples, rates);
    report("fitted", samples);
    linearise(tests, rates);
    if (!tests.empty()) report("unseen", tests);
  }
  if (!header.empty()) rewrite(header, rates);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "bench-fit_rates: %s\n", error.what());
  return 1;
}
