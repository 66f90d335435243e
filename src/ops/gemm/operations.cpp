// Lists the GEMM operations, and specialises them to a problem's operands.
#include "ops/gemm/operations.hpp"

#include <numeric>

namespace estoc::ops {

namespace {

std::vector<BuiltIn> list_built_ins() {
  std::vector<BuiltIn> all;
  const auto add = [&](const GemmConfig& config, Extras extras = {}) {
    all.push_back({config, extras});
  };
  constexpr int fused_kinds = Extras::narrow | Extras::others;
  constexpr Extras scatters{.scatters = true};
  constexpr Extras skews{.skews = true};
  constexpr Extras deals{.scatters = true, .deals = true};
  constexpr Extras aligned{Extras::aligned | fused_kinds};
  constexpr Extras fused{fused_kinds};
  // Large tiles, in widths that let the last wave be nearly full.
  add({.tile = {128, 256}, .cluster = {2, 1}}, skews);
  add({.tile = {128, 192}, .cluster = {2, 1}},
      {.kinds = skews.kinds & ~Extras::narrow, .skews = true});
  add({.tile = {128, 160}, .cluster = {2, 1}}, aligned);
  add({.tile = {128, 256}}, fused);
  add({.tile = {128, 192}}, fused);
  add({.tile = {128, 224}}, fused);
  add({.tile = {192, 192}, .cluster = {2, 1}, .consumers = 3}, aligned);
  add({.tile = {192, 128}, .cluster = {1, 2}, .consumers = 3}, aligned);
  add({.tile = {128, 256}, .cluster = {2, 1}, .split = Split::stream}, fused);
  // Multicast of both operands, for lines that TMA is slow to fetch. A plain product has a fitted
  // tile in place of the larger.
  add({.tile = {128, 128}, .cluster = {2, 2}}, fused);
  add({.tile = {128, 64}, .cluster = {2, 2}}, scatters);
  // Short K, where the epilogue weighs most.
  add({.tile = {128, 128}, .cluster = {2, 1}, .ping_pong = true},
      {.kinds = aligned.kinds, .skews = true});
  add({.tile = {128, 128}, .ping_pong = true}, aligned);
  add({.tile = {64, 128}, .ping_pong = true});
  add({.tile = {64, 64}, .ping_pong = true}, deals);
  // Small results, and few rows.
  add({.tile = {64, 192}, .consumers = 1});
  add({.tile = {64, 64}, .cluster = {2, 1}, .consumers = 1},
      {.kinds = aligned.kinds, .skews = true});
  add({.tile = {64, 128}, .consumers = 1, .blocks_per_sm = 2}, aligned);
  add({.tile = {64, 64}, .consumers = 1, .blocks_per_sm = 2});
  add({.tile = {128, 16}, .blocks_per_sm = 2}, deals);
  // Too few tiles to fill the GPU. A longer step takes longer runs from DRAM.
  constexpr Split cluster = Split::cluster;
  for (const int n : {128, 64, 32, 16}) {
    add({.tile = {64, n}, .consumers = 1, .split = cluster, .blocks_per_sm = 2},
        n == 16 ? Extras{} : aligned);
  }
  add({.tile = {64, 32, 128}, .consumers = 1, .split = cluster});
  add({.tile = {64, 16, 128}, .consumers = 1, .split = cluster}, aligned);
  for (const int n : {256, 64}) add({.tile = {128, n}, .split = cluster}, skews);
  // More parts than a cluster has. Smaller tiles need fewer, and so write fewer partial sums.
  constexpr Split workspace = Split::workspace;
  add({.tile = {128, 160}, .cluster = {1, 2}, .split = workspace});
  add({.tile = {64, 128}, .consumers = 1, .split = workspace}, aligned);
  add({.tile = {64, 64, 128}, .consumers = 1, .split = workspace}, deals);
  add({.tile = {64, 16, 256}, .consumers = 1, .split = workspace});
  // Only for epilogues and groups: a wide tile whose epilogue is hidden, multicast within one tile
  // of a group's rows, and few rows.
  add({.tile = {64, 256}, .ping_pong = true}, fused);
  add({.tile = {64, 256}, .cluster = {2, 1}, .ping_pong = true}, fused);
  add({.tile = {128, 256}, .cluster = {1, 2}}, fused);
  for (const int n : {128, 64, 32})
    add({.tile = {128, n}}, {fused_kinds | (n > 32 ? Extras::doubles : 0)});
  // Packed weights, which take two warps on each scheduler to decode.
  for (const int n : {32, 16}) add({.tile = {128, n}, .split = cluster, .blocks_per_sm = 2}, fused);
  add({.tile = {128, 128}, .split = cluster}, fused);
  for (const int n : {128, 64, 16}) {
    for (const Split split : {Split::none, cluster}) add({.tile = {256, n}, .split = split}, fused);
  }
  // Narrow operands with few rows. Teams keep a multiprocessor busy on one panel of weights, so K
  // needs only two parts; clusters of more leave some multiprocessors out.
  constexpr Extras narrow{Extras::narrow};
  for (const int n : {64, 32, 16, 8})
    add({.tile = {64, n}, .split = cluster, .blocks_per_sm = 2}, narrow);
  for (const int m : {128, 64}) add({.tile = {m, 64}, .consumers = 4, .split = cluster}, narrow);
  // The same, in sides that let one wave be nearly full.
  add({.tile = {192, 128}, .consumers = 3, .split = cluster}, narrow);
  add({.tile = {128, 112}, .split = cluster}, narrow);
  for (const int n : {96, 72}) add({.tile = {64, n, 128}, .consumers = 1}, narrow);
  // Weight gradients, whose K is long, and whose tiles are whole panels of windows.
  for (const int n : {256, 192})
    add({.tile = {128, n}, .split = workspace}, {.kinds = fused_kinds, .deals = n == 192});
  // Classes of K whose tile is the whole result, so that they read each operand once.
  add({.tile = {192, 128}, .consumers = 3, .split = workspace}, {.kinds = 0, .deals = true});
  // The parts of float32.
  for (const int n : {128, 64}) add({.tile = {128, n}, .cluster = {2, 1}}, fused);
  // Doubles, whose tiles take so long that a ragged last wave is often worth sharing.
  constexpr Extras doubles{Extras::doubles};
  for (const int n : {128, 64}) add({.tile = {128, n, 128}, .split = Split::stream}, doubles);

  // Tiles that are fitted to fill the waves of a plain product, either way round.
  const auto add_fitted = [&](GemmConfig config, int kinds = Extras::aligned) {
    config.widest = config.tile.n;
    add(config, {.kinds = kinds, .scatters = true, .fits = true});
  };
  for (const GemmConfig::Tile tile : {GemmConfig::Tile{128, 256}, {128, 128}, {256, 128}})
    add_fitted({.tile = tile}, Extras::aligned | Extras::unaligned);
  add_fitted({.split = Split::stream}, Extras::aligned | Extras::unaligned);
  add_fitted({.tile = {128, 128}, .split = Split::stream});
  add_fitted({.tile = {192, 192}, .consumers = 3});
  add_fitted({.tile = {64, 256}, .consumers = 1});
  add_fitted({.tile = {128, 160}, .ping_pong = true});
  add_fitted({.tile = {64, 256}, .ping_pong = true});
  // The steps of smaller ones are too short for the branch that fitting takes.
  constexpr Extras either_way{.kinds = Extras::aligned, .scatters = true};
  add({.tile = {64, 96}, .cluster = {1, 4}, .consumers = 1}, either_way);
  add({.tile = {64, 128}, .cluster = {4, 1}, .consumers = 1}, either_way);
  // Sides that fill the waves of narrow products.
  add({.tile = {128, 224}, .cluster = {2, 1}}, narrow);
  add({.tile = {128, 96}}, narrow);
  add({.tile = {128, 192}, .split = Split::stream}, narrow);
  for (const GemmConfig::Grid blocks : {GemmConfig::Grid{4, 1}, {1, 2}})
    add({.tile = {64, 96}, .cluster = blocks, .consumers = 1}, {Extras::promoted});
  add({.tile = {128, 128}, .cluster = {2, 1}, .split = Split::stream}, {Extras::promoted});
  add({.tile = {128, 112}}, {Extras::promoted | Extras::decoded});
  // Decoded weights are always the kernel's A, so only a tile's N can fit the number of tokens.
  constexpr Extras decoded{Extras::decoded};
  for (const int n : {208, 176, 144, 80}) add({.tile = {128, n}}, decoded);
  for (const int n : {176, 160, 144, 128, 112}) add({.tile = {192, n}, .consumers = 3}, decoded);
  add({.tile = {128, 208}, .cluster = {2, 1}, .split = Split::stream}, decoded);
  for (const int n : {176, 144, 112}) add({.tile = {128, n}, .split = Split::stream}, decoded);
  add({.tile = {128, 80}, .split = cluster}, decoded);
  add({.tile = {64, 128}, .split = cluster}, decoded);

  // Every other GPU, and wide types on all. Of the longer and the shorter steps, each takes those
  // that it has room for.
  const auto add_mma = [&](GemmConfig::Tile tile, GemmConfig::Grid warps, int blocks_per_sm,
                           Split split = Split::none) {
    add({.loop = Loop::all_threads,
         .tile = tile,
         .warps = warps,
         .split = split,
         .blocks_per_sm = blocks_per_sm});
  };
  for (const int k : {64, 32}) add_mma({128, 256, k}, {2, 4}, 1);
  for (const int k : {64, 32}) add_mma({128, 128, k}, {2, 2}, 2);
  add_mma({64, 128, 64}, {2, 2}, 2);
  add({.loop = Loop::all_threads, .tile = {64, 64, 64}, .warps = {2, 2}, .blocks_per_sm = 2},
      deals);
  add_mma({16, 64, 128}, {1, 4}, 2);
  for (const int k : {64, 32}) add({.loop = Loop::all_threads, .tile = {128, 128, k}}, fused);
  for (const Split split : {Split::none, workspace}) {
    add({.loop = Loop::all_threads, .tile = {128, 64, 64}, .warps = {4, 2}, .split = split}, fused);
    add({.loop = Loop::all_threads,
         .tile = {64, 8, 128},
         .warps = {4, 1},
         .split = split,
         .blocks_per_sm = 2},
        fused);
  }
  add({.loop = Loop::all_threads, .tile = {128, 32, 64}, .warps = {4, 1}, .blocks_per_sm = 2},
      fused);
  // Doubles, whose products are so slow that the barrier between steps is what is left to save.
  add({.loop = Loop::all_threads, .tile = {128, 128, 128}}, fused);
  add({.loop = Loop::all_threads, .tile = {128, 64, 128}, .warps = {4, 2}}, fused);
  add_mma({128, 128, 64}, {2, 4}, 1, Split::stream);
  add_mma({128, 128, 64}, {2, 4}, 1, workspace);
  add_mma({64, 64, 64}, {2, 2}, 2, workspace);
  add_mma({16, 64, 128}, {1, 4}, 2, workspace);
  return all;
}

/// An operation's K is for 16 bits. Narrower operands take a longer step, of about as many bytes.
void specialise_narrow(GemmConfig& config, const GemmTraits& traits) {
  const InputTraits& a = traits.kernel_a(config.swap);
  auto& [m, n, k] = config.tile;
  const double most_bytes = (k_teams(config) > 1 ? 1.7 : 1.4) * 2 * (m + n) * k;
  config.packing = a.packing;
  k = k * 2 / bytes_of(config.b.type);
  if (has_packed_a(config)) {
    k = std::max(k, Packing::unit_k);
    while (k < Packing::k_multiple &&
           2 * k * (m * a.bytes() + n * bytes_of(config.b.type)) <= most_bytes &&
           (config.swap || !config.paired)) {
      k *= 2;
    }
  }
  config.promotion = std::min(traits.promotion, k);
  config.whole = traits.whole;
  config.a.scale_lines = std::min(config.a.scale_lines, 1);
  if (config.b.scale_lines == 0) return;
  const int shared = std::gcd(config.b.scale_lines, result_config(config).tile.n);
  config.b.scale_lines = shared % 8 == 0 && ragged_axis(config) != 1 ? shared : 1;
}

void specialise_scientific(GemmConfig& config, const GemmTraits& traits) {
  const InputTraits& a = traits.kernel_a(config.swap);
  const InputTraits& b = traits.kernel_a(!config.swap);
  config.parts = traits.parts;
  config.tile.k = config.tile.k * 2 / bytes_of(config.a.type) * config.parts;
  if (config.loop == Loop::producer_consumer && is_wide(config.a.type)) {
    // A warp keeps its share of B in registers, which have room for 32 columns.
    const int across = std::max(config.tile.n / 32, 1);
    config.warps = {GemmResources(config).tile_warps / across, across};
  }
  config.conjugates_a = a.conjugated;
  config.conjugates_b = b.conjugated;
  const auto trims = [&](const InputTraits& input) {
    return config.split == Split::none &&
           (input.other == Other::zeros || input.other == Other::unit);
  };
  if (trims(b)) config.trim = b.lower ? Trim::b_lower : Trim::b_upper;
  if (trims(a)) config.trim = a.lower ? Trim::a_lower : Trim::a_upper;
  if (traits.triangle != 0) config.trim = Trim::result;
}

/// L2 is slow to write part of a sector that it does not hold. Each 128 bytes that TMA stores may
/// end in one, while threads store a tile's whole row. Unless K is short, the products hide either.
bool needs_long_runs(const GemmConfig& config, const GemmTraits& traits) {
  const auto [batches, m, n, k, groups] = traits.size;
  const int bytes = bytes_of(config.d.type);
  return traits.is_plain() && traits.split_sectors > 0 && config.split == Split::none &&
         config.tile.n * bytes >= 3 * full_line_bytes && k < 128 * bytes &&
         double(batches) * double(m) * double(n) * bytes > 32e6;
}

Store store_for(const GemmConfig& config, const GemmTraits& traits) {
  const GemmConfig shown = result_config(compiled_config(config));
  const int bytes = bytes_of(config.d.type);
  const bool whole_patches = GemmResources(shown).warp_columns % 16 == 0;
  if (traits.fused && !traits.fused->stages) return Store::elements;
  Store store = ragged_axis(config) == 1 ? Store::elements : config.d.store;
  // A row that ends at the diagonal is ragged.
  if (config.trim == Trim::result && config.split != Split::workspace)
    store = std::max(store, Store::rows);
  if (is_wide(config.d.type)) return store == Store::aligned ? store : Store::elements;
  if (store == Store::elements) {
    const bool columns = (traits.fused || (traits.is_plain() && traits.is_aligned())) &&
                         traits.store[config.swap ? 0 : 1] == Store::aligned && bytes == 2 &&
                         config.loop == Loop::producer_consumer && !config.skewed &&
                         config.split != Split::cluster && ragged_axis(config) != 0;
    return columns ? Store::columns : store;
  }
  const bool ragged_classes = config.skewed && (config.swap ? traits.size.n : traits.size.m) %
                                                       traits.kernel_a(config.swap).skew_classes !=
                                                   0;
  if (stores_by_tma(config) &&
      (shown.tile.n * bytes < full_line_bytes || ragged_classes || needs_long_runs(config, traits)))
    store = Store::rows;
  if (bytes == 1) return store == Store::aligned && whole_patches ? store : Store::elements;
  return store == Store::rows && !whole_patches ? Store::elements : store;
}

}  // namespace

const std::vector<BuiltIn>& built_ins() {
  static const auto& all = *new std::vector(list_built_ins());
  return all;
}

GemmTraits GemmTraits::seen_by(Loop loop) const {
  GemmTraits seen = *this;
  if (loop == Loop::all_threads) seen.parts = 1;
  const int bytes = bytes_of(inputs[0].format.type);
  if (seen.parts == 1 || bytes == 2) return seen;
  seen.size.k = round_up<int64_t>(size.k * bytes / 4, 64) * parts;
  for (InputTraits& input : seen.inputs) {
    input = {.format = {parts == 3 ? DataType::bf16 : DataType::f16},
             .matrices = input.matrices,
             .direct = false,
             .other = input.other,
             .lower = input.lower,
             .conjugated = input.conjugated};
  }
  return seen;
}

bool can_skew(const GemmTraits& traits, bool swap) {
  const InputTraits& b = traits.kernel_a(!swap);
  return traits.may_go_by_class() && traits.kernel_a(swap).skew_classes > 0 &&
         !(b.direct && b.format.k_major);
}

GemmConfig specialise(GemmConfig config, const GemmTraits& given, bool swap, bool skewed) {
  const GemmTraits traits = given.seen_by(config.loop);
  config.swap = swap;
  config.skewed = skewed;
  config.a = traits.kernel_a(swap).format;
  config.b = traits.kernel_a(!swap).format;
  if (skewed) config.b.k_major = false;
  config.d = config.split == Split::workspace
                 ? GemmConfig::Output{is_wide(traits.out_type) ? traits.out_type : DataType::f32,
                                      Store::aligned}
                 : GemmConfig::Output{traits.out_type, traits.store[swap ? 1 : 0]};
  config.paired = traits.paired;
  config.groups = traits.groups;
  config.gathers = traits.gathers;
  config.scatters = traits.scatters;
  if (traits.windows) config.windows = traits.windows->form;
  if (traits.is_narrow()) specialise_narrow(config, traits);
  if (traits.is_scientific()) specialise_scientific(config, traits);
  config.d.store = store_for(config, traits);
  return config;
}

int64_t channel_room(const GemmConfig& config, int64_t channels) {
  const int bytes = bytes_of(config.a.type);
  return round_up<int64_t>(channels, config.loop == Loop::all_threads ? 16 / bytes
                                     : config.windows.along_k         ? full_line_bytes / bytes
                                                                      : config.tile.k);
}

GemmSize kernel_size(const GemmTraits& traits, const GemmConfig& config) {
  GemmSize size = traits.seen_by(config.loop).size;
  if (config.swap) std::swap(size.m, size.n);
  if (traits.windows && !config.windows.along_k)
    size.k = traits.windows->taps * channel_room(config, traits.windows->channels);
  if (config.skewed) {
    const int64_t classes = traits.kernel_a(config.swap).skew_classes;
    size = {size.batches * classes, ceil_div(size.m, classes), size.n,
            size.k + SkewedSourceParams::max_classes - 1};
  }
  return size;
}

}  // namespace estoc::ops
