// Binds the solvers. One table gives each function's parameters to both its call and `explain`.
#include <algorithm>

#include "call.hpp"
#include "estoc/linalg.hpp"
#include "module.hpp"
#include "planning.hpp"

namespace estoc::python {
namespace {

using linalg::Solver;

constexpr const char* shared_help = R"(

The arrays are all of NumPy, PyTorch, CuPy or JAX, on one device, with any strides and batch
axes. They have one type: float32, float64, complex64 or complex128. The overrides are operation,
max_shared_bytes, max_sms and architecture.)";

constexpr const char* explain_help = R"(Say how a call of the function of that name would run.

It takes that function's arguments and overrides. gpu is as for estoc.explain. No element is read,
and nothing is compiled or launched.)";

/// The settings that are not arrays, each of which is null if it is left out.
struct Settings {
  nb::handle upper, left, adjoint, unitriangular, pivot, check_errors, mode, rcond, driver, out;
  nb::handle operation, max_shared_bytes, max_sms, architecture;
};

struct Option {
  const char* name;
  nb::handle Settings::* setting;
  const char* fallback = "None";  ///< As a signature spells it. Null if there is none.
};

constexpr Option upper{"upper", &Settings::upper, "False"};
constexpr Option needed_upper{"upper", &Settings::upper, nullptr};
constexpr Option left{"left", &Settings::left, "True"};
constexpr Option adjoint{"adjoint", &Settings::adjoint, "False"};
constexpr Option unitriangular{"unitriangular", &Settings::unitriangular, "False"};
constexpr Option pivot{"pivot", &Settings::pivot, "True"};
constexpr Option check_errors{"check_errors", &Settings::check_errors, "False"};
constexpr Option mode{"mode", &Settings::mode, "'reduced'"};
constexpr Option rcond{"rcond", &Settings::rcond};
constexpr Option driver{"driver", &Settings::driver};
constexpr std::array<Option, 5> common_options{{{"out", &Settings::out},
                                                {"operation", &Settings::operation},
                                                {"max_shared_bytes", &Settings::max_shared_bytes},
                                                {"max_sms", &Settings::max_sms},
                                                {"architecture", &Settings::architecture}}};

/// PyTorch documents some arrays under one name, and takes them under another.
struct Input {
  const char* name;
  const char* alias = "";
};

struct Function {
  const char* name;
  Solver solver;
  std::vector<Input> inputs;
  std::vector<Option> options;
  std::vector<const char*> fields;  ///< Of the named tuple. With none, the result is one array.
  const char* summary;
  bool takes_option_by_position = false;  ///< The first option.
  PyTypeObject* result_type = nullptr;

  /// A plain form raises where its `_ex` form gives `info`.
  [[nodiscard]] bool raises() const {
    return gives_info(solver) && !std::string_view(name).ends_with("_ex");
  }

  [[nodiscard]] std::size_t result_count() const { return std::max<std::size_t>(fields.size(), 1); }
};

