// Binds the manifest.
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <bit>

#include "estoc/attention.hpp"
#include "estoc/conv.hpp"
#include "estoc/gemm_manifest.hpp"
#include "estoc/linalg.hpp"
#include "gemm_arguments.hpp"
#include "planning.hpp"

namespace estoc::python {
namespace {

constexpr const char* operations_help = R"(Return the operations that meet every argument given.

kind is 'gemm', 'conv', 'attention' or 'linalg'. In name and layouts, * stands for any text. A side
of 0 in tile stands for any.)";

constexpr const char* append_help =
    R"(Add the library's GEMM kernel with another config, and return it.

The keywords are loop, tile, warps, cluster, consumers, ping_pong, split, blocks_per_sm and widest.
From now on every call of this process may choose it.)";

template <std::size_t Count>
std::array<int, Count> to_sides(const Argument& sides) {
  const nb::handle value = sides.value;
  if (!is_sequence(value) || nb::len(value) != Count) {
    sides.refuse("is " + text_of(value), "it must be " + std::to_string(Count) + " integers");
  }
  std::array<int, Count> numbers{};
  for (std::size_t axis = 0; axis < Count; ++axis) {
    numbers[axis] = to_int({sides.operation, sides.name, nb::object(value[axis])});
  }
  return numbers;
}

std::vector<const Operation*> list_operations(nb::handle name, const nb::kwargs& named) {
  Keywords keywords("operations", named);
  OperationFilter filter{.name = to_text({"operations", "name", name})};
  if (const auto type = keywords.take("dtype")) filter.type = to_data_type(*type);
  if (const auto type = keywords.take("out_dtype")) filter.out_type = to_data_type(*type);
  if (const auto layouts = keywords.take("layouts")) filter.layouts = to_text(*layouts);
  if (const auto wanted = keywords.take("architecture")) filter.architecture = to_int(*wanted);
  if (const auto tile = keywords.take("tile")) filter.tile = to_sides<3>(*tile);
  const auto kind = keywords.take("kind").transform(to_text);
  keywords.finish();
  std::vector<const Operation*> all;
  std::vector<std::string> kinds;
  for (const Manifest* manifest : manifests()) {
    kinds.push_back(manifest->operations().front()->describe().kind);
    if (kind.value_or(kinds.back()) != kinds.back()) continue;
    std::ranges::copy(manifest->operations(filter), std::back_inserter(all));
  }
  if (kind && std::ranges::count(kinds, *kind) == 0) {
    std::string names;
    for (const std::string& each : kinds) names += (names.empty() ? "" : ", ") + each;
    throw Error("operations: kind is '" + *kind + "'; it must be one of " + names);
  }
  return all;
}

const Operation& find_operation(nb::handle given) {
  const std::string name = to_text({"find", "name", given});
  if (const Operation* found = operation_named(name)) return *found;
  return gemm_manifest().at(name);  // It words the refusal.
}

/// Says which functions it serves, if they are not the GEMM's.
const char* other_use(const Operation& operation) {
  if (linalg::manifest().find(operation.name()) == &operation)
    return "It serves estoc.linalg, whose functions take it as their operation.";
  if (conv_manifest().find(operation.name()) == &operation)
    return "It serves estoc.conv and its gradients, which take it as their operation.";
  if (attention_manifest().find(operation.name()) == &operation)
    return "It serves estoc.attention, which takes it as its operation.";
  return nullptr;
}

const Operation& append_config(nb::handle name, const nb::kwargs& named) {
  Keywords keywords("append", named);
  GemmConfig config;
  const auto one_field = [](const Argument& word) {
    const std::string value = to_text(word);
    if (value.empty() || value.find_first_of(" ,\n") != std::string::npos) {
      word.refuse("is '" + value + "'", "it must be one word");
    }
    return parse_gemm_config(std::string(word.name) + "=" + value);
  };
  if (const auto loop = keywords.take("loop")) config.loop = one_field(*loop).loop;
  if (const auto tile = keywords.take("tile")) {
    config.tile = std::bit_cast<GemmConfig::Tile>(to_sides<3>(*tile));
  }
  for (const auto& [key, grid] :
       {std::pair{"warps", &config.warps}, {"cluster", &config.cluster}}) {
    if (const auto sides = keywords.take(key))
      *grid = std::bit_cast<GemmConfig::Grid>(to_sides<2>(*sides));
  }
  if (const auto count = keywords.take("consumers")) config.consumers = to_int(*count);
  if (const auto flag = keywords.take("ping_pong")) config.ping_pong = to_flag(*flag);
  if (const auto split = keywords.take("split")) config.split = one_field(*split).split;
  if (const auto count = keywords.take("blocks_per_sm")) config.blocks_per_sm = to_int(*count);
  if (const auto width = keywords.take("widest")) config.widest = to_int(*width);
  keywords.finish();
  return gemm_manifest().append(config, name.is_none() ? "" : to_text({"append", "name", name}));
}

