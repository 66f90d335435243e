"""What a convolution refuses, in which words, and that it then writes nothing."""

import numpy as np
import pytest
import torch

import estoc
from estoc import expr
from operands import BF16, FP16, FP32, NUMPY, poisoned


def ones(*shape, dtype=BF16):
    return np.ones(shape, dtype)


X, W, Y = ones(2, 8, 6, 7), ones(4, 8, 3, 3), ones(2, 4, 4, 5)
CALLS = {
    "conv": ({"x": X, "w": W}, Y),
    "conv_grad_input": ({"x_shape": X.shape, "w": W, "dy": Y}, X),
    "conv_grad_weight": ({"x": X, "w_shape": W.shape, "dy": Y}, W),
}


def assert_refused(name, changes, *phrases):
    arguments, result = CALLS[name]
    out = poisoned(NUMPY, result.shape)
    with pytest.raises(estoc.Error) as caught:
        getattr(estoc, name)(**arguments | {"out": out.array} | changes)
    assert str(caught.value).startswith(f"{name}: ")
    for phrase in phrases:
        assert phrase in str(caught.value)
    out.assert_unchanged()


@pytest.mark.parametrize("name", CALLS)
@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"dilation": 3}, "axis 0 the padded size is 6, but the filter spans 7 with dilation 3"),
        ({"stride": 0}, "stride is 0; it must be at least 1"),
        ({"stride": (1, -2)}, "stride is -2"),
        ({"dilation": 0}, "dilation is 0"),
        ({"padding": -1}, "padding is -1; it must be at least 0"),
        ({"padding": 2**62}, "under 2^30"),
        ({"padding": 2**29}, "under 2^30"),
        ({"padding": 2**28}, "it must have under 2^36 elements"),
        ({"stride": 2**70}, "stride is out of range"),
        ({"stride": (1, 1, 1)}, "stride has 3 numbers but there are 2 spatial axes"),
        ({"padding": ()}, "padding has 0 numbers"),
        ({"groups": 0}, "groups is 0"),
        ({"groups": 3}, "its 4 filters must divide equally among the groups"),
        ({"groups": 2}, "the channels must be 8 for each group"),
        ({"stride": 1.5}, "stride has type float; it must be an integer, or a tuple of them"),
        ({"dilation": (1, True)}, "an item of dilation has type bool"),
        ({"groups": "1"}, "groups has type str"),
        ({"padding": "full"}, "padding is 'full'; it must be 'same', 'valid' or integers"),
        ({"precision": "half"}, "precision is 'half'"),
        ({"strides": 2}, "strides is not a keyword here"),
        ({"operation": "winograd"}, "operation is 'winograd'"),
        ({"operation": "linalg_t8_r1_p4"}, "the manifest of conv or of gemm"),
        ({"operation": "conv_implicit_gemm", "split_k": 99999}, "the overrides leave nothing"),
        ({"out": ones(2, 4, 4, 4)}, "out is 2x4x4x4"),
        ({"out_dtype": "float32"}, "out is bfloat16 but out_dtype is float32"),
        ({"out": None, "out_dtype": "float16"}, "float16"),
        ({"out": torch.ones(1)}, "all arrays must be of one kind"),
        ({"args": (1,)}, "epilogue"),
        ({"epilogue": lambda y, z: y + z, "args": (ones(11),)}, "args[0] is a vector of 11"),
        ({"epilogue": lambda y: expr.sum(y, axis=2)}, "sum has axis 2"),
        ({"epilogue": lambda y: expr.sum(y, axis=0)}, "the reduction"),
        ({"epilogue": lambda y, z: y + z, "args": (estoc.per_group(ones(1)),)}, "per_group"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_any_pass(name, changes, message):
    assert_refused(name, changes, message)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("conv", {"x": ones(2, 9, 6, 7)}, "x is 2x9x6x7, with 9 channels, but w is 4x8x3x3"),
        ("conv", {"x": ones(6, 7)}, "x must have as many axes, or lack only that of images"),
        ("conv", {"w": ones(4, 8)}, "from one to three spatial axes"),
        ("conv", {"w": ones(4, 8, 1, 1, 1, 1)}, "from one to three spatial axes"),
        ("conv", {"w": ones(4, 8, 0, 3)}, "a filter needs at least one tap"),
        ("conv", {"w": W.astype(FP16)}, "x is bfloat16 but w is float16"),
        ("conv", {"x": X.astype(float), "w": W.astype(float)}, "is float64; it must be float16"),
        ("conv", {"x": X.tolist()}, "x has type list"),
        ("conv", {"w": (W, W), "epilogue": lambda g, u: g * u}, "no second product for gating"),
        ("conv_grad_weight", {"dy": (Y, Y)}, "dy has type tuple; it must be one array"),
        ("conv", {"bias": ones(5)}, "a vector of 5 but the result has 4 channels"),
        ("conv", {"bias": ones(4, 1, 1)}, "it must be a vector"),
        ("conv", {"bias": ones(4, dtype=float)}, "bias is float64"),
        ("conv", {"w": estoc.scaled(W, ones(8, 1, 1, dtype=FP32))}, "from filter to filter"),
        ("conv", {"x": estoc.scaled(X, ones(7, dtype=FP32))}, "from image to image"),
        ("conv_grad_input", {"dy": ones(2, 4, 4, 6)}, "dy is 2x4x4x6 but the convolution of"),
        ("conv_grad_input", {"x_shape": (2, 8, -6, 7)}, "x_shape"),
        ("conv_grad_input", {"x_shape": (1,) * 9}, "x_shape has 9 axes"),
        ("conv_grad_input", {"x_shape": (2**40, 8, 2**40, 7)}, "x_shape"),
        ("conv_grad_input", {"x_shape": 4}, "x_shape has type int"),
        ("conv_grad_input", {"w": W.astype(np.int8)}, "w is int8; it must be float16, bfloat16 or"),
        ("conv_grad_input", {"dy": estoc.scaled(Y, 2)}, "only the forward pass takes one"),
        ("conv_grad_weight", {"dy": ones(3, 4, 4, 5)}, "dy must have that shape"),
        ("conv_grad_weight", {"w_shape": ()}, "w_shape"),
        ("conv_grad_weight", {"w_shape": (4, 8, 3.0, 3)}, "an item of w_shape has type float"),
        ("conv_grad_weight", {"bias": ones(8)}, "bias is not a keyword here"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_one_pass(name, changes, message):
    assert_refused(name, changes, message)


@pytest.mark.parametrize("name", CALLS)
def test_a_result_may_not_overlap_an_operand(name):
    arguments, result = CALLS[name]
    for key, operand in arguments.items():
        if isinstance(operand, np.ndarray):
            memory = ones(2000)
            shared = memory[: operand.size].reshape(operand.shape)
            out = memory[operand.size - 1 :][: result.size].reshape(result.shape)
            assert_refused(name, {key: shared, "out": out}, "overlap", key)
            assert (memory == 1).all()


def test_a_pointwise_convolution_cannot_work_in_place():
    x = X.copy()
    assert_refused("conv", {"x": x, "w": ones(8, 8, 1, 1), "out": x}, "overlap")


def test_a_result_must_be_writable_and_apart_from_itself_its_bias_and_other_arguments():
    out = Y.copy()
    assert_refused("conv", {"out": out, "bias": out[0, :, 0, 0]}, "overlap", "bias")
    fusion = {"epilogue": lambda y, z: y + z, "args": (out[::-1],)}
    assert_refused("conv", {"out": out} | fusion, "overlap", "args[0]")
    repeated = np.lib.stride_tricks.as_strided(out, strides=(0, *out.strides[1:]))
    assert_refused("conv", {"out": repeated}, "out")
    out.flags.writeable = False
    assert_refused("conv", {"out": out}, "read-only")


def test_only_a_sum_may_be_empty():
    with pytest.raises(estoc.Error, match="amax has no element to choose from"):
        estoc.conv(X[:0], W, epilogue=lambda y: expr.amax(y, axis=0))


def test_explaining_takes_only_the_three_names_and_refuses_as_they_do():
    with pytest.raises(estoc.Error, match="explain_conv: name is 'gemm'"):
        estoc.explain_conv("gemm", X, W)
    with pytest.raises(estoc.Error, match="conv: stride is 0"):
        estoc.explain_conv("conv", X, W, stride=0)
