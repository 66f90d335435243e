// Whether a kernel can have a `GemmConfig`, and if not, why.
#pragma once

#include "estoc/core/rules.hpp"
#include "estoc/isa/type_names.hpp"
#include "estoc/kernel/gemm/resources.hpp"

namespace estoc {

template <int Broken>
ESTOC_HOST_DEVICE constexpr Verdict producer_consumer_rules(const GemmConfig& config) {
  const auto [m, n, k] = config.tile;
  const auto [cluster_m, cluster_n] = config.cluster;
  ESTOC_REFUSE_IF(config.architecture != hopper,
                  "Only architecture 90 has the producer_consumer loop.");
  ESTOC_REFUSE_IF(config.a.type == DataType::f32 || config.a.type == DataType::c64,
                  "float32 operands need .loop = Loop::all_threads. So do complex64 ones.");
  ESTOC_REFUSE_IF(config.a.singly || config.b.singly, "TMA needs lines aligned to 16 bytes.");
  ESTOC_REFUSE_IF(config.consumers < 1 || config.consumers > 4,
                  "There must be from 1 to 4 consumers.");
  ESTOC_REFUSE_IF(config.blocks_per_sm < 1 || config.blocks_per_sm > 2,
                  "blocks_per_sm must be 1 or 2.");
  ESTOC_REFUSE_IF(config.ping_pong && (config.consumers != 2 || config.split != Split::none),
                  "Ping-pong needs two consumers and no split of K.");
  ESTOC_REFUSE_IF(
      m < 64 || m > 256 || m % (64 * team_size(config)) != 0,
      "The tile's M must be at most 256, and give each consumer a multiple of 64 rows.");
  ESTOC_REFUSE_IF(n < 8 || n > 256 || n % 8 != 0,
                  "The tile's N must be a multiple of 8 up to 256.");
  const int line_k = full_line_bytes / bytes_of(config.a.type);
  ESTOC_REFUSE_IF(k < line_k || k > 4 * line_k || k % line_k != 0,
                  "The tile's K must be a multiple of 64 up to 256; for other sizes than 16 bits, "
                  "of as many bytes.");
  ESTOC_REFUSE_IF(
      cluster_m < 1 || cluster_n < 1 || int64_t{cluster_m} * cluster_n > GemmResources::max_cluster,
      "A cluster must have from 1 to 8 blocks.");
  ESTOC_REFUSE_IF(config.split == Split::cluster && cluster_m * cluster_n > 1,
                  "A cluster can split K or multicast, but not both.");
  ESTOC_REFUSE_IF(
      config.skewed && (!config.a.k_major || config.b.k_major || k != 64 || cluster_n != 1 ||
                        config.split == Split::workspace || config.split == Split::stream),
      "Skewed rows need K contiguous in A and not in B, a tile's K of 64, no multicast of A, and "
      "no split of K except in a cluster.");
  const int widest = config.widest;
  ESTOC_REFUSE_IF(widest != 0 && widest != 128 && widest != 160 && widest != 192 && widest != 256,
                  "widest must be 0, 128, 160, 192 or 256.");
  ESTOC_REFUSE_IF(
      is_fitted(config) && (n > widest || n < narrowest(config) || n % 16 != 0 || k != line_k),
      "A fitted tile needs a K of 64, and as its N one of the eight multiples of 16 up to widest.");
  const GemmResources needs(config);
  ESTOC_REFUSE_IF(needs.a.lines % (8 * cluster_n) != 0 || needs.b.lines % (8 * cluster_m) != 0,
                  "Each block of a cluster must load a multiple of 8 lines of a shared tile.");
  const auto [down, across] = config.warps;
  ESTOC_REFUSE_IF(is_wide(config.a.type) && (down * across != needs.tile_warps ||
                                             m % (16 * down) != 0 || n != 32 * across),
                  "For doubles, each warp must get a multiple of 16 rows, and 32 columns.");
  // ptxas also wants a single wgmma to fit in the registers that a thread starts with.
  ESTOC_REFUSE_IF(
      needs.sum_registers + needs.step_registers + 24 > needs.consumer_registers ||
          (config.promotion > 0 ? needs.promoted_columns : needs.warp_columns) / 2 + 26 >
              needs.launch_registers,
      "The tile's sums do not fit in the consumers' registers.");
  ESTOC_REFUSE_IF(
      stores_by_tma(config) && needs.warp_columns * bytes_of(config.d.type) < full_line_bytes,
      "A TMA store needs a tile whose rows have at least 128 bytes.");
  return {};
}

template <int Broken>
ESTOC_HOST_DEVICE constexpr Verdict all_threads_rules(const GemmConfig& config) {
  const auto [m, n, k] = config.tile;
  const auto [down, across] = config.warps;
  const int bytes = bytes_of(config.a.type);
  const auto fits = [](int side, int least, int most) {
    return side >= least && side <= most && (side & (side - 1)) == 0;
  };
  ESTOC_REFUSE_IF(config.cluster.m != 1 || config.cluster.n != 1 || config.ping_pong ||
                      config.split == Split::cluster || config.skewed,
                  "Clusters, ping-pong and skewed rows need Hopper's producer_consumer loop.");
  ESTOC_REFUSE_IF(!fits(down, 1, 16) || !fits(across, 1, 16) || down * across > 16,
                  "There must be 1, 2, 4, 8 or 16 warps.");
  ESTOC_REFUSE_IF(config.blocks_per_sm < 1 || config.blocks_per_sm > 48 / (down * across),
                  "blocks_per_sm must be at least 1, and come to at most 48 warps.");
  ESTOC_REFUSE_IF(!fits(m, 16 * down, 512) || !fits(n, 8 * across, 512),
                  "The tile's M and N must be powers of two up to 512, and give each warp at least "
                  "16 rows and 8 columns.");
  ESTOC_REFUSE_IF(!fits(k, 64 / bytes, 256),
                  "The tile's K must be a power of two up to 256, of at least 64 bytes.");
  const GemmResources needs(config);
  ESTOC_REFUSE_IF(lesser(m, n) * k * bytes < 16 * needs.threads,
                  "Each operand's tile must have at least 16 bytes for each thread to copy.");
  const int operand_registers = (m / down + n / across) / 2 * greater(bytes / 8, 1) +
                                (config.promotion > 0 || config.packing.sparse() ? 40
                                 : is_narrow(config)                             ? 24
                                                                                 : 0);
  ESTOC_REFUSE_IF(needs.sum_registers + operand_registers + 32 > needs.launch_registers,
                  "The tile's sums do not fit in the warps' registers.");
  return {};
}

template <int Broken>
ESTOC_HOST_DEVICE constexpr Verdict composite_rules(const GemmConfig& config) {
  const bool has_producer = config.loop == Loop::producer_consumer;
  const GemmResources needs(config);
  const GemmConfig::Input rows = config.swap ? config.b : config.a;
  const int bytes = bytes_of(config.a.type);
  const int row_tile = config.swap ? config.tile.n : config.tile.m;
  ESTOC_REFUSE_IF(
      config.paired && ((config.swap && !has_packed_a(config)) || config.split == Split::workspace),
      "Two b operands take no split through the workspace, and are swapped only if packed.");
  ESTOC_REFUSE_IF(config.paired && !config.swap &&
                      (needs.warp_columns % 16 != 0 ||
                       (has_producer && (config.tile.k * bytes != full_line_bytes ||
                                         (!config.b.k_major && config.tile.n % 128 != 0)))),
                  "Two b operands need 8 columns each for a warp; on Hopper also a tile's K of 64, "
                  "and 64 columns each unless K is contiguous.");
  ESTOC_REFUSE_IF(
      has_producer && k_teams(result_config(config)) != k_teams(config),
      "Two packed b operands each need 64 rows of the tile for each consumer of a team.");
  ESTOC_REFUSE_IF(config.skewed && is_composite(config),
                  "Skewed rows take neither groups nor two b operands.");
  ESTOC_REFUSE_IF(config.groups != Groups::none && config.split != Split::none,
                  "Groups take no split of K.");
  ESTOC_REFUSE_IF(slides_along_k(config) && (config.a.k_major || config.b.k_major),
                  "Groups of K need operands whose K is not contiguous.");
  ESTOC_REFUSE_IF(
      config.groups == Groups::rows &&
          (!rows.k_major || (config.swap && config.d.store < Store::elements)),
      "Groups of rows need K contiguous in a, and if swapped, Store::elements or columns.");
  ESTOC_REFUSE_IF((config.gathers || (config.scatters && config.windows.axes == 0)) &&
                      config.groups != Groups::rows,
                  "Only groups of rows can be gathered or scattered.");
  ESTOC_REFUSE_IF(
      config.gathers && has_producer &&
          ((config.swap ? config.cluster.m : config.cluster.n) > 1 || row_tile % 16 != 0 ||
           row_tile * config.tile.k * bytes >
               (needs.producer_registers < 40 ? 64 : 128) * full_line_bytes),
      "Gathered rows take no multicast, and must be few enough for the producer's registers.");
  return {};
}

template <int Broken>
ESTOC_HOST_DEVICE constexpr Verdict narrow_rules(const GemmConfig& config) {
  const bool has_producer = config.loop == Loop::producer_consumer;
  const GemmResources needs(config);
  const auto [m, n, k] = result_config(config).tile;
  const int bits = bits_of(config.a.type);
  const int width = config.promotion > 0 ? needs.promoted_columns : config.tile.n;
  ESTOC_REFUSE_IF(config.skewed || (bits == 8 && !(config.a.k_major && config.b.k_major)),
                  "Narrow operands cannot be skewed, and those of 8 bits need K contiguous.");
  ESTOC_REFUSE_IF(
      has_packed_a(config) && (m % Packing::panel_lines != 0 || config.cluster.n > 1 ||
                               k < Packing::unit_k || Packing::k_multiple % k != 0),
      "Packed weights need 64 rows of the tile each, a K of 64, 128 or 256, and no multicast.");
  ESTOC_REFUSE_IF(
      config.promotion > 0 && (k % config.promotion != 0 || config.promotion < 32 ||
                               (config.packing.sparse() && config.promotion < 64)),
      "The run of a promotion must divide the tile's K, and hold one product of the tensor cores.");
  ESTOC_REFUSE_IF(
      has_producer && width % (sums_integers(config) && width > 24 ? 16 : 8) != 0,
      "The tile's N must give wgmma a multiple of 8 columns; for integers above 24, of 16.");
  ESTOC_REFUSE_IF(config.whole && config.split == Split::workspace,
                  "Exact integers take no split through the workspace.");
  ESTOC_REFUSE_IF(config.groups == Groups::k && k > spread_k,
                  "Groups of K in 8 bits need a tile's K of at most 128.");
  return {};
}

/// For operands of 32 bits and more, and for triangles.
template <int Broken>
ESTOC_HOST_DEVICE constexpr Verdict scientific_rules(const GemmConfig& config) {
  ESTOC_REFUSE_IF(config.a.type == DataType::tf32 && !(config.a.k_major && config.b.k_major),
                  "tf32 operands need K contiguous.");
  ESTOC_REFUSE_IF(config.parts > 1 && (config.tile.k != 64 * config.parts ||
                                       config.groups == Groups::k || config.gathers),
                  "Parts need a tile's K of 64, and take neither groups of K nor gathered rows.");
  ESTOC_REFUSE_IF(
      is_wide(config.d.type) &&
          (config.split == Split::cluster || (config.split == Split::stream && config.parts > 1)),
      "Doubles and complex numbers take no split of K in a cluster, and their parts no stream.");
  ESTOC_REFUSE_IF(config.trim != Trim::none && (config.split == Split::cluster || config.skewed),
                  "Triangles take neither a split of K in a cluster nor skewed rows.");
  return {};
}

template <int Broken>
ESTOC_HOST_DEVICE constexpr Verdict window_rules(const GemmConfig& config) {
  const int side = window_axis(config) == 2 ? config.tile.m : config.tile.n;
  ESTOC_REFUSE_IF(
      config.loop == Loop::producer_consumer && config.windows.along_k && side % 64 != 0,
      "A weight gradient needs a tile with a multiple of 64 taps and channels.");
  ESTOC_REFUSE_IF(config.scatters && (config.swap || config.split == Split::cluster ||
                                      config.split == Split::workspace),
                  "Rows that are not evenly spaced take no swap, and no split of K but stream.");
  return {};
}

template <int Broken = 0>
ESTOC_HOST_DEVICE constexpr Verdict gemm_rules(const GemmConfig& config) {
  const auto is_handled = [](DataType type) {
    return type == DataType::f16 || type == DataType::bf16 || type == DataType::f32;
  };
  ESTOC_REFUSE_IF(config.architecture < oldest_architecture,
                  "The architecture must be 80 or later; it is ten times the compute capability.");
  const bool others =
      bits_of(config.a.type) != 16 && (isa::tensor_cores_multiply(config.a.type, config.b.type) ||
                                       (is_wide(config.a.type) && config.a.type == config.b.type));
  ESTOC_REFUSE_IF(!others && (config.a.type != config.b.type || !is_handled(config.a.type)),
                  "The operands must both be float16, both bfloat16, or both float32. The library "
                  "takes more.");
  const DataType result = config.d.type;
  const bool holds_floats = is_handled(result) || bits_of(result) == 8 || result == DataType::i32;
  ESTOC_REFUSE_IF(is_wide(config.a.type)
                      ? result != config.a.type
                      : !holds_floats && (config.parts == 1 || result != DataType::c64),
                  "The result must be float16, bfloat16 or float32. The library takes more.");
  ESTOC_REFUSE_IF(is_fitted(config) &&
                      (config.loop != Loop::producer_consumer || config.split == Split::cluster ||
                       config.split == Split::workspace || config.skewed || is_composite(config) ||
                       bits_of(config.a.type) != 16 || config.parts > 1 ||
                       config.trim != Trim::none || config.windows.axes > 0),
                  "A fitted tile needs Hopper's loop, no split of K but stream, and one plain "
                  "product of 16 bits.");
  const auto loop_rules = [](const GemmConfig& some) {
    return some.loop == Loop::producer_consumer ? producer_consumer_rules<Broken>(some)
                                                : all_threads_rules<Broken>(some);
  };
  Verdict verdict = loop_rules(config);
  if (verdict.rule == 0) verdict = composite_rules<Broken>(config);
  if (verdict.rule == 0) verdict = scientific_rules<Broken>(config);
  if (verdict.rule == 0 && is_narrow(config)) verdict = narrow_rules<Broken>(config);
  if (verdict.rule == 0 && config.windows.axes > 0) verdict = window_rules<Broken>(config);
  if (verdict.rule == 0 && config.paired) verdict = loop_rules(result_config(config));
  if (verdict.rule != 0) return verdict;
  const GemmResources needs(config);
  ESTOC_REFUSE_IF(needs.stages < 2 * k_teams(config) ||
                      (needs.mailbox_reuses_stages && needs.mailbox_bytes > needs.output_offset),
                  "Two stages of the tile do not fit in shared memory. Each team needs as many.");
  ESTOC_REFUSE_IF(
      config.d.store == Store::rows && GemmResources(result_config(config)).warp_columns % 16 != 0,
      "Storing unaligned rows needs a multiple of 16 columns for each warp.");
  ESTOC_REFUSE_IF(config.d.store == Store::columns &&
                      (config.loop != Loop::producer_consumer || bytes_of(config.d.type) != 2 ||
                       (config.groups == Groups::rows && !config.swap)),
                  "Store::columns needs Hopper's loop, a result of 16 bits, and no groups along "
                  "those columns.");
  return {};
}

/// Why no kernel can have this configuration, as a sentence; or null if one can.
ESTOC_HOST_DEVICE constexpr const char* refusal(const GemmConfig& config) {
  return gemm_rules(config).sentence;
}

/// True, or else the build fails with that sentence.
template <GemmConfig config>
inline constexpr bool accepted = gemm_rules<gemm_rules(config).rule>(config).rule == 0;

}  // namespace estoc
