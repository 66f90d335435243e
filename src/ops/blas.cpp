// Turns each BLAS routine into a GEMM. That has other operands, so what it would say of them is
// checked here first, in the caller's terms.
#include "estoc/blas.hpp"

#include "estoc/kernel/gemm/config.hpp"
#include "ops/array_rules.hpp"
#include "ops/gemm/shapes.hpp"

namespace estoc {
namespace {

using ops::extent_from_end;
using ops::Named;
using ops::refuse;
using runtime::shape_text;

void check_a(const char* call, const BlasCall& given) {
  const ArrayView& a = given.a;
  ops::check_layout(call, {"a", &a});
  if (bytes_of(a.type) != 2 && a.type != DataType::f32 && !is_wide(a.type)) {
    refuse(call, "a is ", name_of(a.type),
           "; it must be a float of 16 to 64 bits, complex64 or complex128");
  }
  const bool square = !is_update(given.routine);
  if (a.rank < 2 || (square && extent_from_end(a, 1) != extent_from_end(a, 2))) {
    refuse(call, "a is ", shape_text(a), "; it must be a ", square ? "square " : "",
           "matrix, or a batch of them");
  }
}

void check_b(const char* call, const BlasCall& given, const ArrayView& b) {
  const ArrayView& a = given.a;
  ops::check_layout(call, {"b", &b});
  if (a.type != b.type) {
    refuse(call, "a is ", name_of(a.type), " but b is ", name_of(b.type),
           "; a and b must have the same type");
  }
  const auto require = [&](bool holds, const char* rule) {
    ops::check_shapes(call, {"a", &a}, {"b", &b}, holds, rule);
  };
  const auto agree = [&](int axis) { return extent_from_end(a, axis) == extent_from_end(b, axis); };
  if (is_update(given.routine)) {
    require(b.rank > 1 && agree(1) && agree(2), "their matrices must have one shape");
  } else if (given.options.left) {
    require(b.rank > 0 && agree(std::min(b.rank, 2)), "a's columns must equal b's rows");
  } else {
    require(b.rank > 0 && agree(1), "with a on the right, b's columns must equal a's rows");
  }
  for (int axis = 3; axis <= std::min(a.rank, b.rank); ++axis) {
    require(agree(axis) || extent_from_end(a, axis) == 1 || extent_from_end(b, axis) == 1,
            "their batch axes must broadcast, by being equal or 1");
  }
}

void check_options(const char* call, Routine routine, const BlasOptions& options) {
  if (options.unit_diagonal && routine != Routine::trmm) {
    refuse(call, "unit_diagonal is set; only trmm takes that");
  }
  if (!is_update(routine)) return;
  if (!options.left) refuse(call, "a is on the right; only trmm, symm and hemm have a side");
  const auto require_real = [&](const char* name, const Scalar& scalar) {
    if (scalar.imag == 0) return;
    refuse(call, name, " has an imaginary part; it must be real, as the result is Hermitian");
  };
  if (routine == Routine::herk) require_real("alpha", options.alpha);
  if (is_hermitian(routine)) require_real("beta", options.beta.value_or(0));
}

void check_result_type(const char* call, const char* name, DataType type, DataType operands) {
  const bool may_widen = bytes_of(operands) == 2;
  if (type == operands || (may_widen && type == DataType::f32)) return;
  refuse(call, name, " is ", name_of(type), " but a is ", name_of(operands), "; ", name,
         " must be ", name_of(operands), may_widen ? " or float32" : " too");
}

/// `out` must have the result's shape, and `c` need only broadcast to it.
void check_fit(const char* call, const Named& array, const ArrayView& result, bool broadcasts) {
  const auto& [name, view] = array;
  ops::check_layout(call, array);
  check_result_type(call, name, view->type, result.type);
  bool fits = broadcasts ? view->rank <= result.rank : view->rank == result.rank;
  for (int axis = 1; fits && axis <= view->rank; ++axis) {
    const int64_t extent = extent_from_end(*view, axis);
    fits = extent == extent_from_end(result, axis) || (broadcasts && extent == 1);
  }
  if (fits) return;
  refuse(call, name, " is ", shape_text(*view), " but the result is ", shape_text(result), "; ",
         name, " must ", broadcasts ? "broadcast to" : "have", " the result's shape");
}

/// For a GEMM whose `a` is the caller's `b`. Arrays that are only studied have no memory.
void check_memory(const char* call, const ArrayView& a, const ArrayView& b, const BlasCall& given) {
  const Named out{"out", &given.out};
  if (given.out.data == nullptr) return;
  const std::array all{Named{"a", &a}, Named{"b", &b}, out,
                       Named{"c", ops::given(given.options.c)}};
  for (const Named& factor : std::span(all).first(2)) {
    ops::check_address(call, factor);
    ops::check_apart(call, out, factor);
  }
  ops::common_place(call, all);
}

/// Checks `a` and `b`, and gives the two sides of the product.
std::pair<Factor, Factor> factors_of(const BlasCall& given) {
  const Routine routine = given.routine;
  const BlasOptions& options = given.options;
  const char* call = name_of(routine);
  if (given.b.has_value() != takes_b(routine)) {
    refuse(call, given.b ? "b is given; this routine takes only a"
                         : "b is missing; this routine takes a and b");
  }
  check_options(call, routine, options);
  check_a(call, given);
  if (given.b) check_b(call, given, *given.b);
  Factor a = given.a;
  Factor b = given.b.value_or(given.a);
  if (is_update(routine)) {
    b = transposed(b);
    return {a, is_hermitian(routine) && is_complex(b.type) ? conjugated(b) : b};
  }
  a.structure = {routine == Routine::symm   ? Structure::symmetric
                 : routine == Routine::hemm ? Structure::hermitian
                 : options.unit_diagonal    ? Structure::unit_triangular
                                            : Structure::triangular,
                 options.lower};
  return options.left ? std::pair{a, b} : std::pair{b, a};
}

}  // namespace

ArrayView blas_result(const BlasCall& call, std::optional<DataType> out_type) {
  const auto [a, b] = factors_of(call);
  if (out_type) check_result_type(name_of(call.routine), "out", *out_type, a.type);
  return gemm_result(a, b, out_type);
}

GemmCall gemm_call(const BlasCall& call) {
  const Routine routine = call.routine;
  const BlasOptions& options = call.options;
  const char* name = name_of(routine);
  const auto [a, b] = factors_of(call);
  const ArrayView result = gemm_result(a, b);
  check_fit(name, {"out", &call.out}, result, false);
  if (options.c) check_fit(name, {"c", &*options.c}, result, true);
  if (!options.left) check_memory(name, b, a, call);
  GemmCall made{a,
                b,
                call.out,
                {.alpha = options.alpha,
                 .beta = options.beta.value_or(options.c ? 1 : 0),
                 .c = options.c,
                 .precision = options.precision,
                 .max_split_bytes = options.max_split_bytes,
                 .stream = options.stream,
                 .allocator = options.allocator,
                 .tuning = options.tuning}};
  if (!is_update(routine)) return made;
  made.options.triangle = {options.lower, is_hermitian(routine), takes_b(routine)};
  if (!options.c && made.options.beta != 0) made.options.c = call.out;
  return made;
}

}  // namespace estoc
