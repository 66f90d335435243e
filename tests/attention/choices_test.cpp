// What the planner chooses for attentions too large to simulate, and how it deals their works.
#include <gmock/gmock.h>

#include <map>
#include <numeric>

#include "estoc/core/numbers.hpp"
#include "ops/attention/design.hpp"
#include "runtime/simulated_device.hpp"

namespace estoc::testing {
namespace {

using ::testing::HasSubstr;

AttentionCall call_of(const ops::AttentionSizes& sizes, bool causal = false) {
  const auto dense = [&](int64_t heads, int64_t length, int64_t dim) {
    ArrayView view = TensorView<bf16, 4>{nullptr, {sizes.batches, heads, length, dim}, {}};
    runtime::make_row_major(view);
    return view;
  };
  return {dense(sizes.heads, sizes.queries, sizes.dim),
          dense(sizes.key_heads, sizes.keys, sizes.dim),
          dense(sizes.key_heads, sizes.keys, sizes.value_dim),
          dense(sizes.heads, sizes.queries, sizes.value_dim),
          {.causal = causal}};
}

TEST(AttentionChoice, SplitsAndPacksToDecodeOneLongSequence) {
  for (const char* gpu : {"80", "86", "90", "120"}) {
    const Explanation found = explain(call_of({1, 32, 8, 1, 32768, 128, 128}), gpu);
    EXPECT_GE(found.chosen.value_or(Candidate{}).split_k, 8) << found.text();
    EXPECT_THAT(found.description, HasSubstr("4 heads packed"));
    EXPECT_LT(found.workspace_bytes, 2 << 20);
  }
}

TEST(AttentionChoice, NeedsNoWorkspaceForLongSequences) {
  for (const bool causal : {false, true}) {
    const Explanation found =
        explain(call_of({2, 16, 16, 1 << 20, 1 << 20, 128, 128}, causal), "90");
    EXPECT_THAT(found.description, HasSubstr("wgmma"));
    EXPECT_EQ(found.workspace_bytes, 0);
  }
}

TEST(AttentionChoice, CopiesAnUnalignedInputOfAnySize) {
  const Explanation found = explain(call_of({64, 8, 8, 1, 1 << 22, 100, 128}), "90");
  EXPECT_THAT(found.copies, ::testing::ElementsAre("q padded", "k padded"));
}

struct Dealt {
  std::map<std::array<int, 3>, int> keys;  ///< That each batch, head and query is given.
  std::vector<int> steps;                  ///< Of each taker.
};

Dealt deal(const AttentionCall& call, bool counts_keys) {
  const ops::AttentionArrays arrays(call);
  const runtime::DeviceInfo device = runtime::simulated_info(hopper);
  const ops::AttentionProblem problem(arrays, device);
  const ops::AttentionDesign design = survey_attention(problem, call.options.tuning).designs.at(0);
  const attend::WorkList list = work_list(problem, design);
  const attend::Tiling& tiling = design.config.tiling;
  Dealt dealt{{}, std::vector<int>(list.takers)};
  for (uint32_t block = 0; block < list.takers * tiling.cluster; ++block) {
    const uint32_t taker = block / tiling.cluster;
    for (uint32_t round = 0; list.number(taker, round) < list.works; ++round) {
      const attend::Work work =
          list.work(list.number(taker, round), tiling.keys, design.config.causal, tiling.cluster,
                    block % tiling.cluster);
      dealt.steps[taker] += (work.stop_key - work.first_key) / tiling.keys;
      for (int row = 0; row < tiling.rows && counts_keys; ++row) {
        const auto [head, query, exists] = list.row(work, row);
        const int seen = work.end_key - (design.config.causal ? list.lag(row) : 0);
        if (!exists) continue;
        dealt.keys[{work.batch, head, query}] +=
            std::max(std::min(seen, work.stop_key) - std::max(work.first_key, 0), 0);
      }
    }
  }
  return dealt;
}

TEST(AttentionWorks, GiveEachQueryEachOfItsKeysOnce) {
  const ops::AttentionSizes sizes{3, 6, 2, 700, 60000, 64, 64};
  for (const auto* operation : ops::attention_operations()) {
    for (const int splits : {1, 7}) {
      AttentionCall call = call_of(sizes, operation->tiling.cluster == 1);
      call.options.tuning = {operation->name(), splits, splits == 1 ? 3 : 1, 6};
      const Dealt dealt = deal(call, true);
      ASSERT_EQ(std::ssize(dealt.keys), sizes.rows()) << operation->name();
      for (const auto& [at, keys] : dealt.keys)
        ASSERT_EQ(keys, sizes.keys - (call.options.causal ? sizes.queries - 1 - at[2] : 0));
    }
  }
}

TEST(AttentionWorks, OfACausalCallAreDealtEvenly) {
  for (const auto& [heads, length] :
       {std::pair{32, 8192}, {512, 1024}, {64, 4096}, {16, 16384}, {100, 2500}, {24, 32768}}) {
    const std::vector steps =
        deal(call_of({1, heads, heads, length, length, 128, 128}, true), false).steps;
    const double mean = std::reduce(steps.begin(), steps.end(), 0.0) / double(steps.size());
    EXPECT_LT(std::ranges::max(steps), 1.05 * mean) << heads << " " << length;
  }
}

}  // namespace
}  // namespace estoc::testing