std::vector<Function> list_functions() {
  using enum Solver;
  constexpr Input a{"A", "input"};
  constexpr Input b{"B"};
  // clang-format off
  return {
      {"cholesky", cholesky, {a}, {upper}, {},
       "Return the lower L with A = L @ L.mH, or with upper, L.mH. Only that triangle of A is read.\n"
       "It raises if a matrix is not positive definite."},
      {"cholesky_ex", cholesky, {a}, {upper, check_errors}, {"L", "info"},
       "Return cholesky's result, and info: 0, or the order of the first leading minor that is not\n"
       "positive definite."},
      {"cholesky_solve", Solver::cholesky_solve, {{"B", "input"}, {"L", "input2"}}, {upper}, {},
       "Return X with A @ X = B, where L is cholesky(A, upper=upper).", true},
      {"lu_factor", lu_factor, {a}, {pivot}, {"LU", "pivots"},
       "Return L and U in one matrix, and the row interchanges, which count from 1. It raises if U\n"
       "has a zero on its diagonal."},
      {"lu_factor_ex", lu_factor, {a}, {pivot, check_errors}, {"LU", "pivots", "info"},
       "Return lu_factor's results, and info: 0, or the place of the first zero on U's diagonal."},
      {"lu_solve", lu_solve, {{"LU"}, {"pivots"}, b}, {left, adjoint}, {},
       "Return X with A @ X = B, or with left=False X @ A = B, from lu_factor(A). With adjoint,\n"
       "A.mH stands for A."},
      {"geqrf", geqrf, {{"input", "A"}}, {}, {"a", "tau"},
       "Return R with the Householder vectors below it, and their scalars, as LAPACK does."},
      {"householder_product", householder_product, {a, {"tau"}}, {}, {},
       "Return the first columns of Q, as many as A has, from geqrf's results."},
      {"qr", qr, {a}, {mode}, {"Q", "R"},
       "Return Q and R with A = Q @ R. mode is 'reduced', 'complete', or 'r' for an empty Q.", true},
      {"solve_triangular", solve_triangular, {a, b}, {needed_upper, left, unitriangular}, {},
       "Return X with A @ X = B, or with left=False X @ A = B. Only one triangle of A is read, and\n"
       "with unitriangular its diagonal is taken as 1."},
      {"solve", solve, {a, b}, {left}, {},
       "Return X with A @ X = B, or with left=False X @ A = B. It raises if a matrix is singular."},
      {"solve_ex", solve, {a, b}, {left, check_errors}, {"result", "info"},
       "Return solve's result, and info as lu_factor_ex does."},
      {"inv", inv, {a}, {}, {}, "Return the inverse. It raises if a matrix is singular."},
      {"inv_ex", inv, {a}, {check_errors}, {"inverse", "info"},
       "Return inv's result, and info as lu_factor_ex does."},
      {"lstsq", lstsq, {a, {"B", "b"}}, {rcond, driver},
       {"solution", "residuals", "rank", "singular_values"},
       "Return the X of least |A @ X - B|, or for a wide A of least norm, as LAPACK's gels does. It\n"
       "raises if R has a zero on its diagonal. rcond has no effect, and driver is None or 'gels'.\n"
       "rank and singular_values are empty, and so is residuals unless A is tall.", true}};
  // clang-format on
}

/// Never freed, as Python's functions and types refer to it.
std::vector<Function>& functions() {
  static auto& all = *new std::vector(list_functions());
  return all;
}

std::string parameters_of(const Function& function) {
  std::string text;
  for (const Input& input : function.inputs) text += std::string(input.name) + ", ";
  const auto spell = [&](std::span<const Option> options) {
    for (const auto& [name, setting, fallback] : options)
      text += name + (fallback != nullptr ? std::string("=") + fallback : "") + ", ";
  };
  const std::span options(function.options);
  spell(options.first(int(function.takes_option_by_position)));
  text += "*, ";
  spell(options.subspan(int(function.takes_option_by_position)));
  return text + "out=None, **overrides";
}

/// A call's arguments, sorted by parameter.
struct Given : Settings {
  Given(const Function& function, std::span<PyObject* const> positional, const nb::dict& named)
      : function(function) {
    const std::size_t count = function.inputs.size();
    if (positional.size() > count + int(function.takes_option_by_position))
      refuse("the call", "has too many positional arguments");
    for (std::size_t index = 0; index < positional.size(); ++index)
      (index < count ? inputs.at(index) : this->*function.options[0].setting) = positional[index];
    for (const auto [key, value] : named) {
      const std::string name = to_text({function.name, "a keyword", key});
      nb::handle& slot = slot_named(name);
      if (slot.is_valid()) refuse(name.c_str(), "is given twice");
      slot = value;
    }
    for (std::size_t index = 0; index < count; ++index) {
      if (!inputs.at(index).is_valid()) refuse(function.inputs[index].name, "is missing");
    }
    for (const auto& [name, setting, fallback] : function.options) {
      if (fallback == nullptr && !(this->*setting).is_valid()) refuse(name, "is missing");
    }
  }

  /// Nothing if it is absent or None.
  [[nodiscard]] std::optional<Argument> optional(const char* name, nb::handle value) const {
    if (!value.is_valid() || value.is_none()) return {};
    return Argument{function.name, name, value};
  }

  const Function& function;
  std::array<nb::handle, 3> inputs;

 private:
  [[noreturn]] void refuse(const char* name, const char* found) const {
    Argument{function.name, name, {}}.refuse(found,
                                             "the parameters are " + parameters_of(function));
  }

