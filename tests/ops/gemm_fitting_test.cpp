// One kernel gives the right product at every width and cluster of a fitted tile.
#include <ranges>

#include "ops/gemm/fitting.hpp"
#include "ops/gemm/rehearsal.hpp"
#include "support/gemm_case.hpp"
#include "support/gemm_planning.hpp"

namespace estoc::testing {
namespace {

using enum DataType;

std::vector<const ConfiguredGemm*> families() {
  std::vector<const ConfiguredGemm*> all = gemm_operations();
  std::erase_if(all, [](const auto* operation) { return !is_fitted(operation->config()); });
  return all;
}

struct Form {
  bool k_major = true;
  bool swap = false;
  DataType out = bf16;
  int short_of = 0;  ///< What the result's rows lack of a multiple of 8.
  bool adds = false;
};

/// The clusters take turns. Each has two tiles across, and the last tile is of any width.
void expect_each_width(const ConfiguredGemm& family, const Form& form, int step = 16) {
  constexpr std::array<GemmConfig::Grid, 7> clusters{
      {{2, 1}, {1, 2}, {3, 1}, {1, 1}, {4, 2}, {2, 2}, {1, 4}}};
  const GemmConfig& config = family.config();
  for (int width = narrowest(config), turn = 0; width <= config.widest; width += step, ++turn) {
    GemmConfig::Grid cluster = clusters[turn % clusters.size()];
    if (!form.k_major && cluster.m == 3) cluster.m = 4;
    if (config.tile.m % (8 * cluster.n) != 0) cluster.n = 1;
    int64_t m = int64_t{config.tile.m} * cluster.m - 24;
    int64_t n = int64_t{width} * cluster.n + 8 * (1 + turn * 5 % (width / 8));
    if (form.swap) std::swap(m, n);
    n -= form.short_of;
    const int64_t k = turn % 3 == 0 ? 40 : 328;
    GemmSpec spec{.a = matrix(bf16, m, k, form.k_major, 8),
                  .b = matrix(bf16, k, n, !form.k_major, 8),
                  .out = matrix(form.out, m, n),
                  .tuning = {.operation = ops::refitted(family, width, cluster).name(),
                             .swap = form.swap,
                             .max_sms = cluster.m * cluster.n},
                  .c_is_out = form.adds};
    EXPECT_TRUE(computes(spec)) << spec.tuning.operation << " at " << m << "x" << n;
  }
}

TEST(Fitted, TilesGiveTheProductAtEveryWidth) { expect_each_width(*families().front(), {}); }

// A tile that read its neighbour's columns of `c` would find them already overwritten.
TEST(Fitted, TilesAddIntoTheirOwnColumnsAlone) {
  expect_each_width(*families().back(), {.k_major = false, .swap = true, .adds = true}, 48);
}

class FullFitted : public ::testing::TestWithParam<const ConfiguredGemm*> {};

TEST_P(FullFitted, GivesTheProductAtEveryWidthInEveryForm) {
  for (const Form& form : {Form{},
                           {.k_major = false, .adds = true},
                           {.swap = true},
                           {.out = f32},
                           {.short_of = 3},
                           {.swap = true, .short_of = 5}})
    expect_each_width(*GetParam(), form);
}

INSTANTIATE_TEST_SUITE_P(, FullFitted, ::testing::ValuesIn(families()), OperationName{});

TEST(Fitted, VariantsAreFoundByNameAndShareOneKernel) {
  const auto kernel = [](std::string_view name) {
    GemmCall call = gemm_call({1024, 1024, 1024});
    call.options.tuning = {.operation = name, .swap = false};
    return ops::rehearse(call, "90").kernels.at(0).code;
  };
  EXPECT_EQ(kernel("gemm_128x208x64_2x1_cooperative_of256"),
            kernel("gemm_128x256x64_1x1_cooperative_of256"));
  for (const char* name :
       {"gemm_128x128x64_2x1_cooperative_of256", "gemm_128x200x64_2x1_cooperative_of256",
        "gemm_128x208x64_0x1_cooperative_of256", "gemm_128x208x64_4x4_cooperative_of256",
        "gemm_128x0208x64_2x1_cooperative_of256", "gemm_128x208x64_2x1_cooperative", "gemm_"})
    EXPECT_EQ(gemm_manifest().find(name), nullptr) << name;
}

}  // namespace
}  // namespace estoc::testing
