// Lays out a GEMM's launches: padding, the product, and the sum of partial products.
#include "ops/gemm/planner.hpp"

#include "ops/gemm/custom.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/padding.hpp"
#include "ops/gemm/sources.hpp"
#include "ops/operands.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

/// The scalars here stand unless `bind_epilogue` replaces them.
LinearParams linear_params(const std::optional<Operand>& c) {
  return {0, 1, c ? tensor(*c).as<const void>() : TensorView<const void, 4>{}};
}

void bind_epilogue(PlanBuilder& builder, const auto& params, const GemmProblem& problem) {
  runtime::Launch& launch = builder.plan.launches.back();
  if (problem.k() > 0) launch.bind_scalar(params, params.epilogue.alpha, alpha_scalar);
  if (!problem.c) return;
  builder.bind(params, params.epilogue.c.data, *problem.c);
  if (problem.c->buffer == c_buffer) launch.bind_scalar(params, params.epilogue.beta, beta_scalar);
}

/// `problem.d` is in the kernel's orientation.
void add_combine(PlanBuilder& builder, const GemmProblem& problem, const Operand& partials,
                 bool swap) {
  auto params = combine_params(tensor(partials).as<const void>(), tensor(problem.d),
                               best_store(problem.d), linear_params(problem.c));
  constexpr unsigned threads = decltype(params)::threads;
  builder.emit(combine_source(problem.d.view.type, swap, addend(problem.c, swap)),
               {.blocks = ceil_div(params.pairs, threads), .threads = threads}, params);
  builder.bind(params, params.partials.data, partials);
  builder.bind(params, params.d.view.data, problem.d);
  bind_epilogue(builder, params, problem);
}

/// Maps each class of skewed rows from its second step on, where it is aligned.
void set_classes(SkewedSourceParams& source, const std::vector<Operand>& classes,
                 const GemmConfig& config, const auto& encode) {
  for (std::size_t index = 0; index < classes.size(); ++index) {
    Operand rest = classes[index];
    source.leads[index] = int(misalignment(rest.view)) / bytes_of(rest.view.type);
    rest.view =
        runtime::slice(rest.view, 3, config.tile.k - source.leads[index], rest.view.extents[3]);
    encode(source.class_maps[index], swizzled_map(tensor(rest), rest.view.type, config.tile.m));
  }
}

template <class SourceParams>
void add_product(PlanBuilder& builder, const KernelProblem& problem, const GemmConfig& config,
                 const GemmGrid& grid) {
  const auto& [a, b, result, c] = problem.operands;
  Operand d = result;
  const bool partial = config.split == Split::workspace;
  if (partial) {
    const auto& extents = result.view.extents;
    d.view.type = DataType::f32;
    d.view.extents = {grid.parts, extents[0] * extents[1], extents[2], extents[3]};
    d = builder.reserve(d.view, 4);
  }

  GemmParams<LinearParams, SourceParams> params{};
  std::vector<std::pair<const TensorMap*, const void*>> maps;
  const auto encode = [&](TensorMap& map, const TensorMapSpec& spec) {
    builder.plan.device->encode(map, spec);
    maps.emplace_back(&map, spec.data);
  };
  set_gemm_params(params, config, grid, tensor(a), tensor(b), {tensor(d), problem.full_classes},
                  encode);
  if constexpr (is_same<SourceParams, SkewedSourceParams>) {
    set_classes(params.source, problem.classes, config, encode);
  }
  params.epilogue = partial ? LinearParams{1, 0, {}} : linear_params(c);

  const GemmResources needs(config);
  const auto cluster = unsigned(cluster_blocks(config, grid.parts));
  builder.emit(gemm_source(config, partial ? std::nullopt : addend(c, config.swap)),
               {unsigned(grid.clusters) * cluster, unsigned(needs.threads), cluster,
                unsigned(needs.shared_bytes)},
               params);
  if constexpr (is_same<SourceParams, CopySourceParams>) {
    builder.bind(params, params.source.a.data, a);
    builder.bind(params, params.source.b.data, b);
  } else {
    for (const auto& [map, data] : maps) {
      const auto is_one_of = [map](const InputMaps& pair) {
        return map == &pair.whole || map == &pair.edge;
      };
      const Operand& operand = is_one_of(params.source.a_maps)   ? a
                               : is_one_of(params.source.b_maps) ? b
                               : map == &params.output.map       ? d
                                                                 : problem.classes.front();
      builder.bind(params, *map, operand.buffer, data);
    }
  }
  builder.bind(params, params.output.d.view.data, d);
  if (const int64_t bytes = stream_partial_bytes(config, grid); bytes > 0) {
    builder.bind(params, params.output.partials,
                 builder.reserve(TensorView<float, 1>{nullptr, {bytes / 4}, {1}}, 1));
  }
  if (partial) return add_combine(builder, problem.operands, d, config.swap);
  bind_epilogue(builder, params, problem.operands);
}

void add_piece(PlanBuilder& builder, GemmProblem problem, const PieceChooser& choose) {
  if (problem.k() == 0) {
    const bool swap = !runs_along_rows(problem.d);
    problem.d = transposed(problem.d, swap);
    Operand no_parts = problem.d;
    no_parts.view.extents[0] = 0;
    builder.plan.description = "beta * c, as K is zero";
    return add_combine(builder, problem, no_parts, swap);
  }
  const GemmTraits traits = gemm_traits(problem);
  const GemmCandidate chosen = choose(problem, traits);
  const auto& [operation, config, grid, microseconds] = chosen;
  builder.plan.description = candidate_text(chosen);
  if (const auto* custom = dynamic_cast<const CustomGemm*>(operation)) {
    return add_custom_launch(builder, *custom, problem);
  }
  const KernelProblem ready = add_padding(builder, problem, traits, config);
  if (config.loop == Loop::all_threads) {
    add_product<CopySourceParams>(builder, ready, config, grid);
  } else if (config.skewed) {
    add_product<SkewedSourceParams>(builder, ready, config, grid);
  } else {
    add_product<DenseSourceParams>(builder, ready, config, grid);
  }
  builder.plan.description += ready.notes;
}

}  // namespace

std::string candidate_text(const GemmCandidate& candidate) {
  const int parts = candidate.grid.parts;
  return text(candidate.operation->name(), candidate.config.swap ? ", swapped" : "",
              parts > 1 ? text(", K in ", parts, " parts") : "");
}

runtime::Plan plan_launches(runtime::Device& device, const GemmProblem& problem,
                            const GemmChooser& choose, const LaunchLimits& limits) {
  return plan_launches(
      device, problem,
      [&](const GemmProblem& /*piece*/, const GemmTraits& traits) { return choose(traits); },
      limits);
}

runtime::Plan plan_launches(runtime::Device& device, const GemmProblem& problem,
                            const PieceChooser& choose, const LaunchLimits& limits) {
  PlanBuilder builder(device, problem);
  Operand carry = problem.d;
  if (problem.k() > limits.extent) {
    carry.view.type = DataType::f32;
    carry = builder.reserve(carry.view, 1);
  }
  const int64_t kept = builder.used;
  for (const GemmProblem& piece : gemm_pieces(problem, carry, limits)) {
    builder.used = kept;  // Pieces run one after another, so they share their scratch.
    add_piece(builder, piece, choose);
  }
  return std::move(builder.plan);
}

}  // namespace estoc::ops
