// The recursions for matrices too large for shared memory. Nearly all of their work is in GEMMs.
#pragma once

#include "ops/linalg/steps.hpp"

namespace estoc::ops {

struct TriangularMatrix {
  Stack a;
  solve::Part part;
  solve::Diagonal diagonal = solve::Diagonal::stored;
  MaybeStack tau = {};  ///< For an inverted diagonal. A lower triangle takes its conjugates.
};

/// `b` may be `x`.
void add_triangular_solve(SolverSteps& steps, const TriangularMatrix& matrix, const Stack& b,
                          const Stack& x);

/// `a` may be `out`.
void add_cholesky(SolverSteps& steps, const Stack& a, const Stack& out, const MaybeStack& info);

/// Each works in place, and writes the line of `reports`.
void add_lu(SolverSteps& steps, const Stack& a, const Reports& reports, bool pivoting);
void add_geqrf(SolverSteps& steps, const Stack& a, const Reports& reports);

enum class Reflection : unsigned char {
  adjoint,
  plain,
  of_identity,  ///< As `plain`, for a `c` that is the identity.
};

/// Overwrites `c` with its product by the Q of `geqrf`, or by its adjoint.
void add_reflection(SolverSteps& steps, const Stack& a, const Stack& tau, const Stack& c,
                    Reflection way);

}  // namespace estoc::ops
