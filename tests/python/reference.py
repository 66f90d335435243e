"""Checks a GEMM against NumPy's float64 product, within the error that fp32 sums allow."""

import ml_dtypes
import numpy as np

import estoc
from operands import DENSE, Guarded, poisoned

# Tensor cores truncate as they add, so an addition may lose a whole unit in the last place.
ADDITION_ERROR = 2.0**-23
# Rounding alpha and beta to fp32, multiplying by each, and adding the two terms.
EPILOGUE_STEPS = 5


def assert_product(result, a, b, c=None, *, alpha=1, beta=1):
    """Asserts that the NumPy array `result` is `alpha * a @ b + beta * c`.

    A product of two 16-bit numbers is exact in fp32. Each later step, in whatever order, errs by
    at most ADDITION_ERROR of the sum of the terms' magnitudes. The result is then rounded once.
    """
    a, b = a.astype(np.float64), b.astype(np.float64)
    exact = alpha * (a @ b)
    magnitude = abs(alpha) * (np.abs(a) @ np.abs(b))
    if c is not None and beta != 0:
        exact = exact + beta * c.astype(np.float64)
        magnitude = magnitude + np.abs(beta * c.astype(np.float64))
    assert_rounded(result, exact, (a.shape[-1] + EPILOGUE_STEPS) * ADDITION_ERROR * magnitude)


def assert_rounded(result, exact, summing):
    """Asserts that `result` is one rounding of values that are within `summing` of `exact`."""
    limits = ml_dtypes.finfo(result.dtype)
    rounding = float(limits.eps) / 2 * np.maximum(np.abs(exact) + summing, float(limits.tiny))

    assert result.shape == np.shape(exact)
    wrong = ~(np.abs(result.astype(np.float64) - exact) <= summing + rounding)
    assert not wrong.any(), f"{wrong.sum()} wrong, first at {np.argwhere(wrong)[0]}"


def check_gemm(kind, a, b, c=None, *, out_type=None, storages=(DENSE,) * 4, **scalars):
    """Multiplies guarded copies of NumPy values into a poisoned `out`, and checks all memory.

    `storages` are those of a, b, c and out.
    """
    given = [a, b] if c is None else [a, b, c]
    inputs = [Guarded(kind, *pair) for pair in zip(given, storages, strict=False)]
    shape = np.shape(a.astype(np.float32) @ b.astype(np.float32))
    out = poisoned(kind, shape, a.dtype if out_type is None else out_type, storages[3])

    returned = estoc.gemm(*(operand.array for operand in inputs), out=out.array, **scalars)

    assert returned is out.array
    assert_product(out.written_values(), a, b, c, **scalars)
    for operand in inputs:
        operand.assert_unchanged()
