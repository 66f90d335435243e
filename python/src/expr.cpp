// The values that an epilogue is traced on, and the functions of `estoc.expr`.
#include "expr.hpp"

#include <algorithm>
#include <atomic>

#include "array_kind.hpp"
#include "parts.hpp"

namespace estoc::python {
namespace {

/// One call of a user's function. That may itself call a GEMM with another.
class Trace {
 public:
  explicit Trace(int parameters) : parameters_(parameters), outer_(std::exchange(current_, this)) {}
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace() { current_ = outer_; }

  static Trace& current(const char* function) {
    if (current_ != nullptr) return *current_;
    throw Error(std::string("expr: ") + function +
                " is called outside an epilogue; it works only while a GEMM traces one");
  }

  expr::Value capture(nb::handle array) {
    auto found =
        std::ranges::find(captured, array.ptr(), [](const nb::object& one) { return one.ptr(); });
    if (found == captured.end()) found = captured.insert(found, nb::borrow(array));
    return expr::Value::parameter(parameters_ + int(found - captured.begin()));
  }

  const uint64_t number = ++count_;
  std::vector<nb::object> captured;

 private:
  static inline std::atomic<uint64_t> count_ = 0;
  static inline thread_local Trace* current_ = nullptr;

  int parameters_;
  Trace* outer_;
};

struct Value {
  expr::Value value;
  uint64_t trace;
};

expr::Value to_value(Trace& trace, const Argument& given) {
  if (const Value* own = nullptr; nb::try_cast(given.value, own, false) && own != nullptr) {
    if (own->trace == trace.number) return own->value;
    given.refuse("comes from another call's epilogue", "a traced value cannot be kept");
  }
  if (const auto number = host_number(given)) return *number;
  if (find_kind(given.value) != nullptr || nb::isinstance<PerGroup>(given.value)) {
    return trace.capture(given.value);
  }
  given.refuse(given.found_type(), "it must be a traced value, a number or an array");
}

/// Calls `function` on the operands as traced values.
template <class... Handles>
Value applied(const char* name, const auto& function, const Handles&... operands) {
  Trace& trace = Trace::current(name);
  // Braces convert them in order, so that equal functions capture alike.
  const std::array values{to_value(trace, {"expr", "an operand", operands})...};
  return {std::apply(function, values), trace.number};
}

auto named(const char* name) {
  return [name](const auto&... values) { return expr::Value::apply(name, {values...}); };
}

void define_operators(nb::class_<Value>& value) {
  const auto binary = [&](const char* method, const char* reflected, auto function) {
    const auto forwards = [=](nb::handle a, nb::handle b) {
      return applied("an operator", function, a, b);
    };
    value.def(method, forwards, any("other"));
    if (reflected == nullptr) return;
    value.def(reflected, [=](nb::handle b, nb::handle a) { return forwards(a, b); }, any("other"));
  };
  binary("__add__", "__radd__", named("add"));
  binary("__sub__", "__rsub__", named("subtract"));
  binary("__mul__", "__rmul__", named("multiply"));
  binary("__truediv__", "__rtruediv__", named("divide"));
  binary("__pow__", "__rpow__", &expr::power);
  binary("__and__", "__rand__", named("and"));
  binary("__or__", "__ror__", named("or"));
  binary("__xor__", "__rxor__", named("xor"));
  binary("__lt__", "__gt__", named("less"));
  binary("__le__", "__ge__", named("less_equal"));
  binary("__eq__", nullptr, named("equal"));
  binary("__ne__", nullptr, named("not_equal"));
  for (const auto& [method, name] :
       {std::pair{"__neg__", "negative"}, {"__invert__", "not"}, {"__abs__", "abs"}}) {
    value.def(method,
              [name = name](nb::handle x) { return applied("an operator", named(name), x); });
  }
  value.def("__pos__", [](const Value& x) { return x; });
  value.def("__bool__", [](const Value& /*x*/) -> bool {
    throw Error(
        "expr: the epilogue branches on a traced value, as if, and, or, not, min and max do; use "
        "expr.where, &, |, ~, expr.minimum or expr.maximum");
  });
  value.attr("__array_ufunc__") = nb::none();  // So NumPy's operators leave it to these.
}

void define_functions(nb::module_& module) {
  for (const char* name :
       {"abs", "exp", "log", "sqrt", "tanh", "sigmoid", "relu", "gelu", "gelu_tanh", "silu"}) {
    module.def(name, [name](nb::handle x) { return applied(name, named(name), x); }, any("x"));
  }
  for (const char* name : {"minimum", "maximum"}) {
    module.def(
        name, [name](nb::handle a, nb::handle b) { return applied(name, named(name), a, b); },
        any("a"), any("b"), "A NaN in either gives NaN.");
  }
  module.def(
      "where",
      [](nb::handle condition, nb::handle a, nb::handle b) {
        return applied("where", named("where"), condition, a, b);
      },
      any("condition"), any("a"), any("b"), "Give a where the condition is not zero, and else b.");
  module.def(
      "clamp",
      [](nb::handle x, nb::handle low, nb::handle high) {
        Value result = applied("clamp", std::identity{}, x);
        if (!low.is_none()) result = applied("clamp", named("maximum"), nb::cast(result), low);
        if (!high.is_none()) result = applied("clamp", named("minimum"), nb::cast(result), high);
        return result;
      },
      any("x"), any("min") = nb::none(), any("max") = nb::none());
  module.def(
      "cast",
      [](nb::handle x, nb::handle dtype) {
        const DataType type = to_data_type({"expr", "dtype", dtype});
        return applied("cast", [type](const expr::Value& own) { return own.cast(type); }, x);
      },
      any("x"), any("dtype"),
      "Round to that type. As a result's last step, it gives the result that type.");
}

nb::tuple parts_of(const PerGroup& own) { return nb::make_tuple("per_group", own.value); }

std::optional<int> to_axis(nb::handle axis) {
  if (axis.is_none()) return {};
  const Argument given{"expr", "axis", axis};
  int number = 0;
  if (!is_integer(axis)) given.refuse(given.found_type(), "it must be an integer or None");
  if (!nb::try_cast(axis, number))
    given.refuse("is out of range", "it must be an axis of the product");
  return number;
}

void define_reductions(nb::module_& module) {
  for (int index = int(Fold::sum); index < std::ssize(fold_names); ++index) {
    const char* name = fold_names[index];
    module.def(
        name,
        [name, fold = Fold(index)](nb::handle x, nb::handle axis) {
          return applied(
              name, [&](const expr::Value& own) { return own.reduce(fold, to_axis(axis)); }, x);
        },
        any("x"), any("axis") = nb::none(),
        "Drop that axis of the product, or with None every axis.");
  }
}

}  // namespace

std::optional<double> host_number(const Argument& argument) {
  const nb::handle value = argument.value;
  if (const ArrayKind* kind = find_kind(value)) {
    if (nb::cast<int>(value.attr("ndim")) != 0 || !kind->is_on_host(value)) return {};
    if (nb::cast<bool>(nb::getattr(value, "requires_grad", Py_False)))
      static_cast<void>(kind->view(argument));
  } else if (is_real(value)) {
    return to_real(argument);
  } else if (!nb::hasattr(value, "item") ||
             !nb::getattr(value, "shape", nb::none()).equal(nb::tuple())) {
    return {};
  }
  return to_real({argument.operation, argument.name, value.attr("item")()});
}

Traced trace(const Argument& function, std::size_t products, std::size_t arguments) {
  if (PyCallable_Check(function.value.ptr()) == 0)
    function.refuse(function.found_type(), "it must be a function");
  if (products + arguments > Epilogue::max_inputs) {
    function.refuse("has " + std::to_string(products + arguments) + " parameters",
                    "the limit is " + std::to_string(Epilogue::max_inputs));
  }
  const int parameters = static_cast<int>(products + arguments);
  Trace current(parameters);
  nb::list values;
  for (int index = 0; index < parameters; ++index)
    values.append(Value{expr::Value::parameter(index), current.number});
  nb::object returned;
  try {
    returned = function.value(*values);
  } catch (nb::python_error& error) {
    if (!error.matches(PyExc_TypeError) && !error.matches(PyExc_AttributeError)) throw;
    const std::string cause = text_of(error.value());
    nb::raise_from(
        error, nb::module_::import_("estoc._native").attr("Error").ptr(),
        "%s: the epilogue cannot be traced on %zu product(s) and %zu argument(s): %s; it takes a "
        "value for each, and may use only operators and the functions of estoc.expr",
        function.operation, products, arguments, cause.c_str());
  }
  Traced traced{.epilogue = {}, .captured = {}, .typed = {}, .several = is_sequence(returned)};
  std::vector<expr::Value> results;
  for (const nb::handle result : traced.several ? nb::tuple(returned) : nb::make_tuple(returned)) {
    results.push_back(to_value(current, {function.operation, "a result of the epilogue", result}));
    traced.typed.push_back(results.back().type().has_value());
  }
  traced.epilogue = Epilogue(parameters + static_cast<int>(current.captured.size()), results);
  traced.captured = std::move(current.captured);
  return traced;
}

void define_expressions(nb::module_& top) {
  nb::module_ module = top.def_submodule("expr");
  nb::class_<Value> value(module, "Value",
                          "Stands for one float32 element while an epilogue is traced.");
  define_operators(value);
  define_functions(module);
  define_reductions(module);
  const nb::class_<PerGroup> marked(top, "PerGroup", "An argument with a part for each group.",
                                    parts_slot<PerGroup, parts_of>());
  top.def(
      "per_group", [](nb::handle parts) { return PerGroup{nb::borrow(parts)}; }, any("x"),
      "Mark an entry of args whose first axis is the group. For lists of matrices it may be a "
      "list.");
}

}  // namespace estoc::python
