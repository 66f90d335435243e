"""What an epilogue means: its functions, arguments, results and reductions."""

import ml_dtypes
import numpy as np
import pytest
import torch

import estoc
from estoc import expr
from fused import Case, reference_functions, same_bits, whole, wide
from operands import BF16, FP16, FP32, NUMPY, Storage, normal

A, B = whole(20, 24), whole(24, 40)
PRODUCT = wide(A) @ wide(B)
SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-30, -1e-30, 88.0, -88.0, 1e30, -1e30]
POINTS = np.concatenate([SPECIAL, np.linspace(-12, 12, 481), np.geomspace(1e-6, 1e6, 100)]).astype(
    FP32
)


def applied(epilogue, *args):
    """The epilogue's results for vectors of arguments, in float32."""
    b = np.zeros((8, len(args[0])), BF16)
    return estoc.gemm(whole(8), b, epilogue=lambda _, *x: epilogue(*x), args=args, out_dtype=FP32)


@pytest.mark.parametrize(
    "names",
    [("abs", "exp", "log", "sqrt", "tanh"), ("sigmoid", "relu", "gelu", "gelu_tanh", "silu")],
)
def test_functions_are_accurate(names):
    found = applied(lambda x: [getattr(expr, name)(x) for name in names], POINTS)
    with np.errstate(all="ignore"):
        for name, result in zip(names, found, strict=True):
            wanted = getattr(reference_functions(()), name)(wide(POINTS))
            # At minus infinity, the limit of these is zero, where the formula gives NaN.
            if name in ("gelu", "gelu_tanh", "silu"):
                wanted[np.isneginf(POINTS)] = 0
            np.testing.assert_allclose(result, wanted.astype(FP32), 1e-5, 1e-6, err_msg=name)


OPERATORS = [
    lambda e, x, y: [x + y, x - y, 3 - x, x * y, x / y, 2 / x, -x, abs(x)],
    lambda e, x, y: [x < y, x <= y, x > y, x >= y, x == y, x != y, x > 1, +x],
    lambda e, x, y: [
        (x > 0) & (y > 0),
        (x > 0) | (y > 0),
        (x > 0) ^ (y > 0),
        ~(x > 0),
        x**3,
        x**-2,
        x**y,
        2**x,
    ],
    lambda e, x, y: [
        e.minimum(x, y),
        e.maximum(x, y),
        e.clamp(x, -1, y),
        e.where(x > y, x, 7),
        x**0,
    ],
]


@pytest.mark.parametrize("operators", OPERATORS)
def test_operators_follow_numpy(operators):
    values = np.array([0, 1, -1, 2.5, -3, np.inf, -np.inf, np.nan], FP32)
    x, y = np.repeat(values, len(values)), np.tile(values, len(values))
    found = applied(lambda *given: operators(expr, *given), x, y)
    with np.errstate(all="ignore"):
        wanted = operators(reference_functions(()), wide(x), wide(y))
    for index, pair in enumerate(zip(found, wanted, strict=True)):
        np.testing.assert_allclose(*map(wide, pair), 1e-6, err_msg=f"result {index}")


def test_it_sees_the_unrounded_product(kind):
    a, b = kind.array(np.full((1, 257), 1, BF16)), kind.array(np.full((257, 8), 1, BF16))
    assert (kind.values(estoc.gemm(a, b, epilogue=lambda y: y - 256)) == 1).all()


