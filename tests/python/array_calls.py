"""A call of each kind for any framework's arrays, beside the same in NumPy's float64."""

from collections.abc import Callable
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest

import estoc
from estoc import expr, linalg
from operands import BF16, FP16, FP32, normal

FP8 = np.dtype(ml_dtypes.float8_e4m3fn)
ENDS = np.array([5, 5, 17], np.int32)


@dataclass(frozen=True)
class Case:
    own: Callable
    reference: Callable
    inputs: tuple
    tolerance: float = 1e-5
    """As a part of a result's greatest element."""
    usual: bool = False

    def check(self, results):
        """`results` are NumPy arrays."""
        wide = [x if x.dtype.kind == "i" else widened(x) for x in self.inputs]
        for found, expected in zip(results, as_list(self.reference(*wide)), strict=True):
            assert_near(found, expected, self.tolerance)


def widened(values):
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def as_list(results):
    return list(results) if isinstance(results, (tuple, list)) else [results]


def assert_near(found, expected, tolerance=1e-5):
    assert found.shape == np.shape(expected)
    bound = tolerance * np.abs(expected).max(initial=0)
    np.testing.assert_allclose(widened(np.asarray(found)), expected, rtol=0, atol=bound)


def normals(*shapes, dtype=FP32):
    return tuple(normal(shape, dtype, seed) for seed, shape in enumerate(shapes))


def definite(*shape):
    a = normal((*shape, shape[-1]), FP32)
    return a @ a.mT + 4 * np.eye(shape[-1], dtype=FP32)


def by_rows(a, b, ends, bias):
    result = np.zeros((len(a), b.shape[-1]))
    for group, (first, end) in enumerate(zip([0, *ends], ends, strict=False)):
        result[first:end] = a[first:end] @ b[group] + bias[group]
    return result


def windows(x, taps):
    return np.lib.stride_tricks.sliding_window_view(x, taps, axis=(2, 3))


def convolved(x, w):
    return np.einsum("nchwrs,kcrs->nkhw", windows(x, w.shape[2:]), w)


def attended(q, k, v, lengths):
    scores = q @ k.mT / np.sqrt(q.shape[-1])
    weights = np.exp(scores) * (np.arange(k.shape[2]) < lengths[:, None, None, None])
    total = weights.sum(-1)
    return weights @ v / total[..., None], np.log(total)


def quantised_product(x, w):
    return estoc.gemm(estoc.quantize(x, FP8, (1, None)), estoc.quantize(w, FP8).T, out_dtype=FP32)


def through_lu(a, b):
    factors = linalg.lu_factor_ex(a)
    return linalg.lu_solve(factors.LU, factors.pivots, b), factors.info


def through_qr(a):
    q, r = linalg.qr(a)
    return estoc.gemm(q, r), estoc.gemm(q.T, q)


Z, W = (normal((6, 5), FP32, seed) + 1j * normal((6, 5), FP32, seed + 2) for seed in range(2))
IMAGES = (2, 4, 7, 6)
FILTERS = (6, 4, 3, 3)
OUTPUTS = (2, 6, 5, 4)

