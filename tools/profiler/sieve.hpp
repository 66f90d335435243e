// Applies a problem's filters to kernels, and says why none passed.
#pragma once

#include <set>

#include "profiler/record.hpp"

namespace estoc::profiler {

class Sieve {
 public:
  Sieve(const Options& options, const Problem& problem);

  /// Whether the record has the values that the filters ask for.
  bool passes(const Record& record);

  /// For when none passed. It names each filter whose value no record had.
  [[nodiscard]] std::string complaint() const;

 private:
  struct Filter {
    std::string name;
    std::size_t column;
    std::string wanted;
    std::set<std::string> seen;
  };

  std::vector<Filter> filters_;
};

}  // namespace estoc::profiler
