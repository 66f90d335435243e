"""Each type of operand: exact on whole numbers, and within the GEMM's bounds on other data."""

from dataclasses import replace

import numpy as np
import pytest

import estoc
from convolution import (
    DENSE,
    FORWARD,
    GRAD_WEIGHT,
    KINDS_OF_LAYER,
    PASSES,
    Case,
    Layer,
    each_kind_of_layer,
    sweep,
)
from fused import same_bits, whole
from narrow import E4M3, E5M2, INT8, INT32, UINT8, bytes_, full_range, powers
from operands import BF16, FP16, FP32, normal
from reference import ADDITION_ERROR, EPILOGUE_STEPS, assert_rounded

full = pytest.mark.full


def assert_within_bound(case, result, terms_error=0.0):
    """`terms_error` is what the format may lose besides, as a share of the terms' magnitudes."""
    summing = (case.layer.terms(case.name) + EPILOGUE_STEPS) * ADDITION_ERROR
    assert_rounded(result, case.sums(), (summing + terms_error) * case.sums(np.abs))


@sweep(
    *((name, layer, BF16, None) for name in PASSES for layer in KINDS_OF_LAYER),
    (FORWARD, "dense", FP16, None),
    (GRAD_WEIGHT, "depthwise", FP16, FP32),
    name=PASSES,
    layer=KINDS_OF_LAYER,
    dtype=[BF16, FP16],
    out_type=[None, FP32],
)
def test_16_bits(name, layer, dtype, out_type):
    case = Case(name, KINDS_OF_LAYER[layer], dtype, out_type, draw=normal)
    assert_within_bound(case, *case.run())


@sweep(
    *((name, "dense", "full") for name in PASSES),
    (FORWARD, "depthwise", "full"),
    (FORWARD, "dense", "tf32"),
    name=PASSES,
    layer=KINDS_OF_LAYER,
    precision=["full", "fast", "tf32"],
)
def test_float32(name, layer, precision):
    case = Case(name, KINDS_OF_LAYER[layer], FP32, precision=precision)
    case.check()
    case = case.but(draw=normal)
    [result] = case.run()
    assert_within_bound(case, result, {"full": 0, "fast": 2.0**-20, "tf32": 2.0**-9}[precision])
    if precision == "full":
        # The worst case above would also let through operands cut to 16 bits of fraction.
        typical = np.linalg.norm(result - case.sums()) / np.linalg.norm(case.sums())
        assert typical < np.sqrt(case.layer.terms(name)) * 2.0**-24


def of_bytes(layer, x_type, w_type, make=bytes_, **keywords):
    shapes = layer.shapes
    given = {"x": make(*shapes["x"], dtype=x_type), "w": make(*shapes["w"], dtype=w_type)}
    return Case(FORWARD, layer, given=given, **keywords)


@sweep(
    ("dense", INT8, INT8),
    ("depthwise", UINT8, INT8),
    layer=KINDS_OF_LAYER,
    x_type=[INT8, UINT8],
    w_type=[INT8, UINT8],
)
def test_integers_are_exact(layer, x_type, w_type):
    of_bytes(KINDS_OF_LAYER[layer], x_type, w_type, full_range, out_type=INT32).check()


@full
@pytest.mark.parametrize("groups", [1, 4])
def test_integer_sums_past_2_to_the_24_are_exact(groups):
    layer = Layer(4, 4, (3, 3001), taps=(1, 2999), padding=0, groups=groups, images=1)
    given = {key: np.full(layer.shapes[key], 255, UINT8) for key in "xw"}
    Case(FORWARD, layer, out_type=INT32, given=given).check()


def scales_for(layer, form):
    return {
        "numbers": {"x": 0.5, "w": 4.0},
        "tensors": {"x": powers(1), "w": powers(1, 1, 1, 1, seed=1)},
        "images and filters": {
            "x": np.array([0.5, 2], FP32).reshape(-1, 1, 1, 1),
            "w": powers(layer.outputs, 1, 1, 1),
        },
    }[form]


@sweep(
    ("dense", (E4M3, E5M2), "images and filters"),
    ("stem", (INT8, INT8), "numbers"),
    layer=KINDS_OF_LAYER,
    types=[(E4M3, E5M2), (INT8, INT8)],
    form=["numbers", "tensors", "images and filters"],
)
def test_scaled_bytes(layer, types, form):
    layer = KINDS_OF_LAYER[layer]
    of_bytes(layer, *types, scales=scales_for(layer, form), bias=whole(layer.outputs)).check()


@full
@each_kind_of_layer
def test_fp8_that_rounds(layer):
    case = Case(FORWARD, layer, E4M3, FP32, draw=lambda shape, _, seed: normal(shape, FP32, seed))
    # Tensor cores count a subnormal as the least normal number, so there are none.
    given = {key: (one + np.sign(one) / 32).astype(E4M3) for key, one in case.values.items()}
    case = case.but(given=given)
    assert_within_bound(case, *case.run(), 136 * 2.0**-13)


@pytest.mark.parametrize(
    ("dtype", "scales", "out_dtype", "expected"),
    [
        (BF16, {}, None, BF16),
        (BF16, {}, "float32", FP32),
        (FP16, {}, None, FP16),
        (FP32, {}, None, FP32),
        (INT8, {}, None, INT32),
        (INT8, {"w": 2.0}, None, BF16),
        (E4M3, {}, None, BF16),
        (E4M3, {}, "float16", FP16),
    ],
)
def test_the_results_type(dtype, scales, out_dtype, expected):
    case = Case(FORWARD, replace(DENSE, images=0), dtype, scales=scales)
    arguments, keywords, _ = case.call()
    assert estoc.conv(*arguments, **keywords, out_dtype=out_dtype).dtype == expected


@each_kind_of_layer
def test_a_weight_gradient_has_the_same_bits_each_time(layer):
    case = Case(GRAD_WEIGHT, replace(layer, images=6), draw=normal)
    assert same_bits(*case.run(), *case.run())
