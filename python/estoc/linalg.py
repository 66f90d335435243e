"""Cholesky, LU, QR and their solves, with the arguments and results of PyTorch's functions."""

from estoc._dispatch import operator as _operator
from estoc._native import linalg as _native
from estoc._native.linalg import (
    CholeskyExResult,
    GeqrfResult,
    InvExResult,
    LstsqResult,
    LuFactorExResult,
    LuFactorResult,
    QrResult,
    SolveExResult,
    explain,
)

cholesky = _operator(_native.cholesky, __name__)
cholesky_ex = _operator(_native.cholesky_ex, __name__)
cholesky_solve = _operator(_native.cholesky_solve, __name__)
geqrf = _operator(_native.geqrf, __name__)
householder_product = _operator(_native.householder_product, __name__)
inv = _operator(_native.inv, __name__)
inv_ex = _operator(_native.inv_ex, __name__)
lstsq = _operator(_native.lstsq, __name__)
lu_factor = _operator(_native.lu_factor, __name__)
lu_factor_ex = _operator(_native.lu_factor_ex, __name__)
lu_solve = _operator(_native.lu_solve, __name__)
qr = _operator(_native.qr, __name__)
solve = _operator(_native.solve, __name__)
solve_ex = _operator(_native.solve_ex, __name__)
solve_triangular = _operator(_native.solve_triangular, __name__)

__all__ = [
    "CholeskyExResult",
    "GeqrfResult",
    "InvExResult",
    "LstsqResult",
    "LuFactorExResult",
    "LuFactorResult",
    "QrResult",
    "SolveExResult",
    "cholesky",
    "cholesky_ex",
    "cholesky_solve",
    "explain",
    "geqrf",
    "householder_product",
    "inv",
    "inv_ex",
    "lstsq",
    "lu_factor",
    "lu_factor_ex",
    "lu_solve",
    "qr",
    "solve",
    "solve_ex",
    "solve_triangular",
]