  nb::handle& slot_named(const std::string& name) {
    for (const auto options : {std::span<const Option>(function.options), {common_options}}) {
      const auto found = std::ranges::find(options, name, &Option::name);
      if (found != options.end()) return this->*found->setting;
    }
    for (std::size_t index = 0; index < function.inputs.size(); ++index) {
      const Input& input = function.inputs[index];
      if (name == input.name || (!name.empty() && name == input.alias)) return inputs.at(index);
    }
    refuse(name.c_str(), "is not a keyword here");
  }
};

/// The place of a word among those allowed.
int to_choice(const Argument& word, std::initializer_list<const char*> choices, const char* rule) {
  const std::string text = to_text(word);
  const auto* const found = std::ranges::find(choices, text);
  if (found == choices.end()) word.refuse("is '" + text + "'", rule);
  return static_cast<int>(found - choices.begin());
}

linalg::Tuning to_tuning(const Given& given) {
  linalg::Tuning tuning;
  if (const auto named = given.optional("operation", given.operation)) {
    const std::string name = to_operation_name(*named);
    const Operation* const found = linalg::manifest().find(name);
    if (found == nullptr) named->refuse("is '" + name + "'", "it must be in the solvers' manifest");
    tuning.operation = found->name();  // The manifest's copy outlives the call.
  }
  for (const auto& [name, value, count] :
       {std::tuple{"max_shared_bytes", given.max_shared_bytes, &tuning.max_shared_bytes},
        {"max_sms", given.max_sms, &tuning.max_sms},
        {"architecture", given.architecture, &tuning.architecture}}) {
    if (const auto number = given.optional(name, value)) *count = to_int(*number);
  }
  return tuning;
}

linalg::Options to_options(const Given& given) {
  linalg::Options options{.check_errors = given.function.raises(), .tuning = to_tuning(given)};
  for (const auto& [option, flag] : {std::pair{upper, &options.upper},
                                     {left, &options.left},
                                     {adjoint, &options.adjoint},
                                     {unitriangular, &options.unitriangular},
                                     {pivot, &options.pivot},
                                     {check_errors, &options.check_errors}}) {
    const nb::handle value = given.*option.setting;
    if (value.is_valid()) *flag = to_flag({given.function.name, option.name, value});
  }
  if (given.mode.is_valid()) {
    options.mode = static_cast<linalg::QrMode>(
        to_choice({given.function.name, mode.name, given.mode}, {"reduced", "complete", "r"},
                  "it must be 'reduced', 'complete' or 'r'"));
  }
  if (const auto cutoff = given.optional(rcond.name, given.rcond)) to_real(*cutoff);
  if (const auto word = given.optional(driver.name, given.driver))
    to_choice(*word, {"gels"}, "it must be None or 'gels'");
  return options;
}

/// A call of the library, with the arrays that it writes.
class SolverCall {
 public:
  explicit SolverCall(const Given& given)
      : function_(given.function),
        call_(function_.name, function_.inputs[0].name, given.inputs[0]),
        made_{function_.solver, {}, {}, to_options(given)} {
    made_.in.reserve(function_.inputs.size());
    made_.in.push_back(call_.first_view());
    for (std::size_t index = 1; index < function_.inputs.size(); ++index)
      made_.in.push_back(call_.view(function_.inputs[index].name, given.inputs.at(index)));
    if (const auto out = given.optional("out", given.out)) take_out(*out);
    describe_results();
  }

  nb::object run() {
    const std::size_t count = function_.result_count();
    for (std::size_t index = 0; index < count; ++index) {
      if (!results_.at(index).is_valid()) results_.at(index) = call_.new_result(made_.out[index]);
    }
    drop_placeholders();
    try {
      call_.run(made_.options, [this] { linalg::run(made_); });
    } catch (const Error&) {
      // A matrix that fails is found only after the results are written.
      if (made_.options.check_errors) call_.mark_results_written();
      throw;
    }
    if (function_.fields.empty()) return results_[0];
    nb::object named = nb::steal(PyStructSequence_New(function_.result_type));
    if (!named.is_valid()) throw nb::python_error();
    for (std::size_t index = 0; index < count; ++index)
      PyStructSequence_SetItem(named.ptr(), Py_ssize_t(index), results_.at(index).release().ptr());
    return named;
  }

  Explanation explain(const std::string& gpu) {
    drop_placeholders();
    const nb::gil_scoped_release unlocked;
    return linalg::explain(made_, gpu);
  }

 private:
  /// Where `lstsq` has its rank and singular values, of which the library knows nothing.
  static constexpr std::size_t first_placeholder = 2;

