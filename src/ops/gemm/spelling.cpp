// Writes and reads configs, problems and winners as lines of fields.
#include "ops/gemm/spelling.hpp"

#include <cmath>
#include <cstdio>

#include "estoc/weights.hpp"
#include "ops/expression.hpp"
#include "ops/factor.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/sources.hpp"
#include "runtime/checksum.hpp"
#include "runtime/fields.hpp"

namespace estoc {
namespace {

using runtime::text;

GemmConfig take_config(runtime::Fields& fields) {
  GemmConfig config;
  config.loop = static_cast<Loop>(fields.take_choice("loop", ops::loop_names, int(config.loop)));
  fields.take("tile", {&config.tile.m, &config.tile.n, &config.tile.k});
  fields.take("warps", {&config.warps.m, &config.warps.n});
  fields.take("cluster", {&config.cluster.m, &config.cluster.n});
  fields.take("consumers", {&config.consumers});
  fields.take("ping_pong", config.ping_pong);
  config.split = static_cast<Split>(fields.take_choice("split", ops::split_names, 0));
  fields.take("blocks_per_sm", {&config.blocks_per_sm});
  fields.take("widest", {&config.widest});
  return config;
}

/// The type, the contiguous axis, and the bytes to which lines are aligned, or 0 below 16. Packed
/// weights have their format instead.
std::string input_key(const ops::InputTraits& input, bool is_a, int64_t batches) {
  const char* shared = input.matrices < batches ? ":broadcast" : "";
  if (const Packing& packing = input.packing; packing.code != Code::none) {
    return text(name_of(format_of(packing)), ":", name_of(packing.type),
                packing.sparse() ? "" : text(":", packing.group), packing.zeros ? ":zeros" : "",
                shared);
  }
  return text(name_of(input.format.type), input.format.k_major == is_a ? ":row:" : ":column:",
              input.direct && !input.format.singly ? std::lround(128 * (1 - input.straddling)) : 0,
              input.dealing_shift != 0 ? ":dense" : "", shared);
}

const char* out_key(const std::array<Store, 2>& store) {
  if (store[0] == Store::aligned) return "row:16";
  if (store[1] == Store::aligned) return "column:16";
  if (store[0] == Store::rows) return "row:0";
  return store[1] == Store::rows ? "column:0" : "strided:0";
}

/// Exact sums pass through the planner as float32.
const char* type_key(const ops::GemmProblem& piece, DataType type) {
  return name_of(piece.fusion && piece.fusion->whole ? DataType::i32 : type);
}

/// The type of what an epilogue reads, and along which axes it varies.
std::string spread_key(const ops::GemmProblem& piece, const std::optional<ops::Operand>& input) {
  if (!input) return "number";
  const Spread spread = ops::spread_of(*input, false);
  return text(type_key(piece, input->view.type), spread == Spread::uniform     ? ":uniform"
                                                 : spread == Spread::by_row    ? ":by_row"
                                                 : spread == Spread::by_column ? ":by_column"
                                                                               : ":elements");
}

std::string result_key(const ops::GemmProblem& piece, const ops::Outcome& result) {
  const auto& [out, fold, axis, indices, carry] = result;
  return text(type_key(piece, out.view.type), ":",
              fold == Fold::none
                  ? out_key({ops::best_store(out), ops::best_store(ops::transposed(out))})
                  : text(fold_names[int(fold)], ":", axis == all_axes ? "all" : text(axis)));
}

/// The fields that a plain GEMM lacks.
std::string fused_key(const ops::GemmProblem& piece, const ops::Fusion& fusion,
                      const ops::GemmTraits& traits) {
  std::string key = piece.second ? " products=2" : "";
  if (const auto& routing = piece.routing) {
    key += text(" groups=", routing->groups, piece.has_row_groups() ? ":rows" : ":k",
                routing->gather ? ":gather" : "", routing->scatter ? ":scatter" : "");
  }
  constexpr std::array scales{" a_scale=", " b_scale=", " second_scale="};
  for (std::size_t side = 0; side < scales.size(); ++side) {
    const auto& [packing, scale, lines, k, structure] = piece.encodings[side];
    if (scale) key += text(scales[side], "blocks:", lines, "x", k);
  }
  for (const auto& [side, array] : fusion.scales) key += scales[side] + spread_key(piece, array);
  if (ops::is_fp8(traits.inputs[0].format.type) && traits.promotion == 0) key += " precision=fast";
  if (piece.c) key += " c=" + spread_key(piece, piece.c);
  for (const char* before = " args="; const auto& argument : fusion.arguments)
    key += std::exchange(before, ",") + spread_key(piece, argument);
  for (const char* before = " results="; const ops::Outcome& result : fusion.results)
    key += std::exchange(before, ",") + result_key(piece, result);
  std::array<char, 9> digest{};
  std::snprintf(digest.data(), digest.size(), "%08x", runtime::crc32(fusion.epilogue->signature));
  return text(key, " epilogue=", digest.data());
}

/// The same for operands of more than 16 bits, and for triangles.
std::string scientific_key(const ops::GemmTraits& traits) {
  constexpr std::array others{"", "zeros", "unit", "mirrored", "conjugates"};
  std::string key = traits.parts > 1 ? text(" parts=", traits.parts) : "";
  for (const auto& [name, input] :
       {std::pair{" a_other=", traits.inputs[0]}, {" b_other=", traits.inputs[1]}}) {
    if (input.other != Other::given)
      key += text(name, others.at(int(input.other)), input.lower ? ":after" : ":before");
  }
  return traits.triangle == 0 ? key
                              : text(key, " triangle=", traits.triangle > 0 ? "lower" : "upper");
}

}  // namespace

GemmConfig parse_gemm_config(std::string_view text) {
  runtime::Fields fields("the config", text);
  const GemmConfig config = take_config(fields);
  fields.finish();
  return config;
}

std::string gemm_config_text(const GemmConfig& config) {
  return text("loop=", ops::loop_names.at(int(config.loop)), " tile=", config.tile.m, "x",
              config.tile.n, "x", config.tile.k, " warps=", config.warps.m, "x", config.warps.n,
              " cluster=", config.cluster.m, "x", config.cluster.n, " consumers=", config.consumers,
              " ping_pong=", ops::spelled(config.ping_pong),
              " split=", ops::split_names.at(int(config.split)),
              " blocks_per_sm=", config.blocks_per_sm,
              is_fitted(config) ? text(" widest=", config.widest) : "");
}

std::string ops::problem_key(const GemmProblem& piece, const GemmTraits& traits, int architecture) {
  const int64_t batches = traits.size.batches;
  const int64_t of_b = piece.has_row_groups() ? std::min(traits.size.groups, piece.m()) : batches;
  return text("gemm architecture=", architecture, " batch=", batches, " m=", piece.m(),
              " n=", piece.n(), " k=", piece.k(), " a=", input_key(traits.inputs[0], true, batches),
              " b=", input_key(traits.inputs[1], false, of_b),
              " out=", type_key(piece, traits.out_type), ":", out_key(traits.store),
              " c_bytes=", traits.c_bytes, scientific_key(traits),
              piece.fusion ? fused_key(piece, *piece.fusion, traits) : "");
}

std::string ops::winner_text(const GemmCandidate& candidate, double microseconds) {
  const GemmConfig& config = candidate.config;
  // The operation's own config is written, as narrow operands lengthen the kernel's step.
  const auto* configured = dynamic_cast<const ConfiguredGemm*>(candidate.operation);
  return text("operation=", candidate.operation->name(),
              configured == nullptr ? ""
                                    : text(" ", gemm_config_text(configured->config()),
                                           " swap=", ops::spelled(config.swap),
                                           " in_place=", ops::spelled(candidate.in_place()),
                                           " split_k=", candidate.grid.parts),
              " microseconds=", runtime::decimal(microseconds));
}

ops::GemmWinner ops::parse_winner(std::string_view line) {
  runtime::Fields fields("the entry", line);
  GemmWinner winner;
  std::string measured;
  fields.take("operation", winner.operation);
  if (fields.has("tile")) winner.config = take_config(fields);
  fields.take("swap", winner.swap);
  fields.take("in_place", winner.in_place);
  fields.take("split_k", {&winner.split_k});
  fields.take("microseconds", measured);
  fields.finish();
  if (winner.operation.empty()) throw Error("the entry names no operation");
  return winner;
}

}  // namespace estoc
