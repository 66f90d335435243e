// The C API's epilogues, and the rest of what `estoc_fusion` adds to a call.
#include <algorithm>
#include <string_view>

#include "c_api/arguments.hpp"

using namespace estoc;
using namespace estoc::c_api;

struct estoc_epilogue {
  Epilogue epilogue;
};

namespace {

static_assert(int{ESTOC_ALL_AXES} == all_axes);

template <class T>
std::span<const T> counted(const T* first, int32_t count, int32_t most, const char* name) {
  if (count < 0 || count > most) {
    refuse({name}, "has a count of " + std::to_string(count) + "; it must be from 0 to " +
                       std::to_string(most));
  }
  return {count > 0 ? &required(first, name) : nullptr, std::size_t(count)};
}

const expr::Value& earlier(const std::vector<expr::Value>& values, int32_t number,
                           const std::string& name) {
  return values[within(number, 0, int32_t(values.size()) - 1, {name.c_str()},
                       "the number of an earlier value")];
}

expr::Value apply(const std::vector<expr::Value>& values, const estoc_step& step,
                  const std::string& name) {
  if (step.function == nullptr) refuse({name.c_str(), "function"}, "is null");
  const std::string_view function = step.function;
  if (function == "constant") return step.constant;
  std::vector<expr::Value> operands;
  for (const int32_t number :
       counted(step.operands, step.operand_count, 3, (name + ".operands").c_str())) {
    operands.push_back(earlier(values, number, "an operand of " + name));
  }
  if (function == "power" && operands.size() == 2) return expr::power(operands[0], operands[1]);
  const auto* fold = std::ranges::find(fold_names + 1, std::end(fold_names), function);
  if (function != "cast" && fold == std::end(fold_names))
    return expr::Value::apply(function, operands);
  within(step.operand_count, 1, 1, {name.c_str(), "operand_count"}, "1");
  if (function == "cast") return operands[0].cast(to_type(step.option, {name.c_str(), "option"}));
  return operands[0].reduce(Fold(fold - fold_names),
                            step.option == all_axes ? std::nullopt : std::optional(step.option));
}

}  // namespace

void c_api::add_epilogue(const estoc_fusion& fusion, Epilogue& epilogue,
                         std::vector<EpilogueArgument>& args, ArrayViews& out) {
  if (fusion.epilogue != nullptr) epilogue = fusion.epilogue->epilogue;
  for (const estoc_argument& own :
       counted(fusion.args, fusion.arg_count, Epilogue::max_inputs, "fusion.args")) {
    args.push_back(own.tensor == nullptr ? EpilogueArgument(own.scalar)
                                         : to_view(own.tensor, "an argument's tensor"));
    args.back().per_group = own.tensor != nullptr && own.per_group != 0;
  }
  for (const estoc_tensor* more : counted(fusion.more_out, fusion.more_out_count,
                                          Epilogue::max_results - 1, "fusion.more_out")) {
    out.push_back(to_view(more, "a tensor of more_out"));
  }
}

void c_api::add_fusion(GemmCall& call, const estoc_fusion* pointer) {
  if (pointer == nullptr) return;
  const estoc_fusion& fusion = sized(pointer, "fusion");
  add_epilogue(fusion, call.options.epilogue, call.options.args, call.out);
  if (fusion.second_b != nullptr) call.b.push_back(to_factor(fusion.second_b, "second_b"));
  if (fusion.ends == nullptr && fusion.gather == nullptr && fusion.scatter == nullptr) return;
  Grouping& grouping = call.grouping.emplace(Grouping{to_view(fusion.ends, "ends")});
  if (fusion.gather != nullptr) grouping.gather = to_view(fusion.gather, "gather");
  if (fusion.scatter != nullptr) grouping.scatter = to_view(fusion.scatter, "scatter");
}

estoc_status estoc_epilogue_create(int32_t parameters, const estoc_step* steps, int32_t step_count,
                                   const int32_t* results, int32_t result_count,
                                   estoc_epilogue** epilogue) {
  return answering(__func__, epilogue, "epilogue", [&] {
    within(parameters, 1, Epilogue::max_inputs, {"parameters"}, "from 1 to 128");
    std::vector<expr::Value> values;
    while (std::ssize(values) < parameters)
      values.push_back(expr::Value::parameter(int(values.size())));
    for (const estoc_step& step : counted(steps, step_count, Epilogue::max_steps, "steps")) {
      values.push_back(::apply(values, step, "steps[" + std::to_string(&step - steps) + "]"));
    }
    std::vector<expr::Value> chosen;
    for (const int32_t number : counted(results, result_count, Epilogue::max_results, "results")) {
      chosen.push_back(earlier(values, number, "a result"));
    }
    return new estoc_epilogue{Epilogue(parameters, chosen)};
  });
}

void estoc_epilogue_destroy(estoc_epilogue* epilogue) { delete epilogue; }
