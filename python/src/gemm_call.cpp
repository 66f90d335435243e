// Converts the arguments of one product, or of each in a list, and makes its results.
#include "gemm_call.hpp"

#include "factors.hpp"

namespace estoc::python {
namespace {

std::size_t product_count(const Call& call, nb::handle b) {
  const std::size_t count = is_sequence(b) ? nb::len(b) : 1;
  if (is_sequence(b) &&
      (count < 1 || count > 2 || find_kind(codes_of(nb::object(b[0]))) == nullptr)) {
    const Argument given = call.argument("b", b);
    given.refuse(given.found_type(), std::string(array_rule) + ", or a tuple of two");
  }
  return count;
}

/// All but the results.
GemmCall to_call(Call& call, const GemmArguments& given, const Fusion& fusion,
                 std::optional<Member> member = {}) {
  GemmCall made{member ? call.factor("a", given.a) : call.first_factor(), {}, {}};
  if (const std::size_t products = product_count(call, given.b); is_sequence(given.b)) {
    for (std::size_t index = 0; index < products; ++index) {
      const nb::object own = given.b[index];
      call.hold(own);
      made.b.push_back(call.factor(index == 0 ? "b[0]" : "b[1]", own));
    }
  } else {
    made.b = call.factor("b", given.b);
  }
  GemmOptions& options = made.options;
  if (given.alpha.is_valid()) options.alpha = to_scalar(call.argument("alpha", given.alpha));
  if (given.beta.is_valid()) options.beta = to_scalar(call.argument("beta", given.beta));
  options.precision = to_precision(call.argument("precision", given.precision));
  if (!given.c.is_none()) options.c = call.view("c", given.c);
  options.epilogue = fusion.epilogue();
  options.args = fusion.arguments(member);
  if (!given.ends.is_none()) made.grouping = {call.view("ends", given.ends)};
  for (const auto& [name, indices, field] : {std::tuple{"gather", given.gather, &Grouping::gather},
                                             {"scatter", given.scatter, &Grouping::scatter}}) {
    if (indices.is_none()) continue;
    if (!made.grouping)
      call.argument(name, indices).refuse("is given without ends", "only groups of rows take it");
    *made.grouping.*field = call.view(name, indices);
  }
  return made;
}

/// Sets the call's `out`, and gives what Python gets.
nb::object set_results(GemmCall& made, const GemmArguments& given, const Fusion& fusion) {
  return fusion.set_results(made.out, given.out, given.out_dtype,
                            [&](auto type) { return gemm_results(made, type); });
}

}  // namespace

Precision to_precision(const Argument& precision) {
  PyObject* const value = precision.value.ptr();
  const auto is = [&](const char* word) {
    return PyUnicode_Check(value) && PyUnicode_CompareWithASCIIString(value, word) == 0;
  };
  if (precision.value.is_none() || is("full")) return Precision::full;
  if (is("fast")) return Precision::fast;
  if (is("tf32")) return Precision::tf32;
  precision.refuse("is '" + to_text(precision) + "'", "it must be 'full', 'fast' or 'tf32'");
}

Scalar to_scalar(const Argument& scalar) {
  const nb::handle value = scalar.value;
  if (!PyComplex_Check(value.ptr())) {
    if (is_real(value)) return to_real(scalar);
    if (!nb::isinstance(value, nb::module_::import_("numbers").attr("Complex"))) {
      scalar.refuse(scalar.found_type(), "it must be a real or a complex number");
    }
  }
  const Py_complex number = PyComplex_AsCComplex(value.ptr());
  if (PyErr_Occurred() != nullptr) throw nb::python_error();
  return {number.real, number.imag};
}

nb::object call_gemm(const char* operation, const GemmArguments& given, const GemmTuning& tuning) {
  Call call(operation, "a", given.a, Call::first_is_factor);
  const Fusion fusion(call, given.epilogue, given.args, product_count(call, given.b));
  GemmCall made = to_call(call, given, fusion);
  made.options.tuning = tuning;
  nb::object result = set_results(made, given, fusion);
  call.run(made.options, [&] { gemm(made); });
  return result;
}

nb::object call_gemm_list(const GemmArguments& given) {
  constexpr const char* operation = "grouped_gemm";
  const nb::tuple all(given.a);
  const std::size_t count = all.size();
  if (!given.ends.is_none())
    Argument{operation, "ends", given.ends}.refuse("is given but a is a list",
                                                   "lists of matrices take no ends");
  const auto own = [&](const char* name, nb::handle list, std::size_t index) {
    return list.is_none() ? nb::none() : part_for({operation, name, list}, {index, count});
  };
  // Two b operands come as a list of pairs, or as a pair of lists.
  const bool two_lists = nb::isinstance<nb::tuple>(given.b) && nb::len(given.b) == 2 &&
                         nb::isinstance<nb::list>(given.b[0]);
  const auto b_of = [&](std::size_t index) -> nb::object {
    if (!two_lists) return part_for({operation, "b", given.b}, {index, count});
    return nb::make_tuple(own("b[0]", nb::object(given.b[0]), index),
                          own("b[1]", nb::object(given.b[1]), index));
  };
  if (count == 0) {
    if (!two_lists && (!is_sequence(given.b) || nb::len(given.b) > 0)) b_of(0);
    return nb::list();
  }
  Call call(operation, "a[0]", all[0], Call::first_is_factor);
  const Fusion fusion(call, given.epilogue, given.args, product_count(call, b_of(0)));
  std::vector<GemmCall> calls;
  nb::list results;
  for (std::size_t index = 0; index < count; ++index) {
    const std::array parts{b_of(index),
                           is_sequence(given.c) ? own("c", given.c, index) : nb::borrow(given.c),
                           own("out", given.out, index)};
    for (const nb::object& part : parts) call.hold(part);
    GemmArguments member = given;
    member.a = all[index];
    std::tie(member.b, member.c, member.out) = std::tuple_cat(parts);
    try {
      GemmCall& made = calls.emplace_back(to_call(call, member, fusion, Member{index, count}));
      results.append(set_results(made, member, fusion));
    } catch (const Error& error) {
      throw Error(std::string(error.what()) + " (in product " + std::to_string(index) +
                  " of the list)");
    }
  }
  call.run(calls[0].options, [&] { grouped_gemm(calls); });
  return results;
}

GemmCall study_gemm(const char* operation, const GemmArguments& given) {
  Call call(operation, "a", given.a, Call::first_is_factor);
  const Fusion fusion(call, given.epilogue, given.args, product_count(call, given.b));
  GemmCall made = to_call(call, given, fusion);
  const std::optional<DataType> type = wanted_type(call, given.out_dtype);
  if (!given.out.is_none()) {
    made.out = fusion.given_results(given.out, type);
    return made;
  }
  try {
    made.out = gemm_results(made, type);
  } catch (const Error&) {
    ArrayView stand_in;
    stand_in.type = type.value_or(made.a.type);
    made.out.assign(fusion.result_count(), stand_in);
  }
  return made;
}

}  // namespace estoc::python
