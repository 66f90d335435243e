// Epilogues as expressions. A function is traced once, on `Value`s, and compiled into the GEMM.
#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <vector>

#include "estoc/array_view.hpp"
#include "estoc/core/fold.hpp"

namespace estoc {
namespace expr {

/// Stands for one fp32 element. A comparison gives 1 or 0, and any number but zero is true.
class ESTOC_API Value {
 public:
  struct Node;

  /// The kernel gets a constant when it is launched, so another value needs no new kernel.
  Value(double constant);  // NOLINT(*-explicit-*)

  /// The products come first, then the call's arguments.
  static Value parameter(int index);

  /// Applies a function of this namespace by name. The operators are `add`, `subtract`, `multiply`,
  /// `divide`, `negative`, `less`, `less_equal`, `equal`, `not_equal`, `and`, `or`, `xor` and
  /// `not`.
  static Value apply(std::string_view function, std::vector<Value> operands);

  /// Rounds to nearest in that type, which saturates if it is an integer or has 8 bits. As a
  /// result's last step, it gives that result the type.
  [[nodiscard]] Value cast(DataType type) const;

  /// Drops an axis of the product, counted as in NumPy, or without one all axes. Only a cast may
  /// follow it.
  [[nodiscard]] Value reduce(Fold fold, std::optional<int> axis) const;

  /// The type of a result that is this value, if the value decides it.
  [[nodiscard]] std::optional<DataType> type() const;

  [[nodiscard]] const Node& node() const { return *node_; }

 private:
  explicit Value(Node node);

  std::shared_ptr<const Node> node_;
};

#define ESTOC_EXPR_UNARY(function, name) \
  inline Value function(const Value& x) { return Value::apply(name, {x}); }
ESTOC_EXPR_UNARY(operator-, "negative")
ESTOC_EXPR_UNARY(operator!, "not")
ESTOC_EXPR_UNARY(abs, "abs")
ESTOC_EXPR_UNARY(exp, "exp")
ESTOC_EXPR_UNARY(log, "log")
ESTOC_EXPR_UNARY(sqrt, "sqrt")
ESTOC_EXPR_UNARY(tanh, "tanh")
ESTOC_EXPR_UNARY(sigmoid, "sigmoid")
ESTOC_EXPR_UNARY(relu, "relu")
ESTOC_EXPR_UNARY(gelu, "gelu")
ESTOC_EXPR_UNARY(gelu_tanh, "gelu_tanh")
ESTOC_EXPR_UNARY(silu, "silu")
#undef ESTOC_EXPR_UNARY

#define ESTOC_EXPR_BINARY(function, name) \
  inline Value function(const Value& a, const Value& b) { return Value::apply(name, {a, b}); }
ESTOC_EXPR_BINARY(operator+, "add")
ESTOC_EXPR_BINARY(operator-, "subtract")
ESTOC_EXPR_BINARY(operator*, "multiply")
ESTOC_EXPR_BINARY(operator/, "divide")
ESTOC_EXPR_BINARY(operator<, "less")
ESTOC_EXPR_BINARY(operator<=, "less_equal")
ESTOC_EXPR_BINARY(operator==, "equal")
ESTOC_EXPR_BINARY(operator!=, "not_equal")
ESTOC_EXPR_BINARY(operator&&, "and")
ESTOC_EXPR_BINARY(operator||, "or")
ESTOC_EXPR_BINARY(minimum, "minimum")
ESTOC_EXPR_BINARY(maximum, "maximum")
#undef ESTOC_EXPR_BINARY

inline Value operator>(const Value& a, const Value& b) { return b < a; }
inline Value operator>=(const Value& a, const Value& b) { return b <= a; }

/// A constant exponent that is a whole number up to 64 in size becomes multiplications.
ESTOC_API Value power(const Value& base, const Value& exponent);

inline Value clamp(const Value& x, const Value& low, const Value& high) {
  return minimum(maximum(x, low), high);
}

inline Value where(const Value& condition, const Value& a, const Value& b) {
  return Value::apply("where", {condition, a, b});
}

template <class T>
Value cast(const Value& x) {
  return x.cast(data_type_of<T>);
}

#define ESTOC_EXPR_FOLD(name)                                                           \
  template <int Axis = all_axes>                                                        \
  Value name(const Value& x) {                                                          \
    return x.reduce(Fold::name, Axis == all_axes ? std::nullopt : std::optional(Axis)); \
  }
ESTOC_EXPR_FOLD(sum)
ESTOC_EXPR_FOLD(amax)
ESTOC_EXPR_FOLD(amin)
ESTOC_EXPR_FOLD(argmax)
ESTOC_EXPR_FOLD(argmin)
#undef ESTOC_EXPR_FOLD

/// Several results from one epilogue.
template <class... More>
std::vector<Value> results(const Value& first, const Value& second, const More&... more) {
  return {first, second, more...};
}

}  // namespace expr

/// A traced function of the products and the arguments. Copies are cheap, and threads may share
/// one.
class ESTOC_API Epilogue {
 public:
  struct State;
  static constexpr int max_results = 8;
  static constexpr int max_inputs = 128;  ///< Parameters and constants.
  static constexpr int max_steps = 1000;

  Epilogue() = default;
  Epilogue(int parameters, const std::vector<expr::Value>& results);

  /// Calls `function` once, with the fewest `Value`s that it takes. What it captures is read then.
  template <class Function>
    requires(!std::is_same_v<Function, Epilogue>)
  Epilogue(const Function& function)  // NOLINT(*-explicit-*)
      : Epilogue(trace(function, expr::Value::parameter(0))) {}

  /// Null for one that was made empty.
  [[nodiscard]] const State* state() const { return state_.get(); }

 private:
  template <class Function, class... Values>
  static Epilogue trace(const Function& function, const Values&... values) {
    constexpr int count = sizeof...(Values);
    if constexpr (std::is_invocable_v<const Function&, const Values&...>) {
      return Epilogue(count, std::vector<expr::Value>{function(values...)});
    } else {
      static_assert(count < max_inputs,
                    "An epilogue takes an expr::Value, or auto, for each product and argument.");
      if constexpr (count < max_inputs) {
        return trace(function, values..., expr::Value::parameter(count));
      }
    }
  }

  std::shared_ptr<const State> state_;
};

/// What an epilogue's parameter stands for: a number, or an array that broadcasts to the product.
struct EpilogueArgument {
  double scalar = 0;
  std::optional<ArrayView> array = {};
  bool per_group = false;  ///< The array's first axis is the group.

  EpilogueArgument(double number) : scalar(number) {}       // NOLINT(*-explicit-*)
  EpilogueArgument(const ArrayView& view) : array(view) {}  // NOLINT(*-explicit-*)

  template <class T, int Rank>
  EpilogueArgument(const TensorView<T, Rank>& view) : array(view) {}  // NOLINT(*-explicit-*)
};

inline EpilogueArgument per_group(const ArrayView& view) {
  EpilogueArgument argument(view);
  argument.per_group = true;
  return argument;
}

}  // namespace estoc
