// Tries each operation of the manifest on a problem, in both orientations and with each split.
#include "ops/gemm/candidates.hpp"

#include <algorithm>

#include "ops/gemm/all_threads_cost.hpp"
#include "ops/gemm/cost.hpp"
#include "ops/gemm/custom.hpp"
#include "ops/gemm/dealing.hpp"
#include "ops/gemm/fitting.hpp"
#include "ops/gemm/thin.hpp"
#include "ops/gemm/tiny.hpp"
#include "ops/operands.hpp"

namespace estoc::ops {
namespace {

static_assert(GemmResources::max_cluster <= runtime::DeviceInfo::max_cluster);

/// A batch of wide matrices of one tile each waits for memory, which serves multiprocessors
/// unevenly. With blocks of only two tiles, the GPU deals more of them to the quicker ones.
int64_t launched_clusters(const GemmConfig& config, const GemmTraits& traits, const GemmGrid& whole,
                          const GemmTuning& tuning, int64_t resident) {
  const bool brief = config.loop == Loop::all_threads && config.blocks_per_sm > 1 &&
                     is_wide(config.a.type) && config.split == Split::none &&
                     whole.matrix_tiles == 1 && !traits.listed && tuning.max_sms == 0;
  return brief ? std::max(resident, whole.tiles / 2) : resident;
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
    // As many as fill one wave, a few that even out several waves, or fewer that are soon added.
    parts = {wanted > 0 ? wanted : static_cast<int>(filling)};
    while (parts.back() < 4) parts.push_back(parts.back() + 1);
    while (parts.back() > 32) parts.push_back(parts.back() - parts.back() / 2);
  } else {
    parts = {1};
  }
  std::erase_if(parts, [&](int count) {
    return count > whole.steps || (wanted > 0 && count != wanted) || whole.tiles * count >> 31 > 0;
  });
  return parts;
}

/// Whether it can multiply the classes of `dealing`, whose sums are always in the workspace.
bool takes_classes(const GemmConfig& config) {
  return config.split == Split::none || config.split == Split::workspace;
}

/// The choices of whether to swap the operands, and whether to read unaligned lines in place.
std::vector<std::pair<bool, bool>> forms(const GemmTraits& traits, const GemmTuning& tuning,
                                         const GemmConfig& plain) {
  std::vector<std::pair<bool, bool>> all;
  // Packed weights are the kernel's A, and its triangle is the lower one.
  const bool fixed = traits.packed_side() >= 0 || traits.triangle != 0;
  for (const bool swap : {false, true}) {
    if (tuning.swap.value_or(fixed ? traits.packed_side() == 1 || traits.triangle < 0 : swap) !=
        swap)
      continue;
    const bool deals = can_deal(traits, swap) && (takes_classes(plain) || tuning.in_place == true);
    const bool possible =
        deals || (plain.loop == Loop::producer_consumer && can_skew(traits, swap));
    if (!possible || !tuning.in_place.value_or(false)) all.emplace_back(swap, false);
    if (possible && tuning.in_place.value_or(true)) all.emplace_back(swap, true);
  }
  return all;
}

int kinds_of(const GemmConfig& config, const GemmTraits& traits) {
  if (is_narrow(config)) {
    return Extras::narrow | (decodes_a(config) ? Extras::decoded : 0) |
           (config.promotion > 0 ? Extras::promoted : 0);
  }
  if (config.loop == Loop::producer_consumer && is_wide(config.a.type)) return Extras::doubles;
  if (!traits.is_plain()) return Extras::others;
  return traits.is_aligned() ? Extras::aligned : Extras::unaligned;
}

bool is_tried(const GemmConfig& config, const GemmTraits& traits, Extras extras) {
  if (config.skewed) return extras.skews;
  if ((extras.kinds & kinds_of(config, traits)) == 0) return false;
  if (!traits.is_plain() && !reads_triangle(config)) return true;
  const bool staged = config.split == Split::none || config.split == Split::stream;
  return extras.scatters || !staged || traits.store[config.swap ? 1 : 0] != Store::elements ||
         traits.store[config.swap ? 0 : 1] == Store::elements;
}

/// Why Hopper's loop cannot take operands that are left wide, in a caller's terms; or null.
const char* type_misfit(const GemmConfig& config) {
  if (config.loop != Loop::producer_consumer || config.architecture != hopper) return nullptr;
  if (config.a.type == DataType::f32 || config.a.type == DataType::c64) {
    return "Its loop takes float32 and complex64 only as parts, which need a K of at least 256 and "
           "room in the workspace.";
  }
  return config.a.singly || config.b.singly
             ? "Its loop takes float64 only in lines that start at multiples of 16 bytes."
             : nullptr;
}

/// Why a config that has kernels has none for the call's epilogue or list; or null.
const char* misfit(const GemmConfig& config, const GemmTraits& traits) {
  if (traits.listed && config.split != Split::none)
    return "Products that share a launch take no split of K.";
  if (traits.triangle == (config.swap ? 1 : -1)) {
    return "The operands are swapped for an upper triangle, and not for a lower one.";
  }
  if (const auto& windows = traits.windows) {
    if (config.loop != windows->loop) return "The convolution is laid out for the other loop.";
    // A step that ran on into the next group's channels would pass on their NaNs.
    if (windows->grouped && config.loop == Loop::producer_consumer && !windows->form.along_k &&
        windows->channels % config.tile.k != 0)
      return "The tile's K must divide the channels of a group.";
  }
  if (!traits.fused) return nullptr;
  if (traits.packed_side() >= 0 && !has_packed_a(config)) {
    return "Packed weights must be the kernel's A, so the operands are swapped if b is packed, and "
           "only then.";
  }
  if (is_fitted(config)) return "A fitted tile takes no traced epilogue.";
  if (traits.fused->needs_tiles() &&
      (config.split == Split::cluster || config.split == Split::workspace)) {
    return "This epilogue needs whole tiles, so the split of K must be none or stream.";
  }
  int bytes = 0;
  for (const auto& [fold, axis] : traits.fused->folds)
    bytes += fold_scratch_bytes(result_config(config), fold, axis);
  return bytes > GemmResources(config).warp_buffer_bytes()
             ? "The tile has no room for the epilogue's reductions."
             : nullptr;
}

/// Gives the reason if it adds none.
std::string add_custom(std::vector<GemmCandidate>& candidates, const CustomGemm& operation,
                       const GemmProblem* piece, const runtime::DeviceInfo& device,
                       const GemmTuning& tuning) {
  if (piece == nullptr) return "A custom operation needs to see the operands.";
  if (piece->fusion)
    return "A custom operation takes no epilogue, groups, second b or narrow format.";
  if (bytes_of(piece->a.view.type) != 2 || !piece->is_loose(0) || !piece->is_loose(1)) {
    return "A custom operation takes only operands of 16 bits, with no triangle.";
  }
  if (tuning.swap.value_or(false) || tuning.split_k > 1) {
    return "The planner cannot swap or split a custom operation.";
  }
  const GemmOperands operands = custom_operands(*piece, device);
  if (std::string reason = operation.check(operands); !reason.empty()) return reason;
  const double microseconds = operation.microseconds(operands);
  if (!(microseconds >= 0)) return "Its estimate of its time is negative, or not a number.";
  candidates.push_back(untiled(operation, microseconds));
  return "";
}

}  // namespace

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

