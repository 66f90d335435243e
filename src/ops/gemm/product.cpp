// Builds the parameters of the GEMM's kernel, and of the one that sums its partial products.
#include "ops/gemm/product.hpp"

#include "ops/gemm/epilogue.hpp"
#include "ops/gemm/groups.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/narrow.hpp"
#include "ops/gemm/padding.hpp"
#include "ops/gemm/scientific.hpp"
#include "ops/gemm/unfolding.hpp"

namespace estoc::ops {
namespace {

/// All that the product's kernel reads and writes.
class ProductParameter {
 public:
  ProductParameter(PlanBuilder& builder, const GemmProblem& piece, const GemmTraits& traits,
                   const GemmConfig& config, const GemmGrid& grid)
      : builder_(builder),
        piece_(piece),
        traits_(traits),
        config_(config),
        grid_(grid),
        table_(add_group_table(builder, piece, traits, config, grid)),
        ready_(add_padding(builder, add_gathering(builder, piece, config), traits, config, table_)),
        d_(ready_.operands.d),
        partials_(reserve_partials(builder, piece, config, grid)) {
    if (!in_two_kernels()) return;
    const auto extents = d_.view.extents;
    d_.view.type = config.d.type;
    d_.view.extents = {grid.parts, extents[0] * extents[1], extents[2], extents[3]};
    d_ = builder.reserve(d_.view, 4);
  }

  [[nodiscard]] ProductLaunch launch(int64_t first_cluster) const {
    return {in_two_kernels() && !is_wide(config_.d.type)
                ? EpilogueSource{}
                : epilogue_source(ready_.operands, config_.swap),
            parameter(first_cluster), ready_.notes, [own = *this] { own.add_later(); }};
  }

 private:
  [[nodiscard]] bool in_two_kernels() const { return config_.split == Split::workspace; }

  [[nodiscard]] runtime::Parameter parameter(int64_t first_cluster) const {
    if (config_.loop == Loop::all_threads) {
      return piece_.unfolding ? build<CopyWindowsParams>(first_cluster)
                              : build<CopySourceParams>(first_cluster);
    }
    return piece_.unfolding          ? build<WindowSourceParams>(first_cluster)
           : reads_triangle(config_) ? build<TriangleSourceParams>(first_cluster)
           : config_.skewed          ? build<SkewedSourceParams>(first_cluster)
           : is_composite(config_)   ? build<CompositeSourceParams>(first_cluster)
                                     : build<DenseSourceParams>(first_cluster);
  }

  void add_later() const {
    if (in_two_kernels()) add_combine(builder_, ready_.operands, d_, config_.swap);
    add_folds(builder_, piece_, partials_, table_);
  }

  template <class SourceParams>
  [[nodiscard]] runtime::Parameter build(int64_t first_cluster) const {
    const GemmProblem& operands = ready_.operands;
    GemmParams<AnyEpilogue, SourceParams> params{};
    const auto encode = [&](TensorMap& map, const TensorMapSpec& spec) {
      builder_.plan.device->encode(map, spec);
      builder_.bind(map, &map == &params.output.map ? d_.buffer : mapped(params.source, map).buffer,
                    spec.data);
    };
    set_gemm_params(params, config_, grid_, tensor(operands.a), tensor(operands.b),
                    {tensor(d_), ready_.full_classes}, encode,
                    operands.second ? tensor(*operands.second) : TensorView<void, 4>{});
    params.schedule.first_cluster = uint32_t(first_cluster);
    if constexpr (is_same<SourceParams, SkewedSourceParams>) set_classes(params.source, encode);
    if constexpr (is_same<SourceParams, TriangleSourceParams>) set_stored(params.source.stored);
    if constexpr (requires { params.source.windows; }) {
      if (const auto& unfolding = operands.unfolding) {
        set_windows(builder_, params.source, *unfolding, config_);
        params.output.d.nested = unfolding->nested.value_or(NestedRows{});
      }
    }
    if constexpr (std::is_base_of_v<CopySourceParams, SourceParams>) {
      builder_.bind(params.source.a.data, operands.a);
      builder_.bind(params.source.b.data, operands.b);
      if (operands.second) builder_.bind(params.source.second.data, *operands.second);
    }
    if constexpr (requires { params.source.gather; }) {
      set_groups(params);
      set_narrow_params(builder_, params.source.narrow, operands, traits_, config_, grid_);
    }
    if (d_.buffer != no_buffer) builder_.bind(params.output.d.view.data, d_);
    if (const int64_t bytes = stream_partial_bytes(config_, grid_); bytes > 0) {
      builder_.bind(params.output.partials, builder_.reserve_bytes(bytes));
    }
    if (!in_two_kernels()) {
      return cut_to_size(
          builder_, params,
          set_epilogue(builder_, params.epilogue, operands, partials_, config_.swap));
    }
    if (is_wide(config_.d.type)) {
      params.epilogue.wide = {};
      return cut_to_size(builder_, params, sizeof(WideParams));
    }
    params.epilogue.linear = {1, 0, {}};
    return cut_to_size(builder_, params, sizeof(LinearParams));
  }