nb::object refusal_of(const Operation& operation, const nb::args& problem, nb::handle gpu,
                      const nb::kwargs& keywords) {
  if (const char* use = other_use(operation)) return nb::str(use);
  const GemmCall call = to_gemm_call("refusal", problem, keywords);
  const std::string reason =
      gemm_manifest().at(operation.name()).refusal(call, to_gpu({"refusal", "gpu", gpu}));
  return reason.empty() ? nb::none() : nb::cast(reason);
}

nb::object run(const Operation& operation, nb::handle a, nb::handle b, nb::handle c,
               nb::handle alpha, nb::handle beta, nb::handle out, nb::handle out_dtype,
               const nb::kwargs& named) {
  if (const char* use = other_use(operation))
    throw Error("run: " + operation.name() + " computes no product. " + use);
  Keywords keywords("run", named);
  GemmTuning tuning = take_tuning(keywords);
  GemmArguments given{a, b, c, alpha, beta.is_none() ? nb::handle() : beta, out, out_dtype};
  const auto routine = take_routine(keywords);
  if (!routine) take_fusion(keywords, given);
  given.precision = keywords.take_value("precision");
  keywords.finish();
  tuning.operation = operation.name();
  return routine ? call_routine(*routine, given, tuning) : call_gemm("gemm", given, tuning);
}

nb::list names_of(const std::vector<DataType>& types) {
  nb::list names;
  for (const DataType type : types) names.append(name_of(type));
  return names;
}

void define_description(nb::module_& module) {
  using Own = OperationDescription;
  nb::class_<Own>(module, "Description", "What an operation takes, and how it works.")
      .def_ro("name", &Own::name)
      .def_ro("kind", &Own::kind)
      .def_prop_ro("dtypes", [](const Own& own) { return names_of(own.types); })
      .def_prop_ro("out_dtypes", [](const Own& own) { return names_of(own.out_types); })
      .def_ro("layouts", &Own::layouts)
      .def_ro("architectures", &Own::architectures)
      .def_prop_ro(
          "tile",
          [](const Own& own) { return nb::make_tuple(own.tile[0], own.tile[1], own.tile[2]); })
      .def_prop_ro("cluster",
                   [](const Own& own) { return nb::make_tuple(own.cluster[0], own.cluster[1]); })
      .def_ro("stages", &Own::stages)
      .def_ro("warps", &Own::warps)
      .def_ro("shared_bytes", &Own::shared_bytes)
      .def_ro("loop", &Own::loop)
      .def_ro("split", &Own::split)
      .def_ro("config", &Own::config)
      .def("__repr__", &Own::text);
}

}  // namespace

const Operation* operation_named(std::string_view name) {
  for (const Manifest* manifest : manifests()) {
    if (const Operation* found = manifest->find(name)) return found;
  }
  return nullptr;
}

std::string to_operation_name(const Argument& operation) {
  return nb::isinstance<Operation>(operation.value) ? text_of(operation.value) : to_text(operation);
}

void define_manifest(nb::module_ module) {
  define_description(module);
  nb::class_<Operation>(module, "Operation", "One way to compute a kind of problem.")
      .def_prop_ro("name", &Operation::name)
      .def(
          "describe",
          [](const Operation& own, nb::handle architecture) {
            return own.describe(to_int({"describe", "architecture", architecture}));
          },
          any("architecture") = 0)
      .def("refusal", refusal_of, nb::arg("problem"), any("gpu") = nb::none(), nb::arg("keywords"),
           "Return why it cannot run the problem, or None. The arguments are explain's.")
      .def("run", run, any("a"), any("b") = nb::none(), any("c") = nb::none(), nb::kw_only(),
           any("alpha") = 1, any("beta") = nb::none(), any("out") = nb::none(),
           any("out_dtype") = nb::none(), nb::arg("overrides"),
           "Call gemm with it; or with ends, grouped_gemm; or with routine='syrk' and so on, that. "
           "The overrides are swap, in_place, split_k and max_sms.")
      .def("__repr__", &Operation::name);

  // The manifest keeps every operation for as long as the process lives.
  constexpr auto borrowed = nb::rv_policy::reference;
  module.def("operations", list_operations, borrowed, any("name") = "*", nb::arg("filters"),
             operations_help);
  module.def("find", find_operation, borrowed, any("name"), "Return the operation of that name.");
  module.def("append", append_config, borrowed, any("name") = nb::none(), nb::arg("config"),
             append_help);
  module.def(
      "load_plugin", [](nb::handle path) { load_plugin(to_path({"load_plugin", "path", path})); },
      any("path"), "Load a shared library that appends operations of its own.");
}

}  // namespace estoc::python