  [[nodiscard]] bool is_placeholder(std::size_t index) const {
    return function_.solver == Solver::lstsq && index >= first_placeholder;
  }

  void drop_placeholders() {
    if (function_.solver == Solver::lstsq) made_.out.resize(first_placeholder);
  }

  void take_out(const Argument& out) {
    if (function_.fields.empty()) {
      results_[0] = nb::borrow(out.value);
      return;
    }
    const nb::tuple all = to_tuple(out);
    if (all.size() != function_.fields.size()) {
      out.refuse("has length " + std::to_string(all.size()),
                 "it must hold " + std::to_string(function_.fields.size()) +
                     " arrays, or None for any of them");
    }
    for (std::size_t index = 0; index < all.size(); ++index) {
      if (!all[index].is_none()) results_.at(index) = all[index];
    }
  }

  /// Views each result that is given, and describes the others.
  void describe_results() {
    const std::size_t count = function_.result_count();
    if (!std::ranges::all_of(std::span(results_).first(count), &nb::object::is_valid))
      made_.out = linalg::results(made_);
    made_.out.resize(count);
    for (std::size_t index = 0; index < count; ++index) {
      ArrayView& view = made_.out[index];
      if (const nb::handle given = results_.at(index); given.is_valid()) {
        const char* name = count > 1 ? function_.fields[index] : "out";
        view = call_.given_result(name, given, {});
        if (is_placeholder(index) && !is_empty(view))
          call_.argument(name, given)
              .refuse("has elements", "gels gives none, so it must be empty");
      } else if (is_placeholder(index)) {
        view = TensorView<int64_t, 1>{nullptr, {0}, {1}};
        if (index > first_placeholder) view.type = real_type(made_.in[0].type);
      }
    }
  }

  const Function& function_;
  Call call_;
  linalg::Call made_;
  std::array<nb::object, 4> results_;
};

std::span<PyObject* const> items_of(const nb::args& tuple) {
  return {PySequence_Fast_ITEMS(tuple.ptr()), tuple.size()};
}

Explanation explain(nb::handle name, const nb::args& arguments, nb::handle gpu,
                    const nb::kwargs& named) {
  const Argument word{"explain", "name", name};
  const std::string text = to_text(word);
  const auto found = std::ranges::find(functions(), text, &Function::name);
  if (found == functions().end())
    word.refuse("is '" + text + "'", "it must be that of a solver, such as 'cholesky'");
  return SolverCall(Given(*found, items_of(arguments), named))
      .explain(to_gpu({"explain", "gpu", gpu}));
}

/// A structure sequence, as PyTorch's results are. That of `lu_factor_ex` is `LuFactorExResult`.
void define_result(nb::module_& module, Function& function) {
  std::string name;
  bool starts_word = true;
  for (const char letter : std::string_view(function.name)) {
    if (letter != '_') name += starts_word ? static_cast<char>(letter - 'a' + 'A') : letter;
    starts_word = letter == '_';
  }
  name += "Result";
  std::vector<PyStructSequence_Field> fields;
  fields.reserve(function.fields.size() + 1);
  for (const char* field : function.fields) fields.push_back({field, nullptr});
  fields.push_back({});
  // Before Python 3.12, a type keeps the pointer to its name.
  const nb::handle full_name = nb::str(("estoc.linalg." + name).c_str()).release();
  PyStructSequence_Desc description{PyUnicode_AsUTF8(full_name.ptr()), nullptr, fields.data(),
                                    static_cast<int>(function.fields.size())};
  function.result_type = PyStructSequence_NewType(&description);
  if (function.result_type == nullptr) throw nb::python_error();
  module.attr(name.c_str()) = nb::handle(function.result_type);
}

}  // namespace

void define_solvers(nb::module_ module) {
  for (Function& function : functions()) {
    if (!function.fields.empty()) define_result(module, function);
    const std::string signature =
        std::string("def ") + function.name + "(" + parameters_of(function) + ")";
    const std::string help = std::string(function.summary) + shared_help;
    module.def(
        function.name,
        [&function](const nb::args& arguments, const nb::kwargs& named) {
          return SolverCall(Given(function, items_of(arguments), named)).run();
        },
        nb::sig(signature.c_str()), help.c_str());
  }
  module.def("explain", explain, any("name"), nb::arg("arguments"), any("gpu") = nb::none(),
             nb::arg("keywords"), explain_help);
}

}  // namespace estoc::python