void check_tuning(const char* call, const GemmTuning& tuning) {
  if (tuning.split_k < 0) refuse(call, "split_k is ", tuning.split_k, "; it may not be negative");
  if (tuning.max_sms < 0) refuse(call, "max_sms is ", tuning.max_sms, "; it may not be negative");
}

int planned_architecture(const GemmTuning& tuning, const runtime::DeviceInfo& device,
                         const char* call) {
  const int wanted =
      tuning.architecture != 0 ? tuning.architecture : runtime::requested_architecture();
  if (wanted == 0) return device.architecture;
  if (wanted < oldest_architecture) {
    refuse(call, "the architecture is ", wanted, "; it must be 80 or later");
  }
  if (wanted == hopper ? device.architecture != hopper
                       : sm_shared_bytes(wanted) > sm_shared_bytes(device.architecture)) {
    refuse(call, "the architecture is ", wanted, ", whose kernels need ",
           wanted == hopper ? "wgmma" : "more shared memory", "; the GPU is ", device.name,
           ", of architecture ", device.architecture);
  }
  return wanted;
}

const char* add_configured(std::vector<GemmCandidate>& candidates, const ConfiguredGemm& operation,
                           const GemmTraits& given, const runtime::DeviceInfo& device,
                           const GemmTuning& tuning, Extras extras) {
  const std::size_t before = candidates.size();
  const char* reason =
      "K has too few steps for that many parts, or the operation cannot make them.";
  GemmConfig plain = operation.config();
  plain.architecture = tuning.architecture;
  for (const auto& [swap, in_place] : forms(given, tuning, plain)) {
    const bool dealt = in_place && can_deal(given, swap);
    const auto classes = dealt ? std::optional(dealt_traits(given, swap)) : std::nullopt;
    const GemmTraits& traits = classes ? *classes : given;
    const GemmConfig config = specialise(plain, traits, swap, in_place && !dealt);
    const char* refused = type_misfit(config);
    if (refused == nullptr) refused = refusal(config);
    if (refused == nullptr) refused = misfit(config, traits);
    if (dealt && !takes_classes(config))
      refused = "With its split of K, it cannot read lines that run across K in place.";
    if (refused != nullptr) {
      reason = refused;
      continue;
    }
    if (dealt ? !extras.deals : !is_tried(config, traits, extras)) {
      reason = "It takes this problem's form only by name.";
      continue;
    }
    const GemmSize size = kernel_size(traits, config);
    const int64_t unsplit = resident_clusters(config, 1, device, tuning.max_sms);
    if (unsplit == 0) {
      reason = "The GPU cannot run a cluster of that size.";
      continue;
    }
    const GemmGrid whole(config, size, 1, unsplit);
    if (extras.fits && tuning.split_k <= 1) {
      std::ranges::move(best_fits({&operation, config, whole, 0}, traits, device, tuning.max_sms),
                        std::back_inserter(candidates));
      continue;
    }
    for (const int parts : splits(config, whole, unsplit, tuning.split_k)) {
      const int64_t resident = resident_clusters(config, parts, device, tuning.max_sms);
      if (resident == 0) continue;
      const GemmGrid grid(config, size, parts,
                          launched_clusters(config, traits, whole, tuning, resident));
      const double microseconds =
          config.loop == Loop::all_threads || is_wide(config.a.type)
              ? predict_all_threads(config, grid, traits, device)
              : predict_microseconds(config, grid, traits.seen_by(config.loop), device);
      candidates.push_back({&operation, config, grid,
                            microseconds + (dealt ? undealing_microseconds(given, swap) : 0),
                            dealt});
    }
  }
  return candidates.size() > before ? "" : reason;
}