  /// The input that one of the source's maps addresses.
  [[nodiscard]] const Operand& mapped(const auto& source, const TensorMap& map) const {
    const GemmProblem& operands = ready_.operands;
    if constexpr (requires { source.a_maps; }) {
      if (&map == &source.a_maps.whole || &map == &source.a_maps.edge) return operands.a;
      if (&map == &source.b_maps.whole || &map == &source.b_maps.edge) return operands.b;
    }
    return operands.second ? *operands.second : ready_.classes.at(0);
  }

  /// Maps each class of skewed rows from its second step on, where it is aligned.
  void set_classes(SkewedSourceParams& source, const auto& encode) const {
    for (std::size_t index = 0; index < ready_.classes.size(); ++index) {
      Operand rest = ready_.classes[index];
      source.leads[index] = int(misalignment(rest.view)) / bytes_of(rest.view.type);
      rest.view =
          runtime::slice(rest.view, 3, config_.tile.k - source.leads[index], rest.view.extents[3]);
      encode(source.class_maps[index], swizzled_map(tensor(rest), rest.view.type, config_.tile.m));
    }
  }

  /// Maps both inputs again, with the triangle where the caller has it.
  void set_stored(DenseSourceParams& stored) const {
    for (const bool is_a : {true, false}) {
      const bool is_triangle = ready_.triangle && is_a == trims_a(config_);
      const Operand& input = is_triangle ? *ready_.triangle
                             : is_a      ? ready_.operands.a
                                         : ready_.operands.b;
      const auto encode = [&](TensorMap& map, const TensorMapSpec& spec) {
        builder_.plan.device->encode(map, spec);
        builder_.bind(map, input.buffer, spec.data);
      };
      (is_a ? stored.a : stored.b) = input_params(config_, grid_, is_a, tensor(input),
                                                  is_a ? stored.a_maps : stored.b_maps, encode);
    }
  }

  void set_groups(auto& params) const {
    if (!piece_.routing || !piece_.fusion || !table_) return;
    const Routing& routing = *piece_.routing;
    builder_.bind(params.schedule.groups, *table_);
    if (routing.scatter)
      set_indices(builder_, params.output.d.scatter, *routing.scatter,
                  scattered_rows(*piece_.fusion));
    if (!routing.gather || !config_.gathers) return;
    const Operand& rows = config_.swap ? ready_.operands.b : ready_.operands.a;
    GatherParams& gather = params.source.gather;
    gather.row_stride = rows.view.strides[2];
    gather.length = int(rows.view.extents[3]);
    builder_.bind(gather.data, rows);
    set_indices(builder_, gather.indices, *routing.gather, routing.gathered_rows);
  }

  PlanBuilder& builder_;
  GemmProblem piece_;
  GemmTraits traits_;
  GemmConfig config_;
  GemmGrid grid_;
  std::optional<Operand> table_;
  KernelProblem ready_;
  Operand d_;  ///< The result, or with two kernels the partial products.
  std::vector<Partials> partials_;
};

}  // namespace

ProductLaunch prepare_product(PlanBuilder& builder, const GemmProblem& piece,
                              const GemmTraits& traits, const GemmConfig& config,
                              const GemmGrid& grid, int64_t first_cluster) {
  return ProductParameter(builder, piece, traits.seen_by(config.loop), config, grid)
      .launch(first_cluster);
}

runtime::LaunchShape product_shape(const GemmConfig& config, int64_t clusters, int parts) {
  const GemmResources needs(config);
  const auto cluster = unsigned(cluster_blocks(config, parts));
  return {unsigned(clusters) * cluster, unsigned(needs.threads), cluster,
          unsigned(needs.shared_bytes)};
}

void add_combine(PlanBuilder& builder, const GemmProblem& problem, const Operand& partials,
                 bool swap) {
  if (needs_finish(problem)) return add_finish(builder, problem, partials, swap);
  auto params = combine_params(tensor(partials).as<const void>(), tensor(problem.d),
                               best_store(problem.d), AnyEpilogue{});
  constexpr unsigned threads = decltype(params)::threads;
  builder.bind(params.partials.data, partials);
  builder.bind(params.d.view.data, problem.d);
  const std::size_t bytes = set_epilogue(builder, params.epilogue, problem, {}, swap);
  // One thread would wait for many parts in turn.
  const int sharers = partials.view.extents[0] > 32 && params.pairs < 1U << 16 ? 4 : 1;
  builder.emit(combine_source(problem.d.view.type, swap, epilogue_source(problem, swap), sharers),
               {.blocks = ceil_div(params.pairs, threads / sharers), .threads = threads},
               cut_to_size(builder, params, bytes));
}

void add_without_product(PlanBuilder& builder, GemmProblem piece) {
  const bool swap = !runs_along_rows(piece.d);
  piece.d = transposed(piece.d, swap);
  Operand no_parts = piece.d;
  no_parts.view.extents[0] = 0;
  add_combine(builder, piece, no_parts, swap);
}

}  // namespace estoc::ops
