"""Epilogues and groups that are refused, with the cause, before anything is written."""

import math
from functools import reduce

import numpy as np
import pytest
import torch

import estoc
from estoc import expr
from fused import whole
from operands import BF16, FP32, NUMPY, poisoned

A, B, EXPERTS = whole(6, 8), whole(8, 4), whole(2, 8, 4)
ENDS, ROWS = np.array([2, 6], np.int32), np.arange(6)


def refuses(function, text, *given, **keywords):
    out = poisoned(NUMPY, (6, 4))
    with pytest.raises(estoc.Error) as caught:
        function(*given, **{"out": out.array} | keywords)
    assert text in str(caught.value)
    out.assert_unchanged()


@pytest.mark.parametrize(
    ("epilogue", "text"),
    [
        (lambda y: y if y > 0 else 0, "branches on a traced value"),
        (lambda y: max(y, 0), "expr.maximum"),
        (lambda y: 0 < y < 1, "branches on a traced value"),
        (math.exp, "cannot be traced"),
        (np.exp, "functions of estoc.expr"),
        (torch.relu, "functions of estoc.expr"),
        (lambda y: y[0], "not subscriptable"),
        (lambda y: y.sum(), "no attribute 'sum'"),
        (lambda y: y % 2, "unsupported operand"),
        (lambda y, bias: y, "'bias'"),
        (lambda y: None, "a result of the epilogue has type NoneType"),
        (lambda y: (), "has 0 results"),
        (lambda y: (y,) * 9, "has 9 results; it must have from 1 to 8"),
        (lambda y: y + "1", "an operand has type str"),
        (lambda y: y + 1j, "an operand has type complex"),
        (lambda y: y + 1e300, "within the range of float32"),
        (lambda y: y - expr.amax(y, axis=1), "a reduction must be a result's last step"),
        (lambda y: expr.sum(y, axis=2), "sum has axis 2 but the product is 6x4"),
        (lambda y: expr.sum(y, axis=(0, 1)), "it must be an integer or None"),
        (lambda y: expr.sum(y, axis=1), "out is 6x4 but the reduction is a vector of 6"),
        (lambda y: expr.cast(y, np.float64), "the cast is to float64"),
        (lambda y: expr.cast(expr.argmax(y), np.int32), "it can only be int64"),
        (lambda y: expr.cast(y, FP32), "out is bfloat16 but the epilogue's result is float32"),
        (lambda y: y + whole(5), "args[0] is a vector of 5 but a @ b is 6x4"),
        (lambda y: y + torch.ones(4), "which the epilogue captured, is a PyTorch tensor"),
        (lambda y: reduce(lambda x, _: x * y, range(10**9), y), "more than 1000 steps"),
        (lambda y: sum(range(200), y) * sum((y * n for n in range(200)), y), "the limit is 128"),
        ("relu", "epilogue has type str; it must be a function"),
    ],
)
def test_epilogues(epilogue, text):
    refuses(estoc.gemm, text, A, B, epilogue=epilogue)


def added(y, x):
    return y + x


@pytest.mark.parametrize(
    ("keywords", "text"),
    [
        ({"args": (1,)}, "args are given but no epilogue"),
        (
            {"epilogue": added, "args": whole(4)},
            "args has type ndarray; it must be a tuple or a list",
        ),
        (
            {"epilogue": added, "args": ([1, 2, 3, 4],)},
            "args[0] has type list; it must be a number or an array",
        ),
        (
            {"epilogue": added, "args": (np.ones(4),)},
            "args[0] is float64, which float32 does not hold",
        ),
        ({"epilogue": added, "args": (whole(2, 6, 4),)}, "must broadcast to the product's shape"),
        ({"epilogue": added, "args": (estoc.per_group(whole(2)),)}, "the call has no ends"),
        ({"epilogue": lambda y: (y, y)}, "out has type ndarray; it must be a tuple or a list"),
        (
            {"epilogue": lambda y: (y, y), "out": (whole(6, 4),)},
            "out has 1 array but the call has 2 results",
        ),
        ({"epilogue": lambda y: (y, y), "out": (whole(6, 4),) * 2}, "out[0] overlaps out[1]"),
        ({"b": (B, B, B)}, "or a tuple of two"),
        (
            {"b": (B, B[:, :2]), "out": None},
            "b[1] is bfloat16 and 8x2; they must have one type and shape",
        ),
        (
            {"a": whole(2, 6, 8), "epilogue": lambda y: expr.sum(y, 0), "out": None},
            "that of its rows or of its columns",
        ),
        (
            {"a": A[:0], "epilogue": lambda y: expr.amax(y, 0), "out": None},
            "only a sum may be empty",
        ),
    ],
)
def test_arguments(keywords, text):
    refuses(estoc.gemm, text, **{"a": A, "b": B} | keywords)