CASES = {
    "gemm": Case(
        lambda x, w, c: estoc.gemm(x, w.T, c, alpha=2, beta=-0.5),
        lambda x, w, c: 2 * x @ w.T - c / 2,
        normals((2, 5, 8), (6, 8), (6,), dtype=BF16),
        2**-8,
        usual=True,
    ),
    "two vectors": Case(estoc.gemm, np.matmul, normals((9,), (9,))),
    "no rows": Case(estoc.gemm, np.matmul, normals((0, 8), (8, 6))),
    "no sum": Case(estoc.gemm, lambda a, b, c: c, normals((5, 0), (0, 6), (5, 6))),
    "complex": Case(lambda z, w: estoc.gemm(z, w.T, alpha=1j), lambda z, w: 1j * z @ w.T, (Z, W)),
    "epilogue": Case(
        lambda x, w, bias, s: estoc.gemm(
            x, w, epilogue=lambda y, s: (bias + y * s, expr.argmax(y, axis=1)), args=(s,)
        ),
        lambda x, w, bias, s: (bias + x @ w * s, (x @ w).argmax(1)),
        (*normals((5, 8), (8, 6), (6,)), np.array(1.5, FP32)),
        usual=True,
    ),
    "two products": Case(
        lambda x, g, u: estoc.gemm(
            x, (g, u), epilogue=lambda g, u: expr.relu(g) * u, out_dtype=FP32
        ),
        lambda x, g, u: np.maximum(x @ g, 0) * (x @ u),
        normals((5, 8), (8, 6), (8, 6), dtype=FP16),
    ),
    "scaled": Case(
        lambda q, s, w: estoc.gemm(estoc.scaled(q, s), estoc.scaled(w, 0.5).T),
        lambda q, s, w: (q * s) @ w.T / 2,
        (normal((5, 32), FP8), normal((5, 1), FP32), normal((16, 32), FP8)),
        2**-7,
        usual=True,
    ),
    "quantize": Case(
        quantised_product, lambda x, w: x @ w.T, normals((5, 32), (16, 32)), 0.06, usual=True
    ),
    "groups": Case(
        lambda a, b, ends, bias: estoc.grouped_gemm(
            a, b, ends, epilogue=lambda y, own: y + own, args=(estoc.per_group(bias),)
        ),
        by_rows,
        (*normals((20, 8), (3, 8, 6)), ENDS, normal((3, 6), FP32)),
        usual=True,
    ),
    "a list": Case(
        lambda a, b, c, d, shifts: estoc.grouped_gemm(
            [a, c], [b, d], epilogue=lambda y, own: y + own, args=(estoc.per_group([shifts, 2.0]),)
        ),
        lambda a, b, c, d, shifts: [a @ b + shifts, c @ d + 2],
        normals((3, 4), (4, 5), (6, 7), (7, 2), (5,)),
    ),
    "syrk": Case(
        lambda a: estoc.syrk(a, beta=np.inf),
        lambda a: np.tril(a @ a.T),
        normals((6, 8)),
        usual=True,
    ),
    "trmm": Case(estoc.trmm, lambda a, b: np.tril(a) @ b, normals((6, 6), (6, 5))),
    "conv": Case(
        lambda x, w, bias: estoc.conv(x, w, bias, epilogue=expr.relu),
        lambda x, w, bias: np.maximum(convolved(x, w) + bias[:, None, None], 0),
        normals(IMAGES, FILTERS, (6,)),
    ),
    "channels last": Case(
        lambda x, w: estoc.conv(x.transpose(0, 3, 1, 2), w),
        lambda x, w: convolved(x.transpose(0, 3, 1, 2), w),
        normals((2, 7, 6, 4), FILTERS),
        usual=True,
    ),
    "conv_grad_input": Case(
        lambda w, dy: estoc.conv_grad_input(IMAGES, w, dy),
        lambda w, dy: convolved(
            np.pad(dy, [(0, 0)] * 2 + [(2, 2)] * 2), np.flip(w, (2, 3)).swapaxes(0, 1)
        ),
        normals(FILTERS, OUTPUTS),
    ),
    "conv_grad_weight": Case(
        lambda x, dy: estoc.conv_grad_weight(x, FILTERS, dy),
        lambda x, dy: np.einsum("nchwrs,nkhw->kcrs", windows(x, FILTERS[2:]), dy),
        normals(IMAGES, OUTPUTS),
    ),
    "attention": Case(
        lambda q, k, v, lengths: estoc.attention(q, k, v, kv_lengths=lengths, return_lse=True),
        attended,
        (
            *normals((2, 2, 5, 64), (2, 1, 9, 64), (2, 1, 9, 64), dtype=FP16),
            np.array([9, 4], np.int32),
        ),
        2**-9,
        usual=True,
    ),
    "cholesky": Case(linalg.cholesky, np.linalg.cholesky, (definite(2, 5),), usual=True),
    "lu": Case(
        through_lu, lambda a, b: (np.linalg.solve(a, b), 0), (definite(5), *normals((5, 3)))
    ),
    "qr": Case(through_qr, lambda a: (a, np.eye(4)), normals((7, 4))),
    "lstsq": Case(
        lambda a, b: linalg.lstsq(a, b)[:2],
        lambda a, b: np.linalg.lstsq(a, b)[:2],
        normals((9, 4), (9, 2)),
    ),
}


def each_case(sweep=()):
    """Those that are not `usual` get the marks in `sweep`."""
    cases = [
        pytest.param(case, id=name, marks=() if case.usual else sweep)
        for name, case in CASES.items()
    ]
    return pytest.mark.parametrize("case", cases)
