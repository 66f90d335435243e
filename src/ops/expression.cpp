// Builds an expression's graph, and writes it out as C++.
#include "ops/expression.hpp"

#include <cmath>
#include <unordered_map>

#include "ops/operands.hpp"

namespace estoc {
namespace {

using ops::refuse;
using runtime::text;

/// In `code`, `@` and a digit stand for an operand. `work` counts instructions, those of the slower
/// pipes as several.
struct Function {
  std::string_view name;
  std::size_t operands;
  std::string_view code;
  double work;
};

constexpr std::array functions{
    Function{"add", 2, "@0 + @1", 0.75},
    Function{"subtract", 2, "@0 - @1", 0.75},
    Function{"multiply", 2, "@0 * @1", 0.75},
    Function{"divide", 2, "isa::divide(@0, @1)", 6},
    Function{"negative", 1, "-@0", 0},
    Function{"power", 2, "::powf(@0, @1)", 60},
    Function{"less", 2, "@0 < @1", 2},
    Function{"less_equal", 2, "@0 <= @1", 2},
    Function{"equal", 2, "@0 == @1", 2},
    Function{"not_equal", 2, "@0 != @1", 2},
    Function{"and", 2, "(@0 != 0) & (@1 != 0)", 1},
    Function{"or", 2, "(@0 != 0) | (@1 != 0)", 1},
    Function{"xor", 2, "(@0 != 0) ^ (@1 != 0)", 1},
    Function{"not", 1, "@0 == 0", 0},
    Function{"where", 3, "expr::where(@0, @1, @2)", 2},
    Function{"minimum", 2, "isa::extreme<false>(@0, @1)", 2},
    Function{"maximum", 2, "isa::extreme<true>(@0, @1)", 2},
    Function{"abs", 1, "expr::abs(@0)", 0},
    Function{"exp", 1, "expr::exp(@0)", 9},
    Function{"log", 1, "expr::log(@0)", 6},
    Function{"sqrt", 1, "expr::sqrt(@0)", 9},
    Function{"tanh", 1, "expr::tanh(@0)", 18},
    Function{"sigmoid", 1, "expr::sigmoid(@0)", 14},
    Function{"relu", 1, "expr::relu(@0)", 2},
    Function{"gelu", 1, "expr::gelu(@0)", 13},
    Function{"gelu_tanh", 1, "expr::gelu_tanh(@0)", 16},
    Function{"silu", 1, "expr::silu(@0)", 15},
};

constexpr double cast_work = 3;

[[noreturn]] void refuse_length() {
  refuse("expr", "the epilogue has more than ", Epilogue::max_steps, " steps, which is the limit");
}

}  // namespace

/// A constant or a parameter if it has no operands. Else a function, a reduction, or a cast.
struct expr::Value::Node {
  std::vector<Value> operands = {};
  const Function* function = nullptr;
  Fold fold = Fold::none;
  std::optional<int> axis = {};
  std::optional<DataType> type = {};
  std::optional<float> constant = {};
  int parameter = 0;
  int depth = 0;
};

namespace expr {

Value::Value(Node node) {
  for (const Value& operand : node.operands) {
    if (const Fold fold = operand.node().fold; fold != Fold::none) {
      refuse("expr", "the value of ", fold_names[int(fold)],
             " is used again; a reduction must be a result's last step, but for a cast");
    }
    node.depth = std::max(node.depth, operand.node().depth + 1);
  }
  if (node.depth > Epilogue::max_steps) refuse_length();
  node_ = std::make_shared<const Node>(std::move(node));
}

Value::Value(double constant)
    : Value(Node{.constant = ops::checked_scalar("expr", "a constant", constant)}) {}

Value Value::parameter(int index) { return Value(Node{.parameter = index}); }

Value Value::apply(std::string_view function, std::vector<Value> operands) {
  const auto* found = std::ranges::find(functions, function, &Function::name);
  if (found == functions.end()) refuse("expr", "there is no function named '", function, "'");
  if (operands.size() != found->operands) {
    refuse("expr", function, " is given ", operands.size(), " operands; it takes ",
           found->operands);
  }
  return Value(Node{.operands = std::move(operands), .function = found});
}

Value Value::cast(DataType type) const {
  if (finds_index(node_->fold)) {
    if (type == DataType::i64) return *this;
    refuse("expr", "an index is cast to ", name_of(type), "; it can only be int64");
  }
  if (!ops::is_result_type(type)) {
    refuse("expr", "the cast is to ", name_of(type), "; it must be to ",
           ops::argument_types_text(true));
  }
  Node next = node_->fold == Fold::none ? Node{.operands = {*this}} : *node_;
  next.type = type;
  return Value(std::move(next));
}

Value Value::reduce(Fold fold, std::optional<int> axis) const {
  if (fold == Fold::none || int(fold) >= std::ssize(fold_names)) {
    refuse("expr", "the reduction is none of sum, amax, amin, argmax and argmin");
  }
  return Value(Node{.operands = {*this},
                    .fold = fold,
                    .axis = axis,
                    .type = finds_index(fold) ? DataType::i64 : node_->type});
}

std::optional<DataType> Value::type() const { return node_->type; }

Value power(const Value& base, const Value& exponent) {
  const float given = exponent.node().constant.value_or(NAN);
  if (given != std::trunc(given) || std::abs(given) > 64 || given == 0) {
    return Value::apply("power", {base, exponent});
  }
  std::optional<Value> product;
  Value square = given < 0 ? 1 / base : base;
  for (auto left = unsigned(std::abs(given));; square = square * square) {
    if (left % 2 == 1) product = product ? *product * square : square;
    left /= 2;
    if (left == 0) return product.value_or(square);
  }
}

}  // namespace expr

namespace {

/// Names each node once, after its operands.
class Writer {
 public:
  explicit Writer(Epilogue::State& state) : state_(state) {}

