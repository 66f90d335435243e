// Turns a product into a batch of classes of K, a product of the K that is left, and their sum.
#include "ops/gemm/dealing.hpp"

#include <numeric>

#include "ops/gemm/cost.hpp"
#include "ops/gemm/layouts.hpp"
#include "ops/gemm/planner.hpp"
#include "ops/gemm/product.hpp"

namespace estoc::ops {
namespace {

constexpr int unit = SkewedSourceParams::max_classes;  ///< The elements in 16 bytes.
constexpr double rereading_byte = 0.45;                ///< In µs for a million.

/// Sizes in the kernel's orientation.
struct Deal {
  Deal(const GemmTraits& traits, bool swap)
      : shift(traits.kernel_a(swap).dealing_shift),
        classes(unit / std::gcd(shift, unit)),
        dealt_k(traits.size.k / classes * classes),
        parts(classes + int{dealt_k < traits.size.k}),
        rows(swap ? traits.size.n : traits.size.m),
        columns(swap ? traits.size.m : traits.size.n),
        class_rows(rows + (classes - 1) * shift),
        pitch(round_up(class_rows + shift, int64_t{unit})) {}

  int64_t shift;
  int64_t classes;
  int64_t dealt_k;
  int64_t parts;
  int64_t rows;
  int64_t columns;
  int64_t class_rows;
  int64_t pitch;  ///< Of a column of sums. It has room for what neighbouring columns spill.
};

/// Moves the one batch axis outwards, and makes the classes the inner one.
Operand by_class(Operand input, const Deal& deal) {
  ArrayView& view = input.view;
  view = runtime::swap_axes(view, 0, 1);
  view.extents[1] = deal.classes;
  view.strides[1] = view.strides[3];
  view.extents[3] /= deal.classes;
  view.strides[3] *= deal.classes;
  return input;
}

GemmProblem classes_of(GemmProblem all, const Deal& deal, bool swap) {
  all.a = by_class(all.a, deal);
  all.b = by_class(all.b, deal);
  Operand shifted{runtime::swap_axes(all.d.view, 0, 1), all.d.buffer};
  shifted.view.extents[1] = deal.classes;
  ArrayView& wide = (swap ? all.b : all.a).view;
  wide.extents[2] = shifted.view.extents[3] = deal.class_rows;
  wide.strides[1] -= deal.shift;
  shifted.view.strides[1] -= deal.shift;
  all.d = transposed(shifted, !swap);
  return all;
}

/// The same kernel sums the last few K, from a copy, into the last part of `rest.d`.
void add_rest(PlanBuilder& builder, GemmProblem rest, GemmTraits traits, GemmCandidate chosen,
              const Deal& deal) {
  const int64_t k = rest.a.view.extents[3];
  for (Operand* input : {&rest.a, &rest.b})
    input->view = runtime::slice(input->view, 3, deal.dealt_k, k);
  rest.d.view = runtime::slice(rest.d.view, 0, deal.classes, deal.parts);
  rest.d = transposed(rest.d, !chosen.config.swap);
  for (InputTraits& input : traits.inputs) input.direct = false;
  const GemmSize size{rest.d.view.extents[1], deal.rows, deal.columns, k - deal.dealt_k};
  chosen.grid = GemmGrid(chosen.config, size, 1, chosen.grid.clusters);
  add_candidate(builder, rest, traits, chosen);
}

}  // namespace

bool can_deal(const GemmTraits& traits, bool swap) {
  const InputTraits& a = traits.kernel_a(swap);
  if (a.dealing_shift == 0 || traits.windows || !traits.may_go_by_class()) return false;
  const Deal deal(traits, swap);
  const auto k = double(traits.size.k);
  const double copied = traits.kernel_a(!swap).splits_by_k() ? 0 : k;
  const double column_bytes = 4 * double(deal.parts * deal.pitch) + 2 * (copied + 64 * unit);
  return double(traits.size.batches * deal.columns) * column_bytes <
         2 * double(a.matrices * deal.rows) * (k - unit);
}

GemmTraits dealt_traits(const GemmTraits& traits, bool swap) {
  const Deal deal(traits, swap);
  const int side = swap ? 1 : 0;
  GemmTraits dealt{.size = traits.size, .inputs = traits.inputs, .out_type = DataType::f32};
  dealt.size.batches *= deal.classes;
  dealt.size.k /= deal.classes;
  (swap ? dealt.size.n : dealt.size.m) = deal.class_rows;
  const DataType type = traits.inputs[0].format.type;
  dealt.inputs[side] = {.format = {type, false}, .straddling = 7.0 / 8};
  if (!dealt.inputs[1 - side].splits_by_k())
    dealt.inputs[1 - side] = {.format = {type}, .direct = false};
  for (const int each : {0, 1})
    dealt.inputs[each].matrices = traits.inputs[each].matrices * deal.classes;
  dealt.store[side] = Store::elements;
  dealt.store[1 - side] = Store::rows;
  return dealt;
}

double undealing_microseconds(const GemmTraits& traits, bool swap) {
  const GemmRates rates;
  const Deal deal(traits, swap);
  const double results = double(traits.size.batches * deal.rows) * double(deal.columns) / 1e6;
  const bool scattered = traits.store[swap ? 0 : 1] == Store::elements;
  // The rest of K takes about as long as three launches: a copy, and a product of one step.
  const double rest = deal.parts > deal.classes ? 3 * rates.combining.fixed : 0;
  // The copy of the other operand reads each of its sectors once for each class.
  const InputTraits& other = traits.kernel_a(!swap);
  const double rereading = other.splits_by_k()
                               ? 0
                               : double(other.matrices * deal.columns) * double(traits.size.k) * 2 *
                                     double(deal.classes - 1) / 1e6;
  return rereading_byte * rereading + rates.combining(4 * results * double(deal.parts)) +
         (scattered ? rates.scattered_combining * results : 0) + rest;
}

void add_dealt(PlanBuilder& builder, const GemmProblem& piece, const GemmTraits& traits,
               const GemmCandidate& chosen) {
  const bool swap = chosen.config.swap;
  const Deal deal(traits, swap);
  // As in `CombineParams`, with the rows of the kernel's A as its columns.
  const TensorView<float, 4> shape{
      nullptr, {deal.parts, traits.size.batches, deal.columns, deal.pitch}, {}};
  Operand sums = builder.reserve(shape, 1);
  sums.view.extents[3] = deal.rows;

  const GemmProblem factors{.a = piece.a, .b = piece.b, .d = sums, .c = {}, .partial = true};
  const GemmTraits dealt = dealt_traits(traits, swap);
  const std::string description = builder.plan.description;
  const int64_t kept = builder.used;
  if (deal.parts > deal.classes) add_rest(builder, factors, dealt, chosen, deal);
  builder.used = kept;
  add_candidate(builder, classes_of(factors, deal, swap), dealt, chosen);
  builder.plan.description = description + (swap ? ", b read in place" : ", a read in place");
  if (chosen.copies(traits, swap ? 0 : 1))
    builder.plan.description += swap ? ", a padded" : ", b padded";

  GemmProblem whole = piece;
  whole.d = transposed(piece.d, !swap);
  add_combine(builder, whole, sums, !swap);
}

}  // namespace estoc::ops
