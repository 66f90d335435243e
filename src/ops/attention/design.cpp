// Lists an attention's designs, and orders the chosen one's works.
#include "ops/attention/design.hpp"

#include <algorithm>

#include "ops/attention/cost.hpp"
#include "ops/gemm/candidates.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

constexpr const char* call = AttentionArrays::call;
constexpr int max_splits = 1024;
constexpr const char* too_many = "There are too many packed heads, or splits.";

bool stores_vectors(const ArrayView& out) {
  bool can = out.strides[3] == 1 && out.extents[3] % 4 == 0 && misalignment(out) % 8 == 0;
  for (int axis = 0; axis < 3; ++axis)
    can = can && (out.extents.at(axis) == 1 || out.strides.at(axis) % 4 == 0);
  return can;
}

int padded(int64_t dim) { return round_up(std::max(int(dim), 1), attend::dim_multiple); }

void check_overrides(const AttentionTuning& tuning, const AttentionSizes& sizes) {
  if (tuning.splits < 0 || tuning.splits > max_splits)
    refuse(call, "splits is ", tuning.splits, "; it must be from 0 to ", max_splits);
  check_tuning(call, {.max_sms = tuning.max_sms});
  const int pack = tuning.packed_heads;
  if (pack < 0 || (pack > 0 && sizes.group() % pack != 0)) {
    refuse(call, "packed_heads is ", pack, "; it must divide the ", sizes.group(),
           " query heads of each key head");
  }
  if (!tuning.operation.empty() && attention_manifest().find(tuning.operation) == nullptr)
    refuse(call, "the operation is '", tuning.operation, "'; it must be in attention's manifest");
}

AttentionDesign make_design(const AttentionProblem& problem, const AttentionOperation& operation,
                            int pack, int splits) {
  const AttentionSizes& sizes = problem.sizes;
  const attend::Tiling& tiling = operation.tiling;
  attend::Config config = problem.config;
  config.tiling = tiling;
  if (splits > 1) {
    config.output = attend::Output::parts;
    config.out_type = DataType::f32;
  }
  const int64_t tile_queries = std::min<int64_t>(tiling.rows / pack, sizes.queries);
  const int64_t query_tiles = ceil_div(sizes.queries, tile_queries * tiling.cluster);
  const int64_t slots = tiling.cluster > 1
                            ? std::min(problem.device->resident_clusters[0].at(tiling.cluster),
                                       ceil_div(problem.sm_count, tiling.cluster))
                            : problem.sm_count * attend::Resources(config).blocks_per_sm;
  // Lengths are not known here. If works may be long, the GPU's own dealing of blocks evens them.
  const bool uneven = problem.has_lengths && sizes.keys >= int64_t{1024} * splits;
  return {.operation = &operation,
          .config = config,
          .pack = pack,
          .splits = splits,
          .tile_queries = tile_queries,
          .query_tiles = query_tiles,
          .works = sizes.batches * sizes.heads / pack * query_tiles * splits,
          .slots = std::max<int64_t>(slots, 1),
          .persistent = tiling.wgmma && !uneven};
}

/// No split, and those that just fill a few waves of blocks.
std::vector<int> splits_to_try(const AttentionProblem& problem, const AttentionDesign& whole) {
  constexpr int most_waves = 4;
  const int64_t steps = ceil_div<int64_t>(problem.sizes.keys, whole.config.tiling.keys);
  std::vector counts{1};
  for (int waves = 1; waves <= most_waves; ++waves) {
    const int64_t most = std::min<int64_t>({waves * whole.slots / whole.works, steps, max_splits});
    if (most <= counts.back()) continue;
    const int count = int(ceil_div(steps, ceil_div(steps, most)));
    if (count > counts.back()) counts.push_back(count);
  }
  return counts;
}

/// Gives the reason if it adds none.
const char* add_designs(std::vector<AttentionDesign>& designs, const AttentionProblem& problem,
                        const AttentionOperation& operation, const AttentionTuning& tuning) {
  const AttentionSizes& sizes = problem.sizes;
  attend::Config config = problem.config;
  config.tiling = operation.tiling;
  if (const char* broken = attend::verdict(config).sentence) return broken;
  const bool empty = std::min({sizes.keys, sizes.dim, sizes.value_dim}) == 0;
  if (config.tiling.wgmma && empty) return "TMA cannot address an empty operand.";
  if (!config.tiling.wgmma && config.architecture == hopper && !empty && tuning.operation.empty())
    return "Hopper takes mma.sync only by name, or for an empty operand.";
  const std::size_t before = designs.size();
  for (int pack = 1; pack <= std::min<int64_t>(sizes.group(), config.tiling.rows); ++pack) {
    if (tuning.packed_heads > 0 ? pack != tuning.packed_heads : sizes.group() % pack != 0) continue;
    for (const int splits :
         tuning.splits > 0 ? std::vector{tuning.splits}
                           : splits_to_try(problem, make_design(problem, operation, pack, 1))) {
      // The kernel that merges counts each row's vectors in 31 bits.
      if (splits > 1 && sizes.rows() * std::max(splits, attend::max_dim / 4) >> 31 != 0) continue;
      AttentionDesign& design = designs.emplace_back(make_design(problem, operation, pack, splits));
      design.microseconds = predicted_microseconds(problem, design);
    }
  }
  return designs.size() > before ? nullptr : too_many;
}

