// Converts the problems and the overrides that functions take by keyword.
#include "gemm_arguments.hpp"

#include <algorithm>
#include <climits>

#include "estoc/gemm_manifest.hpp"
#include "planning.hpp"

namespace estoc::python {
namespace {

constexpr std::size_t most_problems = 100000;

GemmCall from_shape(Keywords& keywords) {
  GemmShape shape;
  for (const auto& [name, side] : {std::pair{"m", &shape.m}, {"n", &shape.n}, {"k", &shape.k}}) {
    *side = to_count(keywords.require(name), INT64_MAX);
  }
  if (const auto batch = keywords.take("batch")) shape.batch = to_count(*batch, INT64_MAX);
  if (const auto type = keywords.take("dtype")) shape.type = to_data_type(*type);
  if (const auto type = keywords.take("out_dtype")) shape.out_type = to_data_type(*type);
  if (const auto type = keywords.take("c_dtype")) shape.c_type = to_data_type(*type);
  if (const auto bias = keywords.take("bias")) shape.bias = to_flag(*bias);
  std::string layouts(shape.layouts);
  if (const auto given = keywords.take("layouts")) layouts = to_text(*given);
  shape.layouts = layouts;
  GemmCall call = gemm_call(shape);
  if (const auto alpha = keywords.take("alpha")) call.options.alpha = to_scalar(*alpha);
  if (const auto beta = keywords.take("beta")) call.options.beta = to_scalar(*beta);
  if (const auto level = keywords.take("precision")) call.options.precision = to_precision(*level);
  return call;
}

/// Null if it is absent.
nb::handle take_if_given(Keywords& keywords, const char* name) {
  const auto given = keywords.take(name);
  return given ? given->value : nb::handle();
}

GemmCall from_arrays(Keywords& keywords) {
  const auto routine = take_routine(keywords);
  GemmArguments given{keywords.require("a").value,
                      routine ? keywords.take_value("b") : keywords.require("b").value};
  given.c = keywords.take_value("c");
  given.out_dtype = keywords.take_value("out_dtype");
  given.out = keywords.take_value("out");
  given.alpha = take_if_given(keywords, "alpha");
  given.beta = take_if_given(keywords, "beta");
  given.precision = keywords.take_value("precision");
  if (routine) return study_routine(keywords.operation(), *routine, given);
  take_fusion(keywords, given);
  return study_gemm(keywords.operation(), given);
}

}  // namespace

void take_fusion(Keywords& keywords, GemmArguments& given) {
  given.epilogue = keywords.take_value("epilogue");
  given.args = keywords.take_value("args");
  given.ends = keywords.take_value("ends");
  given.gather = keywords.take_value("gather");
  given.scatter = keywords.take_value("scatter");
}

std::optional<RoutineArguments> take_routine(Keywords& keywords) {
  const auto given = keywords.take("routine");
  if (!given) return {};
  const std::string name = to_text(*given);
  const auto* const found = std::ranges::find(routine_names, name);
  if (found == routine_names.end()) {
    given->refuse("is '" + name + "'", "it must be syrk, herk, syr2k, her2k, trmm, symm or hemm");
  }
  return RoutineArguments{static_cast<Routine>(found - routine_names.begin()),
                          take_if_given(keywords, "lower"), take_if_given(keywords, "left"),
                          take_if_given(keywords, "unit_diagonal")};
}

GemmTuning take_tuning(Keywords& keywords) {
  GemmTuning tuning;
  if (const auto swap = keywords.take("swap")) tuning.swap = to_flag(*swap);
  if (const auto in_place = keywords.take("in_place")) tuning.in_place = to_flag(*in_place);
  if (const auto parts = keywords.take("split_k")) tuning.split_k = to_int(*parts);
  if (const auto most = keywords.take("max_sms")) tuning.max_sms = to_int(*most);
  return tuning;
}

GemmCall to_gemm_call(const char* operation, nb::handle positional, nb::handle named) {
  Keywords keywords(operation, named);
  const std::size_t count = nb::len(positional);
  if (count > 3) {
    Argument{operation, "a problem", positional}.refuse(
        "has " + std::to_string(count) + " parts", "it must be (m, n, k), (a, b) or (a, b, c)");
  }
  const bool sizes = count > 0 && is_integer(nb::object(positional[0]));
  const std::array names = sizes ? std::array{"m", "n", "k"} : std::array{"a", "b", "c"};
  for (std::size_t index = 0; index < count; ++index) {
    keywords.put(names[index], nb::object(positional[index]));
  }
  GemmCall call = keywords.has("a") ? from_arrays(keywords) : from_shape(keywords);
  call.options.tuning = take_tuning(keywords);
  if (const auto name = keywords.take("operation")) {
    // The manifest's copy of the name outlives the call.
    call.options.tuning.operation = gemm_manifest().at(to_operation_name(*name)).name();
  }
  keywords.finish();
  return call;
}

std::vector<GemmCall> to_gemm_calls(const Argument& problems) {
  const nb::handle all = problems.value;
  if (nb::isinstance<nb::dict>(all) || !nb::isinstance<nb::iterable>(all)) {
    problems.refuse(problems.found_type(), "it must be a list of problems");
  }
  std::vector<GemmCall> calls;
  for (const nb::handle problem : all) {
    const std::string name = "problems[" + std::to_string(calls.size()) + "]";
    const Argument each{problems.operation, name.c_str(), problem};
    const bool named = nb::isinstance<nb::dict>(problem);
    if (!named && !is_sequence(problem)) {
      each.refuse(each.found_type(), "it must be (m, n, k), (a, b), (a, b, c) or a dict");
    }
    if (calls.size() == most_problems) {
      problems.refuse("is too long", "the limit is " + std::to_string(most_problems));
    }
    const std::string context = std::string(problems.operation) + ": " + name;
    calls.push_back(named ? to_gemm_call(context.c_str(), nb::tuple(), problem)
                          : to_gemm_call(context.c_str(), problem, nb::dict()));
  }
  return calls;
}

}  // namespace estoc::python
