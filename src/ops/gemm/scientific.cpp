// Decides where float32 may be split, and builds the parameters of results that are not floats.
#include "ops/gemm/scientific.hpp"

#include "ops/gemm/layouts.hpp"
#include "ops/gemm/sources.hpp"

namespace estoc::ops {
namespace {

/// Below it, the few truncations of a step outweigh the roundings of as many fused multiply-adds.
constexpr int64_t least_split_k = 256;
constexpr int64_t most_split_k = 1 << 26;

Other other_triangle(Structure::Kind kind) {
  return std::array{Other::zeros, Other::unit, Other::mirrored, Other::conjugates}.at(kind);
}

}  // namespace

void add_scientific_traits(GemmTraits& traits, const GemmProblem& problem) {
  const DataType type = problem.a.view.type;
  for (const int side : {0, 1}) {
    InputTraits& input = traits.inputs[side];
    if (const auto& structure = problem.encodings[side].structure) {
      // Most of a triangle is read where it lies, so its copy has the same layout.
      const bool stays =
          structure->kind <= Structure::unit_triangular && bytes_of(type) == 2 && input.direct;
      input = {.format = {input.format.type, !stays || input.format.k_major},
               .matrices = input.matrices,
               .direct = false,
               .other = other_triangle(structure->kind),
               .lower = structure->lower == (side == 0)};
    }
    input.conjugated = is_complex(type) && (side == 0 ? problem.a : problem.b).view.conjugated;
    if (problem.takes_tf32()) input.format.type = DataType::tf32;
  }
  if (problem.triangle) traits.triangle = problem.triangle->lower ? 1 : -1;
  if (problem.unfolding) return;
  if (problem.takes_tf32() || problem.max_split_bytes == 0 || problem.k() > most_split_k) return;
  if (type == DataType::f32 && problem.precision == Precision::fast && problem.fusion) {
    traits.parts = 2;
  } else if (type == DataType::f32 || type == DataType::c64) {
    traits.parts = problem.k() >= least_split_k ? 3 : 1;
  }
}

int64_t split_bytes(const GemmTraits& traits) {
  const GemmTraits split = traits.seen_by(Loop::producer_consumer);
  return 2 * split.size.k *
         (split.inputs[0].matrices * split.size.m + split.inputs[1].matrices * split.size.n);
}

void set_wide_params(PlanBuilder& builder, WideParams& params, const GemmProblem& problem,
                     bool swap) {
  const auto bind = [&](const double (&scalar)[2], int index) {
    const auto* words = reinterpret_cast<const float*>(scalar);
    for (int word = 0; word < 4; ++word) {
      builder.bind_scalar(words[word], problem.first_scalar + fixed_scalars + 4 * index + word);
    }
  };
  const bool hermitian = problem.triangle && problem.triangle->hermitian;
  params = {.conjugates_alpha = hermitian && problem.second_way,
            .conjugates_d = problem.d.view.conjugated,
            .real_diagonal = hermitian};
  if (problem.k() > 0) bind(params.alpha, alpha_scalar);
  if (!problem.c) return;
  params.c = tensor(transposed(*problem.c, swap)).as<const void>();
  params.conjugates_c = problem.c->view.conjugated;
  builder.bind(params.c.data, *problem.c);
  if (problem.takes_beta()) bind(params.beta, beta_scalar);
}

void add_finish(PlanBuilder& builder, const GemmProblem& problem, const Operand& partials,
                bool swap) {
  const ArrayView& d = problem.d.view;
  const int64_t elements = d.extents[0] * d.extents[1] * d.extents[2] * d.extents[3];
  if (elements > int64_t{1} << 31) {
    refuse("gemm", "the result is ", runtime::shape_text(d),
           "; a triangle whose K is zero or split may have 2^31 elements");
  }
  FinishParams params{.partials = tensor(partials).as<const void>(),
                      .d = tensor(problem.d),
                      .triangle = !problem.triangle                 ? 0
                                  : problem.triangle->lower != swap ? 1
                                                                    : -1,
                      .columns = Divisor(d.extents[3]),
                      .rows = Divisor(d.extents[2]),
                      .inner_batch = Divisor(d.extents[1]),
                      .linear = {}};
  set_wide_params(builder, params.linear, problem, swap);
  builder.bind(params.partials.data, partials);
  builder.bind(params.d.data, problem.d);
  builder.emit(finish_source(problem.c.value_or(problem.d).view.type, d.type),
               {.blocks = unsigned(ceil_div<int64_t>(elements, FinishParams::threads)),
                .threads = FinishParams::threads},
               builder.parameter(params));
}

}  // namespace estoc::ops
