// The list of families, and the filters that all of them share.
#include "profiler/family.hpp"

#include <algorithm>

#include "profiler/text.hpp"

namespace estoc::profiler {

std::vector<const Family*> families() {
  return {&gemm_family(), &sparse_gemm_family(), &grouped_gemm_family()};
}

const Family& family_named(std::string_view name) {
  const auto plain = [](std::string_view word) { return replace_all(lower(word), "_", ""); };
  if (plain(name) == "sparsegemm") return sparse_gemm_family();
  std::vector<std::string> names;
  for (const Family* family : families()) {
    if (plain(family->name) == plain(name)) return *family;
    names.push_back(family->name);
  }
  constexpr std::string_view in_cutlass =
      "eqgemm blockscaledgemm blockwisegemm rankk rank2k trmm symm conv2d conv3d";
  const bool known = std::ranges::count(split(in_cutlass, ' '), plain(name)) > 0;
  fail("--operation is '", name, known ? "', which Estoc does not have" : "'", "; it must be ",
       either(names));
}

bool is_named(const Options& options, const Problem& problem, const std::string& kernel,
              bool leading) {
  const auto names_it = [&](const std::string& pattern) { return matches(pattern, kernel); };
  const bool without_pattern = options.planned ? leading : options.kernels.empty();
  return (without_pattern || std::ranges::any_of(options.kernels, names_it)) &&
         std::ranges::none_of(options.ignored_kernels, names_it) &&
         (!problem.contains(kernel_key) || problem.at(kernel_key) == kernel);
}

bool passes_filters(const Options& options, const Problem& problem, const Record& record) {
  const auto& arguments = options.family->arguments;
  for (std::size_t at = 0; at < arguments.size(); ++at) {
    if (arguments[at].role != Argument::Role::filter) continue;
    const auto wanted = problem.find(arguments[at].name());
    if (wanted != problem.end() && wanted->second != record.arguments[at]) return false;
  }
  return true;
}

}  // namespace estoc::profiler
