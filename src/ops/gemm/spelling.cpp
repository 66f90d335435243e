// Writes and reads configs, problems and winners as lines of fields.
#include "ops/gemm/spelling.hpp"

#include <cmath>

#include "ops/gemm/sources.hpp"
#include "runtime/fields.hpp"

namespace estoc {
namespace {

using runtime::text;

const char* flag(bool value) { return value ? "true" : "false"; }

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
  return config;
}

/// The type, the contiguous axis, and the bytes to which lines are aligned, or 0 below 16.
std::string input_key(const ops::InputTraits& input, bool is_a, int64_t batches) {
  return text(name_of(input.format.type), input.format.k_major == is_a ? ":row:" : ":column:",
              input.direct ? std::lround(128 * (1 - input.straddling)) : 0,
              input.matrices < batches ? ":broadcast" : "");
}

const char* out_key(const std::array<Store, 2>& store) {
  if (store[0] == Store::aligned) return "row:16";
  if (store[1] == Store::aligned) return "column:16";
  if (store[0] == Store::rows) return "row:0";
  return store[1] == Store::rows ? "column:0" : "strided:0";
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
              " ping_pong=", flag(config.ping_pong),
              " split=", ops::split_names.at(int(config.split)),
              " blocks_per_sm=", config.blocks_per_sm);
}

std::string ops::problem_key(const GemmTraits& traits, int architecture) {
  const auto [batches, m, n, k, groups] = traits.size;
  return text("gemm architecture=", architecture, " batch=", batches, " m=", m, " n=", n, " k=", k,
              " a=", input_key(traits.inputs[0], true, batches),
              " b=", input_key(traits.inputs[1], false, batches), " out=", name_of(traits.out_type),
              ":", out_key(traits.store), " c_bytes=", traits.c_bytes);
}

std::string ops::winner_text(const GemmCandidate& candidate, double microseconds) {
  const GemmConfig& config = candidate.config;
  const bool custom = dynamic_cast<const CustomGemm*>(candidate.operation) != nullptr;
  return text("operation=", candidate.operation->name(),
              custom ? ""
                     : text(" ", gemm_config_text(config), " swap=", flag(config.swap),
                            " in_place=", flag(config.skewed), " split_k=", candidate.grid.parts),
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
