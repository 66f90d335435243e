"""The gradients of Cholesky's factor, inverses and solves. Each is made of Estoc's own calls."""

from collections.abc import Callable, Sequence
from typing import Any

from torch import Tensor

import estoc
from estoc._calls import Call, has_vectors
from estoc.torch._product_rules import Parts, is_among


def _of_first_result(
    rule: Callable[[Call, Tensor, Tensor, Sequence[Tensor]], Parts],
) -> Callable[..., Parts]:
    return lambda call, results, gradients, wanted: rule(call, results[0], gradients[0], wanted)


def _triangle(matrix: Tensor, upper: bool, without_diagonal: bool = False) -> Tensor:
    return matrix.triu(int(without_diagonal)) if upper else matrix.tril(-int(without_diagonal))


def _of_coefficients(of_sides: Tensor, solution: Tensor, left: bool) -> Tensor:
    """The gradient of A, where A X = B or X A = B, from that of B."""
    if left:
        return estoc.gemm(of_sides, solution.mH, alpha=-1)
    return estoc.gemm(solution.mH, of_sides, alpha=-1)


def cholesky(call: Call, factor: Tensor, gradient: Tensor, _wanted: Sequence[Tensor]) -> Parts:
    """As PyTorch's, it is Hermitian: it takes A to be so too."""
    if call.get("upper"):
        factor, gradient = factor.mH, gradient.mH
    lower = estoc.gemm(factor.mH, gradient).tril()
    half = estoc.linalg.solve_triangular(factor.mH, (lower + lower.tril(-1).mH) / 2, upper=True)
    yield call["A"], estoc.linalg.solve_triangular(factor, half, upper=False, left=False)


def cholesky_solve(
    call: Call, solution: Tensor, gradient: Tensor, wanted: Sequence[Tensor]
) -> Parts:
    factor, upper = call["L"], call.get("upper", False)
    of_sides = estoc.linalg.cholesky_solve(gradient, factor, upper)
    if is_among(call["B"], wanted):
        yield call["B"], of_sides
    if is_among(factor, wanted):
        half = _of_coefficients(of_sides, solution, left=True)
        operands = (half + half.mH, _triangle(factor, upper))
        yield factor, _triangle(estoc.gemm(*operands[:: -1 if upper else 1]), upper)


def inv(call: Call, inverse: Tensor, gradient: Tensor, _wanted: Sequence[Tensor]) -> Parts:
    yield call["A"], _of_coefficients(estoc.gemm(inverse.mH, gradient), inverse, left=True)


def solve(call: Call, solution: Tensor, gradient: Tensor, wanted: Sequence[Tensor]) -> Parts:
    a, b, left = call["A"], call["B"], call.get("left", True)
    vectors = has_vectors("solve", call)
    if vectors:
        solution, gradient = solution.unsqueeze(-1), gradient.unsqueeze(-1)
    # With as many axes as each other, these cannot pass for vectors.
    of_sides = estoc.linalg.solve_ex(a.mH[(None,) * (gradient.ndim - a.ndim)], gradient, left=left)[
        0
    ]
    if is_among(b, wanted):
        yield b, of_sides[..., 0] if vectors else of_sides
    if is_among(a, wanted):
        yield a, _of_coefficients(of_sides, solution, left)


def solve_triangular(
    call: Call, solution: Tensor, gradient: Tensor, wanted: Sequence[Tensor]
) -> Parts:
    a, upper, left, unit = (
        call["A"],
        call["upper"],
        call.get("left", True),
        call.get("unitriangular", False),
    )
    of_sides = estoc.linalg.solve_triangular(
        a.mH, gradient, upper=not upper, left=left, unitriangular=unit
    )
    if is_among(call["B"], wanted):
        yield call["B"], of_sides
    if is_among(a, wanted):
        yield a, _triangle(_of_coefficients(of_sides, solution, left), upper, unit)


def lu_solve(call: Call, _solution: Tensor, gradient: Tensor, _wanted: Sequence[Tensor]) -> Parts:
    options: Any = {"left": call.get("left", True), "adjoint": not call.get("adjoint", False)}
    yield call["B"], estoc.linalg.lu_solve(call["LU"], call["pivots"], gradient, **options)


RULES = {
    name: _of_first_result(rule)
    for rule in (cholesky, cholesky_solve, inv, solve, solve_triangular, lu_solve)
    for name in (
        rule.__name__,
        *([f"{rule.__name__}_ex"] if rule in (cholesky, inv, solve) else []),
    )
}
