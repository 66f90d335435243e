// Each epilogue is one generic function, which is traced for the kernel and run for the check.
#include "profiler/gemm/epilogues.hpp"

#include <utility>

namespace estoc::profiler {
namespace {

template <int Products, bool HasBias, class Function>
NamedEpilogue define(std::string name, const Function& function) {
  const auto on_list = [function](auto inputs) {
    return [&]<std::size_t... Index>(std::index_sequence<Index...>) {
      return function(inputs[Index]...);
    }(std::make_index_sequence<Products + int{HasBias}>());
  };
  return {std::move(name), Products, HasBias, function, on_list, on_list};
}

}  // namespace

std::span<const NamedEpilogue> named_epilogues() {
  static const std::vector<NamedEpilogue> all{
      {"none"},
      define<1, true>("bias", [](const auto& y, const auto& bias) { return y + bias; }),
      define<1, true>("bias_relu", [](const auto& y, const auto& bias) { return relu(y + bias); }),
      define<1, true>("bias_gelu", [](const auto& y, const auto& bias) { return gelu(y + bias); }),
      define<2, false>("swiglu", [](const auto& gate, const auto& up) { return silu(gate) * up; })};
  return all;
}

}  // namespace estoc::profiler
