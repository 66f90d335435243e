// The epilogues that `--epilogue` names.
#pragma once

#include <functional>
#include <span>
#include <string>

#include "estoc/expr.hpp"
#include "profiler/expected.hpp"

namespace estoc::profiler {

/// As it is made, it has no name and leaves the product alone.
struct NamedEpilogue {
  std::string name = {};
  int products = 1;       ///< One for each B.
  bool has_bias = false;  ///< A row, which it takes after the products.
  Epilogue traced = {};
  std::function<Expected(std::span<const Expected>)> exact = [](auto inputs) { return inputs[0]; };
  /// The same function, as a step of a longer epilogue.
  std::function<expr::Value(std::span<const expr::Value>)> symbolic = [](auto inputs) {
    return inputs[0];
  };

  [[nodiscard]] bool is_none() const { return traced.state() == nullptr; }
};

std::span<const NamedEpilogue> named_epilogues();

}  // namespace estoc::profiler
