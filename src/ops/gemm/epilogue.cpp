// Writes a traced expression out as a `Fused` epilogue, and fills in its slots.
#include "ops/gemm/epilogue.hpp"

#include "ops/gemm/layouts.hpp"
#include "ops/gemm/scientific.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

/// An array, or else one of the run's scalars.
struct Input {
  const Operand* array;
  int scalar;
};

/// The arguments and the constants, the factors' scales, alpha if it is late or the sums are whole,
/// and then `c` and beta if the call reads them.
std::vector<Input> inputs_of(const GemmProblem& problem, const Fusion& fusion) {
  std::vector<Input> all;
  const auto next = [&] { return problem.first_scalar + fixed_scalars + int(all.size()); };
  for (const auto& argument : fusion.arguments)
    all.push_back({argument ? &*argument : nullptr, next()});
  for (std::size_t left = fusion.epilogue->constants.size(); left > 0; --left)
    all.push_back({nullptr, next()});
  const int first_scale = next();
  for (const auto& [side, array] : fusion.scales)
    all.push_back({array ? &*array : nullptr, first_scale + side});
  if (fusion.whole || fusion.late_alpha)
    all.push_back({nullptr, problem.first_scalar + alpha_scalar});
  if (problem.c)
    all.insert(all.end(), {{&*problem.c, 0}, {nullptr, problem.first_scalar + beta_scalar}});
  return all;
}

/// The statements that scale a product and add `c` to it. Of `count` parameters, those that they
/// read come last.
std::string linear_source(const GemmProblem& problem, const Fusion& fusion, int product,
                          int count) {
  const std::string own = text("x", product);
  const std::string c = text("x", count - 2);
  const std::string beta = text("x", count - 1);
  if (problem.c) count -= 2;
  if (fusion.whole) {
    const auto term = [](const std::string& factor, const std::string& bits) {
      return text("uint32_t(int(", factor, ")) * bits_as<uint32_t>(", bits, ")");
    };
    return text("    ", own, " = bits_as<float>(", term(text("x", count - 1), own),
                problem.c ? " + " + term(beta, c) : "", ");\n");
  }
  // One after the other, as the product of two scales may underflow where the result does not.
  std::string code;
  int parameter = count - int(fusion.scales.size()) - int{fusion.late_alpha};
  for (const OuterScale& each : fusion.scales) {
    if (each.side == 0 || each.side == product + 1)
      code += text("    ", own, " *= x", parameter, ";\n");
    ++parameter;
  }
  if (fusion.late_alpha) code += text("    ", own, " *= x", parameter, ";\n");
  return problem.c ? text(code, "    ", own, " += ", beta, " * ", c, ";\n") : code;
}

std::string function_source(const GemmProblem& problem, const Fusion& fusion, int inputs) {
  const Epilogue::State& epilogue = *fusion.epilogue;
  const int products = problem.second ? 2 : 1;
  const int count = products + inputs;
  std::string all = "struct Function {\n  ESTOC_DEVICE auto operator()(";
  for (int index = 0; index < count; ++index) all += text(index > 0 ? ", " : "", "float x", index);
  all += ") const {\n";
  for (int index = 0; index < products; ++index)
    all += linear_source(problem, fusion, index, count);
  all += epilogue.code + "    return expr::results(";
  for (const Epilogue::State::Result& result : epilogue.results) {
    all += text(&result == epilogue.results.data() ? "" : ", ", result.value);
  }
  return all + ");\n  }\n};\n";
}