def test_casts_round_saturate_and_give_the_type():
    x = np.array([0.3, 2.5, -3.5, 300, -300, 1e10, 257, 449], FP32)
    types = [
        np.int8,
        np.uint8,
        np.int32,
        FP16,
        "bfloat16",
        ml_dtypes.float8_e4m3fn,
        torch.float8_e5m2,
    ]
    *found, twice = applied(
        lambda x: [*(expr.cast(x, one) for one in types), expr.cast(x, BF16) + 0], x
    )
    assert [one.dtype.name for one in found] == [
        *("int8", "uint8", "int32", "float16", "bfloat16", "float8_e4m3fn", "float8_e5m2")
    ]
    assert found[0].tolist() == [0, 2, -4, 127, -128, 127, 127, 127]
    assert found[1].tolist() == [0, 2, 0, 255, 0, 255, 255, 255]
    assert found[2].tolist() == [0, 2, -4, 300, -300, 2**31 - 1, 257, 449]
    assert wide(found[5]).tolist() == [0.3125, 2.5, -3.5, 288, -288, 448, 256, 448]
    assert twice.dtype == FP32 and same_bits(twice, x.astype(BF16).astype(FP32))


def test_arguments_of_every_type(kind):
    types = [FP16, BF16, FP32, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2, np.int8]
    args = [whole(40, dtype=np.dtype(one), seed=seed) for seed, one in enumerate(types)]
    mask = whole(20, 40) > 0
    given = [kind.array(one) for one in [*args, mask]]
    found = estoc.gemm(
        kind.array(A),
        kind.array(B),
        epilogue=lambda y, *x: expr.where(x[-1], sum(x[:-1], y), 0),
        args=given,
    )
    np.testing.assert_array_equal(wide(kind.values(found)), (PRODUCT + sum(map(wide, args))) * mask)


def test_more_arguments_than_shared_memory_holds():
    args = tuple(whole(*[(40,), (20, 1), (20, 40)][seed % 3], seed=seed) for seed in range(45))
    Case(A, B, lambda e, y, *x: sum(x, y), args, out_type=FP32).check()


def test_a_changed_scalar_or_capture_is_seen_and_needs_no_kernel(kind):
    a, b, held = kind.array(A), kind.array(B), {}

    def epilogue(y, given, on_device):
        return y * held["factor"] + given + on_device + held["bias"]

    counts = []
    for step, scalar in enumerate(
        [2, 0.0, True, np.float64(-3), BF16.type(4), np.array(5), torch.tensor(1.0)]
    ):
        bias = whole(40, seed=step)
        held |= {"factor": step - 1, "bias": kind.array(bias)}
        args = (scalar, kind.array(np.full(1, step, FP32))[0:1].reshape(()))
        found = estoc.gemm(a, b, epilogue=epilogue, args=args, out_dtype=FP32)
        np.testing.assert_array_equal(
            kind.values(found), PRODUCT * (step - 1) + float(scalar) + step + wide(bias)
        )
        counts.append(estoc.compilation_count())
    assert len(set(counts)) == 1


def test_a_changed_structure_is_seen(kind):
    a, b = kind.array(A), kind.array(B)
    for function in expr.relu, expr.abs, expr.relu:
        found = estoc.gemm(a, b, epilogue=lambda y: function(y))  # noqa: B023
        wanted = np.abs(PRODUCT) if function is expr.abs else np.maximum(PRODUCT, 0)
        np.testing.assert_array_equal(wide(kind.values(found)), wanted)


def test_an_array_may_stand_left_of_a_value(kind):
    bias = kind.array(whole(40))
    found = estoc.gemm(kind.array(A), kind.array(B), epilogue=lambda y: bias - y * bias)
    np.testing.assert_array_equal(wide(kind.values(found)), wide(whole(40)) * (1 - PRODUCT))


def test_results_may_replace_their_inputs(kind):
    first, second = whole(20, 40), whole(20, 40, seed=1, dtype=FP32)
    out = kind.array(first), kind.array(second)
    returned = estoc.gemm(
        kind.array(A), kind.array(B), epilogue=lambda y, p, q: (y + q, y - p), args=out, out=out
    )
    assert returned[0] is out[0] and returned[1] is out[1]
    np.testing.assert_array_equal(wide(kind.values(out[0])), PRODUCT + second)
    np.testing.assert_array_equal(kind.values(out[1]), PRODUCT - wide(first))


