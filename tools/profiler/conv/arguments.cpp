// The table of a convolution's flags, in the order of cutlass_profiler's columns.
#include "profiler/gemm/arguments.hpp"

#include <algorithm>

#include "profiler/conv/problem.hpp"
#include "profiler/text.hpp"

namespace estoc::profiler {

std::vector<Argument> conv_arguments(std::size_t axes) {
  using enum Argument::Kind;
  constexpr auto problem = Argument::Role::problem;
  constexpr auto size = Argument::Role::size;
  constexpr auto ignored = Argument::Role::ignored;
  const ConvProblem usual = conv_geometry({}, axes);
  const Columns defaults = usual.columns();
  std::vector<Argument> all{{"conv_kind", word, problem,
                             "fprop, or the gradient dgrad or wgrad; fprop", "fprop dgrad wgrad"}};
  const auto add = [&](const std::string& name, const std::string& alias, Argument::Role role,
                       const std::string& help, int64_t least = 1) {
    all.push_back({alias.empty() ? name : text(name, " ", alias), integer, role,
                   text(help, "; ", defaults.at(name)), "", least});
  };
  add("n", "input_n", problem, "Images");
  for (const AxisNames& names : axis_names(axes))
    add(names.size, text("input_", names.size), size, "A side of each image");
  add("c", "input_c", size, "Channels of each image");
  add("k", "filter_k", size, "Filters");
  for (const AxisNames& names : axis_names(axes))
    add(names.taps, text("filter_", names.taps), problem, text("Taps along ", names.size));
  for (const AxisNames& names : axis_names(axes)) {
    all.push_back({text(names.outputs, " output_", names.outputs), integer, problem,
                   text("Outputs along ", names.size, ", which the other flags imply")});
  }
  add("g", "groups", problem, "Groups");
  all.back().is_extra = axes == 3;
  for (const auto& [prefix, help, least] : {std::tuple{"pad_", "Zeros at each end of ", 0},
                                            {"stride_", "The stride along ", 1},
                                            {"dilation_", "The step between taps along ", 1}}) {
    for (const AxisNames& names : axis_names(axes))
      add(text(prefix, names.size), "", problem, text(help, names.size), least);
  }
  for (const char* name : tensor_names) {
    all.push_back({.names = name,
                   .kind = custom,
                   .role = problem,
                   .help = text("TYPE:LAYOUT, where * sweeps either; the others' type, or ",
                                defaults.at(name)),
                   .read = read_conv_format});
  }
  all.insert(
      all.end(),
      {{"conv_mode", word, problem, "cross, or conv to reverse the taps; cross", "cross conv"},
       {"iterator_algorithm iterator_algo", word, ignored, "each kernel has one way to load"},
       {"alpha epilogue::alpha", real, problem, "The factor of the result; 1"},
       {"beta epilogue::beta", real, problem, "The factor of C, a tensor like the result; 0"}});
  const std::vector<Argument> of_gemm = gemm_arguments();
  for (const char* name : {"split_k_mode", "split_k_slices"})
    all.push_back(*find_argument(of_gemm, name));
  all.push_back({"eq_gemm_provider", word, ignored, "--operation=gemm profiles a product"});
  std::ranges::copy(kernel_arguments(), std::back_inserter(all));
  all.push_back(epilogue_argument(1));
  all.push_back(*find_argument(of_gemm, "precision"));
  return all;
}

}  // namespace estoc::profiler
