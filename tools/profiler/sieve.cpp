// Keeps the values that each filter met, for the complaint.
#include "profiler/sieve.hpp"

#include "profiler/family.hpp"
#include "profiler/text.hpp"
#include "runtime/fields.hpp"

namespace estoc::profiler {

Sieve::Sieve(const Options& options, const Problem& problem) {
  const auto& arguments = options.family->arguments;
  for (std::size_t column = 0; column < arguments.size(); ++column) {
    const auto wanted = problem.find(arguments[column].name());
    if (arguments[column].role == Argument::Role::filter && wanted != problem.end())
      filters_.push_back({wanted->first, column, wanted->second, {}});
  }
}

bool Sieve::passes(const Record& record) {
  bool all = true;
  for (Filter& filter : filters_) {
    const std::string& value = record.arguments[filter.column];
    if (!value.empty()) filter.seen.insert(value);
    all = all && value == filter.wanted;
  }
  return all;
}

std::string Sieve::complaint() const {
  std::string causes;
  for (const auto& [name, column, wanted, seen] : filters_) {
    if (seen.empty() || seen.contains(wanted)) continue;
    causes += text("; --", name, " is ", wanted, ", but they have ", runtime::joined(seen, ", "));
  }
  return text("no kernel passes the filters", causes,
              "; --mode=enumerate lists the kernels, and --mode=dry_run their columns");
}

}  // namespace estoc::profiler