def test_a_tuple_comes_back_as_one(kind):
    a, b = kind.array(A), kind.array(B)
    (alone,) = estoc.gemm(a, b, epilogue=lambda y: (y,))
    first, second = estoc.gemm(a, (b, kind.array(-B)))
    for found, wanted in (alone, PRODUCT), (first, PRODUCT), (second, -PRODUCT):
        np.testing.assert_array_equal(wide(kind.values(found)), wanted)


def test_two_b_operands_may_lie_differently():
    Case(
        A, (B, -B), lambda e, g, u: g * 2 - u, storages={"second": Storage(by_columns=True)}
    ).check()


def extremes(e, y, x):
    return tuple(
        fold(y * 0 + x, axis)
        for fold, axis in [(e.argmax, 1), (e.argmin, 0), (e.argmax, None), (e.amin, 1)]
    )


@pytest.mark.parametrize("kept", [[0, -0.0], [np.inf], [-np.inf], [1, 1, 2, np.nan]])
def test_ties_go_to_the_first_and_nan_wins(kept):
    x = np.random.default_rng(0).choice(kept, (140, 300)).astype(FP32)
    Case(whole(140, 8), whole(8, 300), extremes, (x,), out_type=FP32).check()


@pytest.mark.parametrize(
    ("a", "b", "axis"),
    [
        ((24,), (24, 40), 0),
        ((20, 24), (24,), -1),
        ((24,), (24,), None),
        ((3, 1, 24), (24, 40), 1),
        ((3, 20, 24), (24, 40), -1),
        ((2, 1, 3, 5, 24), (2, 1, 24, 9), None),
        ((2, 1, 3, 5, 24), (2, 1, 24, 9), 3),
    ],
)
def test_reductions_follow_numpy_s_axes(a, b, axis):
    Case(
        whole(*a),
        whole(*b, seed=1),
        lambda e, y: (e.sum(y, axis), e.argmax(y, axis)),
        out_type=FP32,
    ).check()


@pytest.mark.parametrize(("m", "n", "k"), [(0, 9, 8), (9, 0, 8), (0, 0, 0), (9, 7, 0)])
def test_empty_sums_are_zero(kind, m, n, k):
    def epilogue(e, y, bias):
        return y + bias, e.sum(y + bias, 0), e.sum(y + 1, 1), e.sum(y + 1)

    Case(whole(m, k), whole(k, n), epilogue, (whole(n),), out_type=FP32).check(kind)


def test_sums_repeat_under_any_schedule(monkeypatch):
    a, b = NUMPY.array(normal((300, 64))), NUMPY.array(normal((64, 520)))
    runs = []
    for seed in "012":
        monkeypatch.setenv("ESTOC_SIM_SEED", seed)
        runs.append(
            estoc.gemm(
                a,
                b,
                epilogue=lambda y: [expr.sum(y, axis) for axis in (0, 1, None)],
                out_dtype=FP32,
            )
        )
    assert all(same_bits(x, y) for later in runs[1:] for x, y in zip(runs[0], later, strict=True))


@pytest.mark.parametrize("axis", [0, 1, None])
def test_a_reduction_s_workspace_is_small(axis):
    a, b = (np.empty(shape, BF16) for shape in [(16384, 64), (64, 65536)])
    explanation = estoc.explain(a, b, epilogue=lambda y: expr.argmin(y, axis), gpu=90)
    assert explanation.workspace_bytes <= 2 * 16384 * 65536 / 16


def test_it_can_be_precompiled(kind):
    call = {
        "a": kind.array(A),
        "b": kind.array(B),
        "epilogue": lambda y: expr.sum(y * y * y * y * y, 1),
    }
    assert estoc.explain(**call).kernels[-1] == "estoc_fold"
    estoc.precompile([call])
    before = estoc.compilation_count()
    estoc.gemm(**call)
    assert estoc.compilation_count() == before
