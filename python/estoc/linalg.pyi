# The types of estoc.linalg.

from collections.abc import Sequence
from typing import Any, Generic, Literal, NamedTuple, TypedDict, TypeVar

import jax
import torch
from numpy.typing import NDArray
from typing_extensions import Unpack

from estoc._native import Explanation
from estoc.manifest import Operation

_Same = TypeVar("_Same", NDArray[Any], torch.Tensor, jax.Array)

class _Overrides(TypedDict, total=False):
    operation: Operation | str | None
    max_shared_bytes: int | None
    max_sms: int | None
    architecture: int | None

class CholeskyExResult(NamedTuple, Generic[_Same]):
    L: _Same
    info: _Same

class LuFactorResult(NamedTuple, Generic[_Same]):
    LU: _Same
    pivots: _Same

class LuFactorExResult(NamedTuple, Generic[_Same]):
    LU: _Same
    pivots: _Same
    info: _Same

class GeqrfResult(NamedTuple, Generic[_Same]):
    a: _Same
    tau: _Same

class QrResult(NamedTuple, Generic[_Same]):
    Q: _Same
    R: _Same

class SolveExResult(NamedTuple, Generic[_Same]):
    result: _Same
    info: _Same

class InvExResult(NamedTuple, Generic[_Same]):
    inverse: _Same
    info: _Same

class LstsqResult(NamedTuple, Generic[_Same]):
    solution: _Same
    residuals: _Same
    rank: _Same
    singular_values: _Same

def cholesky(
    A: _Same, *, upper: bool = False, out: _Same | None = None, **overrides: Unpack[_Overrides]
) -> _Same: ...
def cholesky_ex(
    A: _Same,
    *,
    upper: bool = False,
    check_errors: bool = False,
    out: Sequence[_Same | None] | None = None,
    **overrides: Unpack[_Overrides],
) -> CholeskyExResult[_Same]: ...
def cholesky_solve(
    B: _Same,
    L: _Same,
    upper: bool = False,
    *,
    out: _Same | None = None,
    **overrides: Unpack[_Overrides],
) -> _Same: ...
def lu_factor(
    A: _Same,
    *,
    pivot: bool = True,
    out: Sequence[_Same | None] | None = None,
    **overrides: Unpack[_Overrides],
) -> LuFactorResult[_Same]: ...
def lu_factor_ex(
    A: _Same,
    *,
    pivot: bool = True,
    check_errors: bool = False,
    out: Sequence[_Same | None] | None = None,
    **overrides: Unpack[_Overrides],
) -> LuFactorExResult[_Same]: ...
def lu_solve(
    LU: _Same,
    pivots: _Same,
    B: _Same,
    *,
    left: bool = True,
    adjoint: bool = False,
    out: _Same | None = None,
    **overrides: Unpack[_Overrides],
) -> _Same: ...
def geqrf(
    input: _Same, *, out: Sequence[_Same | None] | None = None, **overrides: Unpack[_Overrides]
) -> GeqrfResult[_Same]: ...
def householder_product(
    A: _Same, tau: _Same, *, out: _Same | None = None, **overrides: Unpack[_Overrides]
) -> _Same: ...
def qr(
    A: _Same,
    mode: Literal["reduced", "complete", "r"] = "reduced",
    *,
    out: Sequence[_Same | None] | None = None,
    **overrides: Unpack[_Overrides],
) -> QrResult[_Same]: ...
def solve_triangular(
    A: _Same,
    B: _Same,
    *,
    upper: bool,
    left: bool = True,
    unitriangular: bool = False,
    out: _Same | None = None,
    **overrides: Unpack[_Overrides],
) -> _Same: ...
def solve(
    A: _Same,
    B: _Same,
    *,
    left: bool = True,
    out: _Same | None = None,
    **overrides: Unpack[_Overrides],
) -> _Same: ...
def solve_ex(
    A: _Same,
    B: _Same,
    *,
    left: bool = True,
    check_errors: bool = False,
    out: Sequence[_Same | None] | None = None,
    **overrides: Unpack[_Overrides],
) -> SolveExResult[_Same]: ...
def inv(A: _Same, *, out: _Same | None = None, **overrides: Unpack[_Overrides]) -> _Same: ...
def inv_ex(
    A: _Same,
    *,
    check_errors: bool = False,
    out: Sequence[_Same | None] | None = None,
    **overrides: Unpack[_Overrides],
) -> InvExResult[_Same]: ...
def lstsq(
    A: _Same,
    B: _Same,
    rcond: float | None = None,
    *,
    driver: Literal["gels"] | None = None,
    out: Sequence[_Same | None] | None = None,
    **overrides: Unpack[_Overrides],
) -> LstsqResult[_Same]: ...
def explain(
    name: str, *arguments: Any, gpu: int | str | None = None, **keywords: Any
) -> Explanation: ...
