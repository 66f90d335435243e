"""Convolution and its gradients, in every geometry and layout."""

from dataclasses import replace

import numpy as np
import pytest
import torch

import estoc
from convolution import (
    DENSE,
    FIRST,
    FORWARD,
    GRAD_INPUT,
    GRAD_WEIGHT,
    IMPLICIT,
    KINDS_OF_LAYER,
    LAST,
    METHODS,
    PATCH,
    PLAIN,
    Case,
    Layer,
    Memory,
    each_kind_of_layer,
    each_pass,
)
from fused import whole, wide
from operands import FP32

full = pytest.mark.full

GEOMETRIES = {
    "one dimension": Layer(64, 64, (50,), taps=5, padding=2),
    "three dimensions": Layer(64, 16, (3, 4, 5), taps=(2, 3, 3), padding=(0, 1, 1), images=1),
    "one tap": Layer(64, 72, (7, 9), taps=1, padding=0),
    "stride 2": Layer(64, 64, (9, 8), stride=2),
    "each axis its own": Layer(64, 64, (12, 9), (2, 3), (3, 1), (0, 2), (1, 2)),
    "stride past the filter": Layer(64, 64, (11, 12), taps=2, stride=5, padding=0),
    "stride past 8": Layer(64, 64, (21, 12), stride=(9, 11)),
    "padding past the filter": Layer(64, 64, (3, 4), padding=(4, 5)),
    "size 8, filter 3, dilation 2": Layer(64, 64, (8, 8), padding=0, dilation=2),
    "same with an even filter": Layer(64, 64, (7, 8), taps=4, stride=(1, 2), padding="same"),
    "odd channels": Layer(37, 19, (6, 7)),
}
MORE_GEOMETRIES = {
    "one tap with stride": Layer(64, 128, (9, 8), taps=1, stride=2, padding=0),
    "one tap with padding": Layer(64, 64, (4, 5), taps=1, padding=2),
    "one position": Layer(64, 64, (3, 3), padding="valid", images=5),
    "filter past the image": Layer(64, 16, (2, 3), taps=7, padding=3),
    "one channel": Layer(1, 1, (17, 19), taps=5),
    "patches": Layer(3, 48, (32, 48), taps=16, stride=16, padding=0),
    "stride and dilation share a factor": Layer(64, 64, (13, 14), stride=(2, 4), dilation=2),
    "stride and dilation share none": Layer(64, 64, (13, 14), stride=(2, 3), dilation=(3, 2)),
    "long padding": Layer(64, 16, (5,), padding=300),
    "long padding in two dimensions": Layer(64, 16, (2, 3), padding=(0, 140), taps=(1, 3)),
    "long padding in three": Layer(64, 16, (2, 1, 3), padding=(0, 0, 20), taps=(1, 1, 3)),
    "long dilation": Layer(64, 16, (1, 700), taps=(1, 3), dilation=300, padding=0),
    "many phases": Layer(4, 16, (700,), taps=200, stride=80, padding=30, groups=2),
    "many dilated phases": Layer(4, 6, (300,), taps=90, stride=70, dilation=2, padding=30),
    "wide depthwise": Layer(4, 4, (9, 40), taps=31, padding=15, groups=4, images=1),
    "one row": Layer(3, 16, (1, 41), images=1),
    "long filter": Layer(16, 16, (300,), taps=257, padding=0, images=1),
    "strides in three dimensions": Layer(32, 24, (6, 7, 8), stride=(2, 1, 3), dilation=(1, 2, 1)),
    "two wide groups": Layer(128, 144, (6, 5), groups=2),
    "groups of odd widths": Layer(15, 21, (8, 7), groups=3, stride=2),
    "groups of 4": Layer(32, 32, (8, 9), groups=8, stride=2),
    "groups of 16": Layer(48, 48, (8, 9), groups=3, dilation=2),
    "groups that narrow": Layer(32, 4, (8, 9), groups=4),
    "depthwise with a multiplier": Layer(16, 48, (9, 8), groups=16),
    "depthwise with stride": Layer(40, 40, (13, 12), groups=40, stride=2),
    "depthwise of odd width": Layer(13, 13, (9, 8), taps=7, padding=3, groups=13),
    "depthwise in one dimension": Layer(24, 24, (90,), taps=31, padding="same", groups=24),
    "depthwise in three": Layer(16, 16, (4, 5, 6), groups=16),
    "stem in three dimensions": Layer(3, 16, (4, 12, 13), (3, 7, 7), (1, 2, 2), (1, 3, 3)),
    "many small images": Layer(64, 64, (2, 2), images=75),
    "several tiles": Layer(136, 264, (15, 14)),
}

MEMORIES = {
    "channels first": FIRST,
    "padded rows": Memory(gaps=(0, 16)),
}
MORE_MEMORIES = {
    "some of the channels": Memory(gaps=(8,)),
    "odd gaps": Memory(gaps=(1, 3, 5)),
    "gaps between images": Memory(gaps=(0, 0, 64)),
    "every other channel": Memory(step=2),
    "unaligned": Memory(offset=1),
    "flipped": Memory(reversed_axes=(-1, -2)),
    "reversed images and channels": Memory(reversed_axes=(-3, -4)),
    "first with padded rows": replace(FIRST, gaps=(3,)),
    "only w first": {"w": FIRST},
    "only out first": {"out": FIRST},
    "repeated images": {"x": Memory(repeated_axis=0), "y": Memory(repeated_axis=0)},
    "repeated channels": {key: Memory(repeated_axis=1) for key in "xwy"},
    "repeated columns": {key: Memory(repeated_axis=3) for key in "xwy"},
}