GemmSurvey survey_gemm(const GemmTraits& traits, const GemmProblem* piece,
                       const runtime::DeviceInfo& device, GemmTuning tuning) {
  const bool named = !tuning.operation.empty();
  const std::vector<const Operation*> operations =
      named ? std::vector<const Operation*>{&gemm_manifest().at(tuning.operation)}
            : gemm_manifest().operations();
  check_tuning("gemm", tuning);
  tuning.architecture = planned_architecture(tuning, device);
  GemmSurvey survey;
  for (std::size_t index = 0; index < operations.size(); ++index) {
    const Operation* operation = operations[index];
    const auto* configured = dynamic_cast<const ConfiguredGemm*>(operation);
    std::string reason;
    if (const auto* tiny = dynamic_cast<const TinyGemm*>(operation)) {
      reason = add_tiny(survey.candidates, *tiny, piece, device, tuning);
    } else if (const auto* thin = dynamic_cast<const ThinGemm*>(operation)) {
      reason = add_thin(survey.candidates, *thin, piece, traits, device, tuning);
    } else if (configured == nullptr) {
      reason = add_custom(survey.candidates, static_cast<const CustomGemm&>(*operation), piece,
                          device, tuning);
    } else if (!named && !traits.windows && tuning.architecture == hopper &&
               bytes_of(traits.inputs[0].format.type) <= 2 &&
               configured->config().loop == Loop::all_threads) {
      reason = "Hopper takes the all_threads loop only by name, or for 32 bits and more.";
    } else {
      Extras extras =
          named || index >= built_ins().size() ? every_extra : built_ins()[index].extras;
      extras.scatters = extras.scatters || tuning.swap.has_value();
      reason = add_configured(survey.candidates, *configured, traits, device, tuning, extras);
    }
    if (!reason.empty()) survey.excluded.emplace_back(operation, std::move(reason));
  }
  if (survey.candidates.empty()) {
    refuse("gemm", named ? tuning.operation : "the manifest", " cannot run ",
           tuning.split_k > 0
               ? runtime::text("K = ", traits.size.k, " with split_k = ", tuning.split_k)
               : "this problem",
           ". ", survey.excluded.front().second);
  }
  return survey;
}

}  // namespace estoc::ops