EpilogueSource fused_source(const GemmProblem& problem, const Fusion& fusion, bool swap,
                            bool pairs) {
  constexpr std::array spreads{"scalar", "uniform", "by_row", "by_column", "elements", "pairs"};
  // A group starts at any row, so pairs along its rows are not aligned.
  const bool can_pair = pairs && (!swap || !problem.has_row_groups());
  bool needs_formats = fusion.epilogue->needs_formats;
  const auto type_of = [&](const Operand& operand) {
    needs_formats = needs_formats || bytes_of(operand.view.type) == 1;
    return type_source(operand.view.type);
  };
  const std::vector<Input> all = inputs_of(problem, fusion);
  std::string inputs;
  for (const auto& [array, scalar] : all) {
    Spread spread = array != nullptr ? spread_of(*array, swap) : Spread::scalar;
    if (spread == Spread::pairs && !can_pair) spread = Spread::elements;
    inputs += text(inputs.empty() ? "" : ", ", "FusedInput<Spread::", spreads.at(int(spread)),
                   array != nullptr ? ", " + type_of(*array) : "", ">");
  }
  std::string results;
  for (int index = 0; index < std::ssize(fusion.results); ++index) {
    const auto& [out, fold, axis, indices, carry] = fusion.results[index];
    const bool whole =
        fold == Fold::none && index != fusion.staged && can_pair && has_whole_pairs(out, swap);
    results += text(index > 0 ? ", " : "", "FusedResult<", type_of(out),
                    ", Fold::", fold_names[int(fold)], ", ", axis, whole ? ", true>" : ">");
  }
  return {
      text("Fused<Function, ", fusion.staged, ", Types<", inputs, ">, Types<", results, ">>"),
      text("#include \"estoc/isa/arithmetic.hpp\"\n#include \"estoc/kernel/gemm/fused.hpp\"\n",
           needs_formats ? formats_header : "", function_source(problem, fusion, int(all.size())))};
}

std::size_t set_linear(PlanBuilder& builder, LinearParams& params, const GemmProblem& problem) {
  // These scalars stand unless they are bound.
  params = {problem.k() > 0 ? 1.0F : 0.0F, 1,
            problem.c ? tensor(*problem.c).as<const void>() : TensorView<const void, 4>{}};
  if (problem.k() > 0 && !problem.partial)
    builder.bind_scalar(params.alpha, problem.first_scalar + alpha_scalar);
  if (problem.c) {
    builder.bind(params.c.data, *problem.c);
    if (problem.takes_beta()) builder.bind_scalar(params.beta, problem.first_scalar + beta_scalar);
  }
  return sizeof(params);
}

}  // namespace

EpilogueSource epilogue_source(const GemmProblem& problem, bool swap, bool pairs) {
  if (is_wide(problem.d.view.type)) return {"WideParams"};
  if (problem.fusion) return fused_source(problem, *problem.fusion, swap, pairs);
  return problem.c ? adding(problem.c->view.type, pairs && has_whole_pairs(*problem.c, swap))
                   : EpilogueSource{};
}

std::size_t set_epilogue(PlanBuilder& builder, AnyEpilogue& params, const GemmProblem& problem,
                         std::span<const Partials> partials, bool swap) {
  if (is_wide(problem.d.view.type)) {
    set_wide_params(builder, params.wide = {}, problem, swap);
    return sizeof(WideParams);
  }
  if (!problem.fusion) return set_linear(builder, params.linear = {}, problem);
  const Fusion& fusion = *problem.fusion;
  params.fused.alpha = 1;
  if (!fusion.vanishes && !fusion.whole && !fusion.late_alpha)
    builder.bind_scalar(params.fused.alpha, problem.first_scalar + alpha_scalar);
  Slot* slot = params.fused.slots;
  const auto set_array = [&](const Operand& operand, Coord<4> strides) {
    slot->strides = strides;
    builder.bind(slot++->data, operand);
  };
  for (const auto& [array, scalar] : inputs_of(problem, fusion)) {
    if (array != nullptr) {
      set_array(*array, tensor(*array).strides);
    } else {
      builder.bind_scalar(slot++->scalar, scalar);
    }
  }
  for (std::size_t index = 0; index < fusion.results.size(); ++index) {
    const Outcome& result = fusion.results[index];
    if (result.fold == Fold::none) {
      set_array(result.out, tensor(result.out).strides);
    } else {
      set_array(partials[index].memory, partials[index].layout.strides);
    }
  }
  // `Fused` ends with its function, which is empty but takes a byte.
  return sizeof(FusedParams<1>) + (slot - params.fused.slots - 1) * sizeof(Slot) + 1;
}

}  // namespace estoc::ops
