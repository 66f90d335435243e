// The exception that every operation throws. For host code only.
#pragma once

#include <stdexcept>

#define ESTOC_API __attribute__((visibility("default")))

namespace estoc {

/// Its text names the operation, the operand, the value found and the rule.
class ESTOC_API Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

}  // namespace estoc
