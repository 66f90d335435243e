// Converts the arguments of one product, or of each in a list, and makes its results.
#include "gemm_call.hpp"

#include "factors.hpp"

namespace estoc::python {
namespace {

/// The epilogue, traced once for all of a call's products, and its `args` followed by what it
/// captured.
struct Function {
  Function(Call& call, const GemmArguments& given, std::size_t products) {
    if (!given.args.is_none()) {
      for (const nb::handle entry : to_tuple(call.argument("args", given.args)))
        entries.push_back(nb::borrow(entry));
    }
    named = entries.size();
    traced.several = products > 1;
    if (given.epilogue.is_none()) return;
    traced = trace(call.argument("epilogue", given.epilogue), products, named);
    entries.insert(entries.end(), traced.captured.begin(), traced.captured.end());
  }

  Traced traced;
  std::vector<nb::object> entries;
  std::size_t named = 0;
};

std::string indexed(const char* name, std::size_t index) {
  return std::string(name) + "[" + std::to_string(index) + "]";
}

std::size_t product_count(const Call& call, nb::handle b) {
  const std::size_t count = is_sequence(b) ? nb::len(b) : 1;
  if (is_sequence(b) &&
      (count < 1 || count > 2 || find_kind(codes_of(nb::object(b[0]))) == nullptr)) {
    const Argument given = call.argument("b", b);
    given.refuse(given.found_type(),
                 "it must be a NumPy array or a PyTorch tensor, or a tuple of two");
  }
  return count;
}

/// The part of a list, or of an array's first axis, for one of `count` products.
nb::object member_of(const Argument& all, std::size_t index, std::size_t count) {
  const bool is_list = is_sequence(all.value);
  if (!is_list && rank_of(all.value) == 0)
    all.refuse(all.found_type(), "it must be a list, with an item for each matrix of a");
  const std::size_t length =
      is_list ? nb::len(all.value) : nb::cast<std::size_t>(all.value.attr("shape")[0]);
  if (length != count) {
    all.refuse("has " + std::to_string(length) + " items but a has " + std::to_string(count),
               "there must be one for each");
  }
  return all.value[nb::int_(index)];
}

EpilogueArgument to_argument(Call& call, Argument entry,
                             std::optional<std::pair<std::size_t, std::size_t>> member) {
  const PerGroup* parts = nullptr;
  nb::try_cast(entry.value, parts, false);
  if (parts != nullptr) entry.value = parts->value;
  if (parts != nullptr && member) {
    const nb::object own = member_of(entry, member->first, member->second);
    call.hold(own);
    entry.value = own;
    parts = nullptr;
  }
  entry.may_be_bool = true;
  if (parts != nullptr) return per_group(call.view(entry));
  if (const auto number = host_number(entry)) return *number;
  if (find_kind(entry.value) == nullptr)
    entry.refuse(entry.found_type(), "it must be a number or an array");
  return call.view(entry);
}

/// All but the results. `member` is the product's index in a list, and the list's length.
GemmCall to_call(Call& call, const GemmArguments& given, const Function& function,
                 std::optional<std::pair<std::size_t, std::size_t>> member = {}) {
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
  options.epilogue = function.traced.epilogue;
  for (std::size_t index = 0; index < function.entries.size(); ++index) {
    const std::string name =
        indexed("args", index) + (index < function.named ? "" : ", which the epilogue captured,");
    options.args.push_back(
        to_argument(call, call.argument(name.c_str(), function.entries[index]), member));
  }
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

void take_given_results(Call& call, GemmCall& made, const GemmArguments& given,
                        const Traced& traced) {
  const std::optional<DataType> type = wanted_type(call, given);
  const auto take = [&](const char* name, nb::handle array) {
    const std::size_t index = made.out.size();
    const bool typed = index < traced.typed.size() && traced.typed[index];
    made.out.push_back(call.given_result(name, array, typed ? std::nullopt : type));
  };
  if (!traced.several) return take("out", given.out);
  for (const nb::handle array : to_tuple(call.argument("out", given.out))) {
    take(indexed("out", made.out.size()).c_str(), array);
  }
}

/// Sets the call's `out`, and gives what Python gets.
nb::object set_results(Call& call, GemmCall& made, const GemmArguments& given,
                       const Traced& traced) {
  if (!given.out.is_none()) {
    take_given_results(call, made, given, traced);
    return traced.several ? nb::tuple(given.out) : nb::borrow(given.out);
  }
  made.out = gemm_results(made, wanted_type(call, given));
  if (!traced.several) return call.new_result(made.out[0]);
  nb::list all;
  for (ArrayView& view : made.out) all.append(call.new_result(view));
  return nb::tuple(all);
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

std::optional<DataType> wanted_type(const Call& call, const GemmArguments& given) {
  if (given.out_dtype.is_none()) return {};
  return to_data_type(call.argument("out_dtype", given.out_dtype));
}

nb::object call_gemm(const char* operation, const GemmArguments& given, const GemmTuning& tuning) {
  Call call(operation, "a", given.a, Call::first_is_factor);
  const Function function(call, given, product_count(call, given.b));
  GemmCall made = to_call(call, given, function);
  made.options.tuning = tuning;
  nb::object result = set_results(call, made, given, function.traced);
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
    return list.is_none() ? nb::none() : member_of({operation, name, list}, index, count);
  };
  // Two b operands come as a list of pairs, or as a pair of lists.
  const bool two_lists = nb::isinstance<nb::tuple>(given.b) && nb::len(given.b) == 2 &&
                         nb::isinstance<nb::list>(given.b[0]);
  const auto b_of = [&](std::size_t index) -> nb::object {
    if (!two_lists) return member_of({operation, "b", given.b}, index, count);
    return nb::make_tuple(own("b[0]", nb::object(given.b[0]), index),
                          own("b[1]", nb::object(given.b[1]), index));
  };
  if (count == 0) {
    if (!two_lists && (!is_sequence(given.b) || nb::len(given.b) > 0)) b_of(0);
    return nb::list();
  }
  Call call(operation, "a[0]", all[0], Call::first_is_factor);
  const Function function(call, given, product_count(call, b_of(0)));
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
      GemmCall& made = calls.emplace_back(to_call(call, member, function, std::pair{index, count}));
      results.append(set_results(call, made, member, function.traced));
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
  const Function function(call, given, product_count(call, given.b));
  GemmCall made = to_call(call, given, function);
  if (!given.out.is_none()) {
    take_given_results(call, made, given, function.traced);
    return made;
  }
  const std::optional<DataType> type = wanted_type(call, given);
  try {
    made.out = gemm_results(made, type);
  } catch (const Error&) {
    ArrayView stand_in;
    stand_in.type = type.value_or(made.a.type);
    made.out.assign(given.epilogue.is_none() ? made.b.size() : function.traced.typed.size(),
                    stand_in);
  }
  return made;
}

}  // namespace estoc::python