void set_sections(attend::WorkList& list, int64_t units, int64_t section_units) {
  list.last_section = uint32_t((units - 1) / section_units);
  list.section_units = Divisor(section_units);
  list.section_tiles = Divisor(section_units * list.query_tiles);
  list.last_section_units = Divisor(units - list.last_section * section_units);
}

/// The keys that the busiest taker passes, in as many rounds as show a lasting imbalance.
int64_t busiest_keys(const attend::WorkList& list, int step_keys) {
  constexpr uint32_t rounds = 64;
  int64_t busiest = 0;
  for (uint32_t taker = 0; taker < list.takers; ++taker) {
    int64_t keys = 0;
    for (uint32_t round = 0; round < rounds && list.number(taker, round) < list.works; ++round) {
      const attend::Work work = list.work(list.number(taker, round), step_keys, true);
      keys += work.stop_key - work.first_key + step_keys / 2;
    }
    busiest = std::max(busiest, keys);
  }
  return busiest;
}

}  // namespace

AttentionProblem::AttentionProblem(const AttentionArrays& arrays, const runtime::DeviceInfo& device)
    : sizes(arrays.sizes()), has_lengths(arrays[lengths_buffer] != nullptr), device(&device) {
  const AttentionTuning& tuning = arrays.options->tuning;
  const ArrayView& out = *arrays[out_buffer];
  config = {.architecture =
                planned_architecture({.architecture = tuning.architecture}, device, "attention"),
            .type = arrays[query_buffer]->type,
            .out_type = out.type,
            .dim = padded(sizes.dim),
            .value_dim = padded(sizes.value_dim),
            .causal = arrays.options->causal && sizes.queries > 1,
            .output = stores_vectors(out) ? attend::Output::vectors : attend::Output::elements};
  sm_count = tuning.max_sms > 0 ? std::min(tuning.max_sms, device.sm_count) : device.sm_count;
}

std::string AttentionDesign::description() const {
  return text(operation->name(), pack > 1 ? text(", ", pack, " heads packed") : "",
              splits > 1 ? text(", keys split ", splits, " ways") : "");
}

AttentionSurvey survey_attention(const AttentionProblem& problem, const AttentionTuning& tuning) {
  check_overrides(tuning, problem.sizes);
  AttentionSurvey survey;
  for (const AttentionOperation* operation : attention_operations()) {
    if (!tuning.operation.empty() && operation->name() != tuning.operation) continue;
    if (const char* reason = add_designs(survey.designs, problem, *operation, tuning))
      survey.excluded.push_back({operation->name(), reason});
  }
  if (survey.designs.empty()) {
    refuse(call, tuning.operation.empty() ? "no operation can" : text(tuning.operation, " cannot"),
           " take this call. ", tuning.operation.empty() ? too_many : survey.excluded[0].reason);
  }
  std::ranges::stable_sort(survey.designs, {}, &AttentionDesign::microseconds);
  return survey;
}

attend::WorkList work_list(const AttentionProblem& problem, const AttentionDesign& design) {
  const AttentionSizes& sizes = problem.sizes;
  attend::WorkList list{};
  list.works = uint32_t(design.works);
  list.takers = uint32_t(design.persistent ? std::min(design.works, design.slots) : design.works);
  list.batches = int(sizes.batches);
  list.queries = int(sizes.queries);
  list.keys = int(sizes.keys);
  list.tile_queries = int(design.tile_queries);
  list.query_tiles = uint32_t(design.query_tiles);
  list.splits = Divisor(design.splits);
  list.batch_units = Divisor(sizes.heads / design.pack);
  list.pack = Divisor(design.pack);
  list.group = Divisor(sizes.group());
  const int64_t units = sizes.batches * sizes.heads / design.pack;
  set_sections(list, units, 1);
  if (!design.config.causal || design.query_tiles == 1) return list;

  // What all multiprocessors read lies in both halves of L2, and queries and results pass through.
  const int64_t head_bytes = std::max<int64_t>(2 * sizes.keys * (sizes.dim + sizes.value_dim), 1);
  const int64_t heads = std::max<int64_t>(int64_t(problem.device->l2_bytes) / 3 / head_bytes, 1);
  const int64_t most = std::min(heads * sizes.group() / design.pack, units);
  set_sections(list, units, most);
  if (list.takers == list.works) return list;
  // Some sizes fall into step with the blocks, so that the same ones always get the long tiles.
  constexpr int64_t trials = 6;
  const int step_keys = design.config.tiling.keys;
  int64_t least = busiest_keys(list, step_keys);
  for (int64_t trial = 1; trial <= trials; ++trial) {
    attend::WorkList other = list;
    const int64_t size = trial == trials ? most + 1 : most - trial * ceil_div(most, 2 * trials);
    set_sections(other, units, std::clamp<int64_t>(size, 1, units));
    if (const int64_t keys = busiest_keys(other, step_keys); keys < least) {
      least = keys;
      list = other;
    }
  }
  return list;
}

}  // namespace estoc::ops