def test_a_result_may_not_be_a_shifted_argument():
    both = whole(7, 4)
    refuses(
        estoc.gemm,
        "out must be exactly args[0]",
        A,
        B,
        epilogue=added,
        args=(both[1:],),
        out=both[:6],
    )


def test_a_traced_value_cannot_be_kept():
    kept = []
    estoc.explain(A, B, epilogue=lambda y: kept.append(y) or y)
    refuses(estoc.gemm, "comes from another call's epilogue", A, B, epilogue=lambda y: y + kept[0])
    with pytest.raises(estoc.Error, match="relu is called outside an epilogue"):
        expr.relu(kept[0])


def test_the_function_s_own_error_passes_through():
    with pytest.raises(KeyError, match="scale"):
        estoc.gemm(A, B, epilogue=lambda y: y * {}["scale"])


@pytest.mark.parametrize(
    ("keywords", "text"),
    [
        ({"ends": None}, "ends is missing"),
        ({"ends": [2, 6]}, "ends has type list"),
        ({"ends": ENDS.astype(FP32)}, "ends is float32; it must be int32 or int64"),
        ({"ends": ENDS[None]}, "ends is 1x2; it must be a vector"),
        ({"ends": ENDS[:1]}, "one end for each matrix of b"),
        ({"ends": ENDS[::-1]}, "ends[1] is 2; ends are running totals, so it must be from 6 to 6"),
        ({"ends": ENDS + 1}, "ends[1] is 7"),
        ({"ends": ENDS - 3}, "ends[0] is -1"),
        ({"a": whole(2, 6, 8)}, "they must be TxK and GxKxN"),
        ({"gather": ROWS + 1}, "gather[5] is 6 but a is 6x8"),
        ({"scatter": ROWS - 1}, "scatter[0] is -1 but out is 6x4"),
        ({"scatter": ROWS // 2}, "scatter[1] is 0, as an earlier one is"),
        ({"scatter": ROWS[:5]}, "one index for each row of the product"),
        ({"b": B, "gather": ROWS}, "only groups of rows can be gathered"),
        ({"epilogue": added, "args": (estoc.per_group(whole(3, 4)),)}, "there are 2 groups"),
        (
            {"epilogue": added, "args": (estoc.per_group(whole(2, 5)),)},
            "each group's part of args[0]",
        ),
        (
            {"a": np.broadcast_to(A[:1], (2**29, 8)), "out": None, "epilogue": expr.sum},
            "at most 2^34 elements",
        ),
    ],
)
def test_groups(keywords, text):
    refuses(estoc.grouped_gemm, text, **{"a": A, "b": EXPERTS, "ends": ENDS} | keywords)


def test_a_scattered_result_may_not_be_c():
    both = whole(6, 4)
    refuses(
        estoc.grouped_gemm,
        "may share no element with c",
        A,
        EXPERTS,
        ENDS,
        both,
        out=both,
        scatter=ROWS,
    )


@pytest.mark.parametrize(
    ("keywords", "text"),
    [
        ({"b": [B]}, "b has 1 items but a has 2"),
        ({"b": None}, "b has type NoneType; it must be a list"),
        ({"b": [B, A]}, "a's columns must equal b's rows (in product 1 of the list)"),
        ({"ends": ENDS}, "lists of matrices take no ends"),
        ({"gather": ROWS}, "gather is given without ends"),
        ({"out": [np.zeros((6, 4), BF16)] * 2}, "no product may write what another uses"),
    ],
)
def test_lists(keywords, text):
    refuses(estoc.grouped_gemm, text, **{"a": [A, A], "b": [B, B], "out": None} | keywords)
