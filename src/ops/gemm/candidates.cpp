// Tries each operation of the manifest on a problem, in both orientations and with each split.
#include "ops/gemm/candidates.hpp"

#include <algorithm>

#include "ops/gemm/all_threads_cost.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/operands.hpp"

namespace estoc::ops {
namespace {

static_assert(GemmResources::max_cluster <= runtime::DeviceInfo::max_cluster);

int64_t resident_clusters(const GemmConfig& config, int parts, const runtime::DeviceInfo& device,
                          int max_sms) {
  if (config.loop == Loop::all_threads) {
    return config.blocks_per_sm *
           (max_sms == 0 ? device.sm_count : std::min(max_sms, device.sm_count));
  }
  // A persistent grid leaves a multiprocessor's second place to the next kernel.
  const int per_sm = config.split == Split::cluster ? config.blocks_per_sm : 1;
  const int blocks = cluster_blocks(config, parts);
  const int resident = device.resident_clusters[per_sm - 1][blocks];
  return max_sms == 0 ? resident : std::min(resident, std::max(max_sms / blocks, 1) * per_sm);
}

/// The numbers of parts worth trying.
std::vector<int> splits(const GemmConfig& config, const GemmGrid& whole, int64_t resident,
                        int wanted) {
  std::vector<int> parts;
  if (config.split == Split::cluster) {
    // A store to another block is an illegal instruction in a cluster of one.
    for (int count = 2; count <= GemmResources::max_cluster; ++count) parts.push_back(count);
  } else if (config.split == Split::workspace) {
    const int64_t filling = std::max<int64_t>(std::min(resident / whole.tiles, whole.steps), 2);
    // As many as fill one wave, or a few that even out several waves.
    parts = {wanted > 0 ? wanted : static_cast<int>(filling)};
    for (int count = parts.front() + 1; count <= 4; ++count) parts.push_back(count);
  } else {
    parts = {1};
  }
  std::erase_if(parts, [&](int count) {
    return count > whole.steps || (wanted > 0 && count != wanted) || whole.tiles * count >> 31 > 0;
  });
  return parts;
}

/// The choices of whether to swap the operands, and whether to read skewed rows in place.
std::vector<std::pair<bool, bool>> forms(const GemmTraits& traits, const GemmTuning& tuning,
                                         Loop loop) {
  std::vector<std::pair<bool, bool>> all;
  for (const bool swap : {false, true}) {
    if (tuning.swap.value_or(swap) != swap) continue;
    const bool possible = loop == Loop::producer_consumer && can_skew(traits, swap);
    if (!possible || !tuning.in_place.value_or(false)) all.emplace_back(swap, false);
    if (possible && tuning.in_place.value_or(true)) all.emplace_back(swap, true);
  }
  return all;
}

void check_tuning(const GemmTuning& tuning) {
  if (!tuning.operation.empty() && gemm_manifest().find(tuning.operation) == nullptr) {
    refuse("gemm", "the operation is '", tuning.operation,
           "'; it must be a name in the manifest, such as ",
           gemm_manifest().operations().front()->name());
  }
  if (tuning.split_k < 0) refuse("gemm", "split_k is ", tuning.split_k, "; it may not be negative");
  if (tuning.max_sms < 0) refuse("gemm", "max_sms is ", tuning.max_sms, "; it may not be negative");
}

/// The architecture to plan for. The GPU must be able to run its kernels.
int planned_architecture(const GemmTuning& tuning, const runtime::DeviceInfo& device) {
  const int wanted =
      tuning.architecture != 0 ? tuning.architecture : runtime::requested_architecture();
  if (wanted == 0) return device.architecture;
  if (wanted < oldest_architecture) {
    refuse("gemm", "the architecture is ", wanted, "; it must be 80 or later");
  }
  if (wanted == hopper ? device.architecture != hopper
                       : sm_shared_bytes(wanted) > sm_shared_bytes(device.architecture)) {
    refuse("gemm", "the architecture is ", wanted, ", whose kernels need ",
           wanted == hopper ? "wgmma" : "more shared memory", "; the GPU is ", device.name,
           ", of architecture ", device.architecture);
  }
  return wanted;
}

}  // namespace

std::vector<GemmCandidate> gemm_candidates(const GemmTraits& traits,
                                           const runtime::DeviceInfo& device,
                                           const GemmTuning& tuning) {
  check_tuning(tuning);
  const int architecture = planned_architecture(tuning, device);
  std::vector<GemmCandidate> candidates;
  const char* reason =
      "K has too few steps for that many parts, or the operation cannot make them.";
  for (const auto& operation : gemm_manifest().operations()) {
    if (!tuning.operation.empty() && operation->name() != tuning.operation) continue;
    GemmConfig plain = static_cast<const GemmOperation&>(*operation).config();
    plain.architecture = architecture;
    // Hopper takes the other loop only by name.
    if (tuning.operation.empty() && plain.loop != GemmConfig{architecture}.loop) continue;
    for (const auto& [swap, skewed] : forms(traits, tuning, plain.loop)) {
      const GemmConfig config = specialise(plain, traits, swap, skewed);
      if (const char* refused = refusal(config)) {
        if (!tuning.operation.empty()) reason = refused;
        continue;
      }
      const GemmSize size = kernel_size(traits, config);
      const int64_t unsplit = resident_clusters(config, 1, device, tuning.max_sms);
      if (unsplit == 0) continue;
      const GemmGrid whole(config, size, 1, unsplit);
      if (whole.streamed_tiles * whole.steps >> 30 > 0) continue;
      for (const int parts : splits(config, whole, unsplit, tuning.split_k)) {
        const int64_t resident = resident_clusters(config, parts, device, tuning.max_sms);
        if (resident == 0) continue;
        const GemmGrid grid(config, size, parts, resident);
        candidates.push_back({operation.get(), config, grid,
                              config.loop == Loop::all_threads
                                  ? predict_all_threads(config, grid, traits, device)
                                  : predict_microseconds(config, grid, traits, device)});
      }
    }
  }
  if (candidates.empty()) {
    refuse("gemm", tuning.operation.empty() ? "the manifest" : tuning.operation,
           " cannot run K = ", traits.size.k, " with split_k = ", tuning.split_k, ". ", reason);
  }
  return candidates;
}

}  // namespace estoc::ops
