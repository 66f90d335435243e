// An exact value with a bound on what fp32 makes of it, and the functions that carry both on.
#pragma once

namespace estoc::profiler {

/// An element's exact value, and how far right arithmetic may stray before its last rounding.
struct Expected {
  double value;
  double slack;
};

/// They have the names of `estoc::expr`'s, so that one generic function takes either kind.
Expected operator+(Expected a, Expected b);
Expected operator*(Expected a, Expected b);
Expected relu(Expected x);
Expected gelu(Expected x);
Expected silu(Expected x);

}  // namespace estoc::profiler
