// Each of the solvers' routines compiles under nvcc, with no warning, as a user's kernel calls it.
#include "estoc/kernel/solve/cholesky.hpp"
#include "estoc/kernel/solve/lu.hpp"
#include "estoc/kernel/solve/qr.hpp"

using namespace estoc;
using namespace estoc::solve;

template <class T, int Size>
__global__ void solve_three_ways(const T* given, T* found) {
  using Own = Team<T, team_for<T>(Size, Size)>;
  constexpr Strip strip{1};
  __shared__ typename Own::Board board;
  __shared__ __align__(16) T room[3][Own::room(Size, Size)];
  __shared__ T tau[Size];
  __shared__ int pivots[Size];
  Own team(board);
  const auto a = Own::matrix(room[0], Size, Size);
  const auto b = Own::matrix(room[1], Size, 1);
  const auto triangles = Own::matrix(room[2], Size, Own::panel);
  const auto element = [&](int row, int column) { return given[row * Size + column]; };
  fill(team, b, element);
  fill(team, a, element);
  cholesky(team, a);
  cholesky_solve<strip>(team, a, b);
  fill(team, a, element);
  lu_factor(team, a, pivots);
  lu_solve<strip>(team, a, pivots, b);
  fill(team, a, element);
  fill(team, triangles, [](int, int) { return T{}; });
  geqrf(team, a, tau, triangles);
  apply_q<true, strip>(team, a, triangles, b);
  solve_triangular<true, Diagonal::stored, strip>(team, a, Size, b);
  *found = b(0, 0);
}

template __global__ void solve_three_ways<Complex<double>, 3>(const Complex<double>*,
                                                              Complex<double>*);
template __global__ void solve_three_ways<float, 20>(const float*, float*);
