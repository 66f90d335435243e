// Numbers and names a call's arrays, and checks that there are as many as its epilogue needs.
#include "ops/gemm/arrays.hpp"

namespace estoc::ops {
namespace {

using runtime::text;

/// Such as "args[3]". The texts are never freed.
const char* indexed_name(bool of_argument, int index) {
  static const auto& names = *[] {
    auto all = std::make_unique<std::vector<std::string>>();
    for (int each = 0; each < Epilogue::max_inputs; ++each) {
      all->push_back(text("out[", each, "]"));
      all->push_back(text("args[", each, "]"));
    }
    return all.release();
  }();
  return names.at(2 * index + int{of_argument}).c_str();
}

std::string counted(std::size_t count, const char* noun) {
  return text(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

const Epilogue::State* epilogue_of(const char* call, const GemmOptions& options,
                                   std::size_t products, bool grouped) {
  if (products < 1 || products > 2) {
    refuse(call, "b has ", counted(products, "array"), "; it must have one or two");
  }
  if (const Epilogue::State* own = options.epilogue.state()) {
    if (std::size_t(own->parameters) == products + options.args.size()) return own;
    refuse(call, "the epilogue has ", counted(own->parameters, "parameter"), " but the call has ",
           counted(products, "product"), " and ", counted(options.args.size(), "argument"),
           "; it needs a parameter for each");
  }
  if (!options.args.empty())
    refuse(call, "args are given but no epilogue; only an epilogue takes them");
  if (products == 1 && !grouped) return nullptr;
  static const auto& one = *new Epilogue([](const auto& y) { return y; });
  static const auto& two =
      *new Epilogue([](const auto& y, const auto& z) { return expr::results(y, z); });
  return (products == 2 ? two : one).state();
}

GemmArrays::GemmArrays(const Factor& a, std::span<const Factor> b,
                       std::span<const ArrayView> out, const GemmOptions& options,
                       const Grouping* grouping, bool listed)
    : call(call_name(grouping != nullptr || listed)),
      options(&options),
      epilogue(epilogue_of(call, options, b.size(), grouping != nullptr)),
      results(epilogue != nullptr ? static_cast<int>(epilogue->results.size()) : 1),
      reads_c(options.c && static_cast<float>(options.beta) != 0) {
  if (std::ssize(out) != results) {
    refuse(call, "out has ", counted(out.size(), "array"), " but the call has ",
           counted(results, "result"), "; it needs an array for each");
  }
  const bool paired = b.size() == 2;
  slots.assign({{"a", &a},
                {paired ? "b[0]" : "b", b.data()},
                {results > 1 ? "out[0]" : "out", out.data()},
                {"the workspace", nullptr},
                {"c", given(options.c)}});
  if (epilogue == nullptr) return;
  slots.resize(argument_buffer(static_cast<int>(options.args.size())));
  if (paired) slots[second_buffer] = {"b[1]", &b[1]};
  if (grouping != nullptr) {
    slots[ends_buffer] = {"ends", &grouping->ends};
    slots[gather_buffer] = {"gather", given(grouping->gather)};
    slots[scatter_buffer] = {"scatter", given(grouping->scatter)};
  }
  for (int index = 1; index < results; ++index) {
    slots[result_buffer(index)] = {indexed_name(false, index), &out[index]};
  }
  for (int index = 0; index < std::ssize(options.args); ++index) {
    slots[argument_buffer(index)] = {indexed_name(true, index), given(options.args[index].array)};
  }
}

void GemmArrays::add_form(PlanKey& key) const {
  key.add({count(), int{reads_c}, int{options->epilogue.state() != nullptr}});
  if (epilogue == nullptr) return;
  key.add_text(epilogue->signature);
  for (const EpilogueArgument& argument : options->args) key.add({int{argument.per_group}});
}

void GemmArrays::add_scalars(std::vector<float>& scalars) const {
  scalars.insert(scalars.end(), {checked_scalar(call, "alpha", options->alpha),
                                 options->c ? checked_scalar(call, "beta", options->beta) : 0});
  if (epilogue == nullptr) return;
  for (int index = 0; index < std::ssize(options->args); ++index) {
    scalars.push_back(
        checked_scalar(call, slots[argument_buffer(index)].name, options->args[index].scalar));
  }
  scalars.insert(scalars.end(), epilogue->constants.begin(), epilogue->constants.end());
}

void GemmArrays::add_buffers(runtime::ShortList<ArrayView>& buffers) const {
  static const ArrayView nothing = TensorView<float, 1>{nullptr, {0}, {1}};
  for (int buffer = 0; buffer < count(); ++buffer) {
    const ArrayView* view = used(buffer);
    buffers.emplace_back(view != nullptr ? *view : nothing).writable = is_result(buffer);
  }
}

}  // namespace estoc::ops