def named(usual, more):
    """Parameters, of which the second kind are for the long sweep."""
    return [
        pytest.param(value, id=name, marks=[full] if name in more else [])
        for name, value in (usual | more).items()
    ]


@each_pass
@each_kind_of_layer
def test_each_kind_of_layer(kind, name, layer):
    case = Case(name, layer)
    assert case.operation().startswith(IMPLICIT if layer == DENSE else PATCH)
    case.check(kind)


@each_pass
@pytest.mark.parametrize("layer", GEOMETRIES.values(), ids=GEOMETRIES)
def test_geometry(name, layer):
    Case(name, layer).check()


@full
@each_pass
@pytest.mark.parametrize("layer", named({}, GEOMETRIES | MORE_GEOMETRIES))
@pytest.mark.parametrize("method", METHODS)
def test_geometry_by_each_method(name, layer, method):
    Case(name, layer, method=method).check()


@each_pass
@pytest.mark.parametrize("memory", named(MEMORIES, MORE_MEMORIES))
def test_memory(name, memory):
    Case(name, DENSE, memory=memory).check()


@full
@each_pass
@pytest.mark.parametrize("layer", ["stem", "grouped", "depthwise"])
@pytest.mark.parametrize("memory", named(MEMORIES, MORE_MEMORIES))
def test_memory_with_few_channels(name, layer, memory):
    for method in (PATCH, PLAIN):
        Case(name, KINDS_OF_LAYER[layer], memory=memory, method=method).check()


@each_pass
@pytest.mark.parametrize("size", named({"2d": (7, 9)}, {"1d": (20,), "3d": (3, 3, 4)}))
def test_the_axis_of_images_may_be_left_out(name, size):
    Case(name, replace(DENSE, size=size, images=1), unbatched=True).check()


@each_pass
@pytest.mark.parametrize("empty", ["images", "inputs", "outputs"])
def test_an_empty_sum_is_zero_and_an_empty_result_is_no_error(name, empty):
    Case(name, replace(DENSE, **{empty: 0})).check()


def test_a_result_that_meets_only_padding_is_the_bias():
    Case(FORWARD, replace(DENSE, size=(0, 2), padding=2), bias=whole(DENSE.outputs)).check()
    Case(FORWARD, replace(DENSE, inputs=0), bias=whole(DENSE.outputs)).check()


@each_pass
@pytest.mark.parametrize("memory", [LAST, FIRST], ids=["last", "first"])
def test_a_new_result_is_dense_in_the_operands_order(kind, name, memory):
    case = Case(name, DENSE, memory=memory)
    arguments, keywords, _ = case.call(kind)
    result = kind.values(getattr(estoc, name)(*arguments, **keywords))
    case.verify([result])
    assert [stride // result.itemsize for stride in result.strides] == memory.strides(case.shape)[0]


def test_the_input_gradient_is_a_transposed_convolution():
    layer = GEOMETRIES["stride 2"]
    case = Case(GRAD_INPUT, layer, out_type=FP32, bias=whole(layer.inputs))
    y, w, bias = (torch.tensor(wide(one)) for one in (*map(case.values.get, "yw"), case.bias))
    expected = torch.conv_transpose2d(y, w, bias, stride=2, padding=1, output_padding=(0, 1))
    np.testing.assert_array_equal(case.run()[0], expected.numpy())


def test_numpy_integers_and_lists_give_a_geometry():
    case = Case(GRAD_WEIGHT, GEOMETRIES["stride 2"])
    (x, shape, dy), *_ = case.call()
    geometry = {"stride": [np.int32(2), 2], "padding": np.int64(1), "dilation": (1,)}
    case.verify([estoc.conv_grad_weight(x=x, w_shape=list(shape), dy=dy, **geometry)])


def test_another_size_needs_no_new_kernel():
    operation = Case(FORWARD, DENSE).explain().chosen
    own = {"operation": operation.operation, "swap": operation.swap, "split_k": operation.split_k}
    Case(FORWARD, DENSE).check(**own)
    before = Case(FORWARD, DENSE).explain(**own).kernels
    assert Case(FORWARD, replace(DENSE, size=(12, 5), images=3)).explain(**own).kernels == before


@pytest.mark.parametrize(
    ("x", "w", "stride"),
    [((64, 3, 224, 224), (768, 3, 16, 16), 16), ((256, 512, 7, 7), (4096, 512, 7, 7), 1)],
    ids=["patch embedding", "one place"],
)
def test_an_input_gradient_whose_taps_do_not_overlap_is_one_product(x, w, stride):
    places = (x[2] - w[2]) // stride + 1
    dy = torch.empty(x[0], w[0], places, places, dtype=torch.bfloat16)
    filters = torch.empty(w, dtype=torch.bfloat16)
    explanation = estoc.explain_conv("conv_grad_input", x, filters, dy, stride=stride, gpu=90)
    assert explanation.kernels[-1] == "estoc_conv_plain"
    assert explanation.workspace_bytes <= 4 * np.prod(x) + 2 * dy.nbytes + 2**24


def test_the_copies_of_a_pointwise_convolution_are_explained():
    x, w = np.zeros((1, 200, 19, 19), np.float16), np.zeros((96, 200, 1, 1), np.float16)
    assert estoc.explain_conv("conv", x, w, gpu=90).copies == ["x"]
