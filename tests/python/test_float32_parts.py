"""float32 on tensor cores gives up nothing, unless `precision` says so."""

import numpy as np
import pytest
import torch

import estoc
from operands import FP32, KINDS, needs_gpu
from scientific import SPLITS, normal

FASTEST = KINDS[-1]
RANDOM = np.random.default_rng(0)


def product(a, b, **keywords):
    a, b = (FASTEST.array(np.asarray(one)) for one in (a, b))
    if keywords.get("precision") != "tf32":
        assert "split" in estoc.explain(a, b, operation=SPLITS, **keywords).description
    return FASTEST.values(estoc.manifest.find(SPLITS).run(a, b, **keywords))


def by_fused_multiply_adds(a, b):
    """A product of two floats is exact in a double."""
    sums = np.zeros((len(a), b.shape[1]), FP32)
    with np.errstate(all="ignore"):
        for left, right in zip(a.T.astype(float), b.astype(float), strict=True):
            sums = (sums + np.outer(left, right)).astype(FP32)
    return sums


def error(found, a, b):
    exact = a.astype(float) @ b.astype(float)
    return np.linalg.norm(found - exact) / np.linalg.norm(exact)


def drawn(data, m, n, k):
    a, b = normal((m, k), FP32), normal((k, n), FP32, 1)
    if data == "positive":
        return RANDOM.random((m, k), FP32), RANDOM.random((k, n), FP32)
    if data == "wide":
        return tuple(
            one * (2.0 ** RANDOM.integers(-20, 20, one.shape)).astype(FP32) for one in (a, b)
        )
    if data == "cancelling":
        a[:, 1::2], b[1::2] = -a[:, ::2] * np.float32(1.001), b[::2]
    return a, b


DATA = ["normal", "positive", "wide", "cancelling"]


@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("k", [256, 2048])
def test_the_error_is_no_more_than_that_of_float32_arithmetic(data, k):
    a, b = drawn(data, 32, 32, k)
    assert error(product(a, b), a, b) <= error(by_fused_multiply_adds(a, b), a, b)


@needs_gpu
@pytest.mark.parametrize("data", DATA)
@pytest.mark.parametrize("k", [256, 1024, 4096])
def test_the_error_is_no_more_than_that_of_cublas(data, k):
    a, b = drawn(data, 1024, 1024, k)
    left, right = torch.tensor(a, device="cuda"), torch.tensor(b, device="cuda")
    found, peer = (
        error(one.cpu().numpy(), a, b) for one in (estoc.gemm(left, right), left @ right)
    )
    assert found <= peer


def test_the_identity_returns_any_finite_number_exactly():
    a = RANDOM.integers(0, 0x7F80_0000, (40, 256), np.uint32)
    a[:20] = normal((20, 256), FP32).view(np.uint32)
    a[-1, :4] = 1, 0x007F_FFFF, 0x0080_0000, 0x7F7F_FFFF
    a = a.view(FP32) * RANDOM.choice([-1, 1], a.shape).astype(FP32)
    identity = np.eye(256, dtype=FP32)
    np.testing.assert_array_equal(product(a, identity), a)
    np.testing.assert_array_equal(product(identity, a.T), a.T)
    z = a[:, :128] + 1j * a[:, 128:]
    np.testing.assert_array_equal(product(np.tile(z, 2), identity.astype(z.dtype)), np.tile(z, 2))


def test_small_integers_are_exact():
    a, b = RANDOM.integers(-4095, 4096, (24, 256)), RANDOM.integers(-15, 16, (256, 24))
    np.testing.assert_array_equal(product(a.astype(FP32), b.astype(FP32)), a @ b)
    a, b = np.zeros((8, 256), FP32), np.zeros((256, 8), FP32)
    a[:, 100], b[100] = 4093, 4091
    np.testing.assert_array_equal(product(a, b), 4093 * 4091)


def test_infinities_and_nan_stay_in_their_rows_and_columns():
    a, b = normal((40, 256), FP32), normal((256, 40), FP32)
    a[3, 70], a[5, 0], a[9, [1, 200]], b[255, 7], b[70, 11] = (
        np.inf,
        np.nan,
        (np.inf, -np.inf),
        -np.inf,
        0,
    )
    a[20, 130], b[130, 20] = 3e38, 3e38
    np.testing.assert_allclose(product(a, b), by_fused_multiply_adds(a, b), 1e-5, 1e-4)


def test_products_underflow_gradually():
    a, b = (normal(shape, FP32) * np.float32(2.0**-70) for shape in [(16, 256), (256, 16)])
    np.testing.assert_array_equal(product(a, b), by_fused_multiply_adds(a, b))


@pytest.mark.parametrize(
    ("precision", "each", "typical"), [("fast", 2.0**-20, 4e-7), ("tf32", 2.0**-9, 1e-3)]
)
def test_lower_precision_holds_its_bound(precision, each, typical):
    a = normal((40, 1024), FP32) * (2.0 ** RANDOM.integers(-30, 30, (40, 1))).astype(FP32)
    b = normal((1024, 24), FP32) * np.float32(1e-9)
    found, exact = product(a, b, precision=precision), a.astype(float) @ b.astype(float)
    assert (abs(found - exact) <= (each + (1024 + 8) * 2.0**-23) * (abs(a) @ abs(b))).all()
    assert (np.linalg.norm(found - exact, axis=1) <= typical * np.linalg.norm(exact, axis=1)).all()


@pytest.mark.parametrize("precision", ["fast", "tf32"])
@pytest.mark.parametrize(
    "shapes",
    [
        [(100_000, 8, 8), (100_000, 8, 8)],
        [(1 << 22, 3), (3, 3)],
        [(8192,), (8192, 8192)],
        [(16, 8192), (8192, 8192)],
    ],
    ids=str,
)
def test_lower_precision_is_not_taken_where_it_is_slower(shapes, precision):
    a, b = (np.empty(shape, FP32) for shape in shapes)
    lower, full = (estoc.explain(a, b, gpu=90, precision=one) for one in (precision, "full"))
    assert (lower.description, lower.workspace_bytes) == (full.description, 0)


def test_lower_precision_is_taken_where_it_is_quicker():
    a = np.empty((4096, 4096), FP32)
    times = [
        estoc.explain(a, a, gpu=90, precision=one).chosen.predicted_microseconds
        for one in ("tf32", "fast", "full")
    ]
    assert times == sorted(set(times))


def test_a_call_that_declines_tf32_is_exact():
    a, b = RANDOM.integers(-4095, 4096, (1, 256)), RANDOM.integers(-15, 16, (256, 4096))
    found = estoc.gemm(*(FASTEST.array(one.astype(FP32)) for one in (a, b)), precision="tf32")
    np.testing.assert_array_equal(FASTEST.values(found), a @ b)


def test_two_parts_take_an_alpha_that_makes_up_for_small_operands():
    a, b = RANDOM.integers(-99, 100, (70, 128)), RANDOM.integers(-99, 100, (128, 72))
    small = [(one * 2.0**-55).astype(FP32) for one in (a, b)]
    found = product(*small, c=FASTEST.array(np.ones(72, FP32)), alpha=2.0**110, precision="fast")
    np.testing.assert_array_equal(found, a @ b + 1)


@pytest.mark.parametrize(
    ("dtype", "reason"), [(FP32, "need a K of at least 256"), (float, "multiples of 16 bytes")]
)
def test_a_named_operation_says_why_it_cannot_split(dtype, reason):
    with pytest.raises(estoc.Error, match=reason):
        estoc.manifest.find(SPLITS).run(np.ones((79, 79), dtype), np.ones((79, 79), dtype))