  const std::string& name(const expr::Value& value) {
    const expr::Value::Node& node = value.node();
    if (const auto found = names_.find(&node); found != names_.end()) return found->second;
    std::string made = node.operands.empty() ? input(node) : step(node);
    return names_.emplace(&node, std::move(made)).first->second;
  }

 private:
  std::string input(const expr::Value::Node& node) {
    if (node.constant) {
      state_.constants.push_back(*node.constant);
      return text("x", state_.parameters + std::ssize(state_.constants) - 1);
    }
    if (node.parameter < 0 || node.parameter >= state_.parameters) {
      refuse("expr", "parameter ", node.parameter, " is used, but the epilogue has ",
             state_.parameters);
    }
    return text("x", node.parameter);
  }

  std::string step(const expr::Value::Node& node) {
    std::string code;
    if (node.function != nullptr) {
      const std::string_view pattern = node.function->code;
      for (std::size_t at = 0; at < pattern.size(); ++at) {
        if (pattern[at] == '@') {
          code += name(node.operands[pattern[++at] - '0']);
        } else {
          code += pattern[at];
        }
      }
    } else if (node.type) {
      code = text("expr::cast<TypeOf<", ops::type_source(*node.type), ">>(", name(node.operands[0]),
                  ")");
      state_.needs_formats = state_.needs_formats || bytes_of(*node.type) == 1;
    }
    if (++steps_ > Epilogue::max_steps) refuse_length();
    state_.work += node.function != nullptr ? node.function->work : cast_work;
    state_.code += text("    const float v", steps_, " = ", code, ";\n");
    return text("v", steps_);
  }

  Epilogue::State& state_;
  std::unordered_map<const expr::Value::Node*, std::string> names_;
  int steps_ = 0;
};

}  // namespace

Epilogue::Epilogue(int parameters, const std::vector<expr::Value>& results) {
  if (results.empty() || results.size() > max_results) {
    refuse("expr", "the epilogue has ", results.size(), " results; it must have from 1 to ",
           max_results);
  }
  if (parameters < 1) refuse("expr", "the epilogue has no parameter; it needs one for the product");
  auto state = std::make_shared<State>();
  state->parameters = std::min(parameters, max_inputs + 1);
  Writer writer(*state);
  for (const expr::Value& result : results) {
    const expr::Value::Node& node = result.node();
    const bool folds = node.fold != Fold::none;
    const std::string& value = writer.name(folds || node.type ? node.operands[0] : result);
    state->results.push_back({value, node.type, node.fold, node.axis});
    state->signature += text(value, " ", int(node.fold), " ", node.axis ? text(*node.axis) : "",
                             " ", node.type ? name_of(*node.type) : "", "\n");
  }
  if (const int64_t inputs = parameters + std::ssize(state->constants); inputs > max_inputs) {
    refuse("expr", "the epilogue has ", inputs, " parameters and constants; the limit is ",
           max_inputs);
  }
  state->signature += text(parameters, state->code);
  state_ = std::move(state);
}

std::string ops::argument_types_text(bool of_results) {
  std::string all;
  for (const DataType type : argument_types) {
    const bool last = type == argument_types.back() && !of_results;
    all += text(all.empty() ? "" : last ? " or " : ", ", name_of(type));
  }
  return of_results ? text(all, " or ", name_of(DataType::i32)) : all;
}

std::string ops::type_source(DataType type) {
  constexpr std::array names{"f16", "bf16", "f32", "f64", "tf32", "e4m3", "e5m2", "e2m1",
                             "i8",  "u8",   "i4",  "u4",  "i32",  "c64",  "c128", "i64"};
  static_assert(names.size() == data_type_count);
  return text("DataType::", names.at(static_cast<int>(type)));
}

}  // namespace estoc
