// Binds the BLAS routines.
#include "blas.hpp"

namespace estoc::python {
namespace {

constexpr const char* update_help = R"(

Only the lower triangle of out, or with lower=False the upper, is read and written. With no out,
beta is ignored, and the other triangle of the new result is zero. Batch axes broadcast. The types,
out_dtype and precision are as for gemm.)";

constexpr const char* sided_help = R"(

With left=False the product is b @ a. Only the lower triangle of a, or with lower=False the upper,
is used; the other may hold anything. Batch axes broadcast. The types, out, out_dtype and precision
are as for gemm.)";

/// All but `out`.
BlasCall to_call(const Call& call, const RoutineArguments& own, const GemmArguments& given) {
  BlasCall made{own.routine, call.first_view(), {}, {}};
  BlasOptions& options = made.options;
  if (!given.b.is_none()) made.b = call.view("b", given.b);
  if (!given.c.is_none()) options.c = call.view("c", given.c);
  if (given.alpha.is_valid()) options.alpha = to_scalar(call.argument("alpha", given.alpha));
  if (given.beta.is_valid()) options.beta = to_scalar(call.argument("beta", given.beta));
  if (given.out.is_none() && given.c.is_none()) options.beta.reset();
  options.precision = to_precision(call.argument("precision", given.precision));
  for (const auto& [name, value, flag] :
       {std::tuple{"lower", own.lower, &options.lower},
        {"left", own.left, &options.left},
        {"unit_diagonal", own.unit_diagonal, &options.unit_diagonal}}) {
    if (value.is_valid()) *flag = to_flag(call.argument(name, value));
  }
  return made;
}

ArrayView result_of(Call& call, const BlasCall& made, const GemmArguments& given) {
  const std::optional<DataType> type = wanted_type(call, given.out_dtype);
  return given.out.is_none() ? blas_result(made, type) : call.given_result("out", given.out, type);
}

/// `arguments` are those before `out`, and `text` spells them.
void define(nb::module_& module, Routine routine, const std::string& text, const char* summary,
            auto function, const auto&... arguments) {
  const std::string signature = std::string("def ") + name_of(routine) + "(" + text +
                                ", out=None, out_dtype=None, precision='full')";
  const std::string help = std::string(summary) + (is_update(routine) ? update_help : sided_help);
  module.def(name_of(routine), std::move(function), arguments..., any("out") = nb::none(),
             any("out_dtype") = nb::none(), any("precision") = nb::none(),
             nb::sig(signature.c_str()), help.c_str());
}

using Any = nb::handle;

/// `B` is empty for a routine with no `b`.
template <class... B>
void define_update(nb::module_& module, Routine routine, const char* summary) {
  const auto function = [routine](Any a, B... b, Any lower, Any alpha, Any beta, Any out,
                                  Any out_dtype, Any precision) {
    GemmArguments given{a, (Any(Py_None), ..., b), Py_None, alpha, beta, out, out_dtype};
    given.precision = precision;
    return call_routine({routine, lower}, given);
  };
  const std::string operands = takes_b(routine) ? "a, b" : "a";
  define(module, routine, operands + ", *, lower=True, alpha=1, beta=0", summary, function,
         any("a"), (static_cast<void>(B()), any("b"))..., nb::kw_only(), any("lower") = true,
         any("alpha") = 1, any("beta") = 0);
}

void define_symmetric(nb::module_& module, Routine routine, const char* summary) {
  const auto function = [routine](Any a, Any b, Any c, Any alpha, Any beta, Any lower, Any left,
                                  Any out, Any out_dtype, Any precision) {
    GemmArguments given{a, b, c, alpha, beta, out, out_dtype};
    given.precision = precision;
    return call_routine({routine, lower, left}, given);
  };
  define(module, routine, "a, b, c=None, *, alpha=1, beta=1, lower=True, left=True", summary,
         function, any("a"), any("b"), any("c") = nb::none(), nb::kw_only(), any("alpha") = 1,
         any("beta") = 1, any("lower") = true, any("left") = true);
}

nb::object triangular(Any a, Any b, Any alpha, Any lower, Any left, Any unit_diagonal, Any out,
                      Any out_dtype, Any precision) {
  GemmArguments given{a, b, Py_None, alpha, {}, out, out_dtype};
  given.precision = precision;
  return call_routine({Routine::trmm, lower, left, unit_diagonal}, given);
}

}  // namespace

nb::object call_routine(const RoutineArguments& own, const GemmArguments& given,
                        const GemmTuning& tuning) {
  Call call(name_of(own.routine), "a", given.a);
  BlasCall made = to_call(call, own, given);
  made.options.tuning = tuning;
  made.out = result_of(call, made, given);
  nb::object result = !given.out.is_none()     ? nb::borrow(given.out)
                      : is_update(own.routine) ? call.new_zeros(made.out)
                                               : call.new_result(made.out);
  call.run(made.options, [&] { gemm(gemm_call(made)); });
  return result;
}

GemmCall study_routine(const char* operation, const RoutineArguments& own,
                       const GemmArguments& given) {
  Call call(operation, "a", given.a);
  BlasCall made = to_call(call, own, given);
  made.out = result_of(call, made, given);
  return gemm_call(made);
}

void define_routines(nb::module_& module) {
  define_update(module, Routine::syrk, "Return a triangle of alpha * a @ a.mT + beta * out.");
  define_update(module, Routine::herk,
                "Return a triangle of alpha * a @ a.mH + beta * out, for real alpha and beta.");
  define_update<Any>(module, Routine::syr2k,
                     "Return a triangle of alpha * (a @ b.mT + b @ a.mT) + beta * out.");
  define_update<Any>(module, Routine::her2k,
                     "Return a triangle of alpha * a @ b.mH + conj(alpha) * b @ a.mH + beta * out, "
                     "for a real beta.");
  define(
      module, Routine::trmm, "a, b, *, alpha=1, lower=True, left=True, unit_diagonal=False",
      "Return alpha * a @ b, for a triangular a. With unit_diagonal, its diagonal is taken as 1.",
      triangular, any("a"), any("b"), nb::kw_only(), any("alpha") = 1, any("lower") = true,
      any("left") = true, any("unit_diagonal") = false);
  define_symmetric(module, Routine::symm, "Return alpha * a @ b + beta * c, for a symmetric a.");
  define_symmetric(module, Routine::hemm, "Return alpha * a @ b + beta * c, for a Hermitian a.");
}

}  // namespace estoc::python
