"""Narrow operands that cannot be multiplied are refused with the cause, and nothing is written."""

import re

import numpy as np
import pytest

import estoc
from fused import running_totals, whole
from narrow import E4M3, INT8, INT32, bytes_, powers
from operands import FP16, FP32, NUMPY, poisoned

A, B = bytes_(8, 64), bytes_(64, 16)
X, Q = whole(8, 64), bytes_(64, 16, dtype=INT8)
ENDS = running_totals([3, 5])


def int4(group=64):
    return estoc.pack_int4(Q, powers(64 // group, 16), group=group)


def sparse(dtype=E4M3):
    return estoc.compress_2_4(np.zeros((8, 64), dtype))


def blocks(q, block, dtype=FP32):
    return estoc.scaled(
        q, powers(q.shape[0] // block[0], q.shape[1] // block[1], dtype=dtype), block
    )


REFUSALS = {
    "a is float8_e4m3fn but b is int8; a and b must have the same type, or be two": lambda: (A, Q),
    "a is bfloat16 but b is int8": lambda: (X, estoc.scaled(Q, 2)),
    "a is float8_e4m3fn but b is packed weights, which multiply only": lambda: (A, int4()),
    "a is 8x32 but b is 64x16; a's columns must equal b's rows": lambda: (X[:, :32], int4()),
    "b is 16x64 and is packed along its rows": lambda: (X[:, :16], int4().T),
    "a and b are both packed or sparse": lambda: (sparse(FP16), int4()),
    "a is float16 but b is bfloat16": lambda: (sparse(FP16), whole(64, 16)),
    "varies along K or is gathered needs operands of 8 bits": lambda: (blocks(X, (1, 32)), int4()),
    "b is 64x16 and its scale is float16 and 2x1; a scale that has blocks": lambda: (
        A,
        blocks(B, (32, 16), FP16),
    ),
    "with a sparse operand, change only at multiples of 64": lambda: (
        sparse(),
        blocks(B, (32, 16)),
    ),
    "b[0] and b[1] are packed differently": lambda: (X, (int4(), int4(32))),
    "b[0] and b[1] are scaled by different blocks": lambda: (A, (B, blocks(B, (32, 16)))),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_factors(message):
    a, b = REFUSALS[message]()
    out = poisoned(NUMPY, (8, 16), FP32)
    epilogue = (lambda g, u: g + u) if isinstance(b, tuple) else None
    with pytest.raises(estoc.Error, match=re.escape(message)):
        estoc.gemm(a, b, out=out.array, epilogue=epilogue)
    out.assert_unchanged()


@pytest.mark.parametrize(
    ("a", "b", "keywords", "message"),
    [
        (A, B, {"out_dtype": INT32}, "out is int32 but a is float8_e4m3fn and b is float8_e4m3fn"),
        (Q.T, Q, {"alpha": 0.5}, "alpha is 0.500000 but the result is exact in int32"),
        (
            Q.T,
            Q,
            {"c": np.ones(16, INT32), "beta": 2**30},
            "beta must be a whole number of at most 2^24",
        ),
        (
            Q.T,
            Q,
            {"c": np.ones(16, INT32), "out_dtype": FP32},
            "c is int32, which float32 does not hold",
        ),
        (A, B, {"precision": "best"}, "precision is"),
    ],
)
def test_keywords(a, b, keywords, message):
    with pytest.raises(estoc.Error, match=re.escape(message)):
        estoc.gemm(a, b, **keywords)


def test_groups_may_not_cut_packed_weights():
    with pytest.raises(estoc.Error, match="b is packed or sparse, and the groups would cut it"):
        estoc.grouped_gemm(X, int4(), ENDS)
    with pytest.raises(estoc.Error, match="a is packed or sparse, and the groups would cut it"):
        estoc.grouped_gemm(sparse(), bytes_(2, 64, 16), ENDS)


def test_a_result_may_not_overlap_a_scale():
    out = np.ones((8, 16), FP32)
    with pytest.raises(estoc.Error, match="out overlaps a's scale in memory"):
        estoc.gemm(estoc.scaled(A, out[:, :1]), B, out=out)
