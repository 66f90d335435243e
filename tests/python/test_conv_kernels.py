"""Each way to run a convolution, forced, and how far NaN and infinity spread in each."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

import estoc
from convolution import (
    BANDED,
    DENSE,
    DEPTHWISE,
    FORWARD,
    GRAD_INPUT,
    GRAD_WEIGHT,
    HALO,
    IMPLICIT,
    KINDS_OF_LAYER,
    METHODS,
    PASSES,
    PLAIN,
    SLIDING,
    STEM,
    Case,
    Layer,
    along_channels,
    each_pass,
    sweep,
    with_axes,
)
from fused import whole, wide

OWN = estoc.manifest.operations(kind="conv")
FEW_CHANNELS = [name for name in KINDS_OF_LAYER if name != "dense"]

# Its windows cross rows and images within a tile, and its tiles are ragged on every side.
DEEP = Layer(136, 136, (11, 9), stride=(1, 2), images=3)


# Between them they give each shape of patch kernel something that it can run.
FOR_PATCHES = [
    *(KINDS_OF_LAYER[name] for name in FEW_CHANNELS),
    Layer(4, 128, (12, 20)),
    Layer(64, 64, (10, 12), groups=2),
    Layer(8, 24, (12, 14)),
    Layer(64, 64, (9, 12), groups=64),
]

# Their rings wrap, and their slabs and strips are ragged.
PARTICULAR = {
    "halo": (HALO, Layer(64, 72, (19, 18))),
    "halo with streamed weights": (HALO, Layer(160, 160, (9, 16), images=3)),
    "halo in groups": (HALO, Layer(96, 96, (9, 10), groups=12)),
    "halo of a stem": (HALO, STEM),
    "banded": (BANDED, Layer(40, 40, (29, 13), taps=7, padding=3, groups=40, images=5)),
    "sliding": (SLIDING, DEPTHWISE),
    "sliding in groups": (SLIDING, Layer(72, 72, (9, 10), stride=2, groups=18)),
}


@sweep(
    *((name, "grouped", PLAIN) for name in PASSES),
    (FORWARD, "grouped", IMPLICIT),
    name=PASSES,
    layer=KINDS_OF_LAYER,
    operation=[PLAIN, IMPLICIT],
)
def test_the_operations_that_take_any_layer(name, layer, operation):
    Case(name, KINDS_OF_LAYER[layer]).check(operation=operation, max_sms=2)


@pytest.mark.full
@pytest.mark.parametrize("operation", estoc.manifest.operations("conv_patch*"), ids=str)
def test_each_patch_kernel(operation):
    cases = [Case(name, layer) for name in PASSES for layer in FOR_PATCHES]
    runs = [(case, way) for case in cases for way in case.ways([operation], max_sms=2)]
    assert runs
    for case, way in runs[:: -(-len(runs) // 3)]:
        case.check(**way)


@pytest.mark.parametrize("name", [FORWARD, GRAD_WEIGHT])
def test_an_implicit_gemm_in_a_cluster(name):
    Case(name, DEEP).check(operation="gemm_128x256x64_2x1_cooperative", max_sms=4)


@pytest.mark.full
@pytest.mark.parametrize(
    ("turn", "operation"), list(enumerate(estoc.manifest.operations(kind="gemm"))), ids=str
)
def test_an_implicit_gemm_under_each_operation(turn, operation):
    """The operations take turns at the passes and the orientations."""
    cases = [Case(name, DEEP) for name in PASSES]
    runs = [(case, way) for case in cases for way in case.ways([operation], max_sms=4)]
    is_fitted = "_of" in operation.name
    assert bool(runs) == (not is_fitted and operation.name not in ("gemm_tiny", "gemm_thin"))
    if runs:
        case, way = runs[turn % len(runs)]
        case.check(**way)


@sweep(
    (FORWARD, "dense", 80),
    (GRAD_WEIGHT, "depthwise", 86),
    name=PASSES,
    layer=KINDS_OF_LAYER,
    architecture=[80, 86],
)
def test_other_architectures(name, layer, architecture):
    Case(name, replace(KINDS_OF_LAYER[layer], stride=2)).check(architecture=architecture)


def assert_confined(case, key, index, value, **overrides):
    """Only the sums in which that element has a term may change, and none of them stays finite."""
    marks = {name: np.ones(one.shape) for name, one in case.values.items()}
    marks[key] = np.zeros_like(marks[key])
    marks[key][index] = 1
    reached = allowed = case.layer.exact(case.name, marks) > 0
    if key == ("y" if case.name == GRAD_WEIGHT else "w"):
        # It also meets the zeros of the padding, at the other positions of the same channels.
        allowed = reached.any(tuple(range(2, reached.ndim)), keepdims=True)
    spoilt = case.values[key].copy()
    spoilt[index] = value
    [found] = map(wide, case.but(given={key: spoilt}).run(**overrides))
    assert reached.any()
    assert not np.isfinite(found[reached]).any()
    np.testing.assert_array_equal(
        *(np.where(allowed, 0, one) for one in (found, wide(*case.expected())))
    )


def spoil_each_operand(case, **overrides):
    for key, values in case.values.items():
        assert_confined(case, key, tuple(np.array(values.shape) // 2), np.nan, **overrides)
        assert_confined(case, key, (-1,) * values.ndim, np.inf, **overrides)
        assert_confined(case, key, (0,) * values.ndim, -np.inf, **overrides)


@sweep(*itertools.product(PASSES, KINDS_OF_LAYER), name=PASSES, layer=KINDS_OF_LAYER)
def test_nan_and_infinity_stay_in_their_group_and_window(name, layer):
    spoil_each_operand(Case(name, KINDS_OF_LAYER[layer]))


@sweep(name=PASSES, layer=KINDS_OF_LAYER, method=METHODS)
def test_they_do_so_with_a_stride_and_by_each_method(name, layer, method):
    spoil_each_operand(Case(name, replace(KINDS_OF_LAYER[layer], stride=2), method=method))


@sweep((FORWARD, "depthwise", 3), name=PASSES, layer=KINDS_OF_LAYER, axes=[1, 3])
def test_they_do_so_in_one_and_in_three_dimensions(name, layer, axes):
    spoil_each_operand(Case(name, with_axes(KINDS_OF_LAYER[layer], axes)))


@sweep(
    (FORWARD, "halo"),
    (GRAD_WEIGHT, "halo"),
    (GRAD_INPUT, "halo with streamed weights"),
    *itertools.product(PASSES, ["halo of a stem", "banded", "sliding"]),
    name=PASSES,
    layer=PARTICULAR,
)
def test_the_halo_banded_and_sliding_kernels(name, layer):
    method, layer = PARTICULAR[layer]
    Case(name, layer, method=method).check(max_sms=2)


@sweep(
    (GRAD_WEIGHT, "sliding", (1, 1)), name=PASSES, layer=PARTICULAR, size=[(1, 1), (9, 1), (1, 8)]
)
def test_those_pad_an_axis_of_one_position(name, layer, size):
    method, layer = PARTICULAR[layer]
    case = Case(name, replace(layer, size=size))
    for way in [{}, *case.ways([method])]:
        case.check(**way)


@sweep((FORWARD, "halo in groups"), name=PASSES, layer=PARTICULAR)
def test_nan_and_infinity_stay_confined_in_those(name, layer):
    method, layer = PARTICULAR[layer]
    spoil_each_operand(Case(name, layer, method=method), max_sms=2)


@sweep(name=PASSES, layer=PARTICULAR)
def test_those_take_an_epilogue(name, layer):
    method, layer = PARTICULAR[layer]
    case = Case(name, layer, method=method)
    case.but(
        epilogue=lambda e, y, c, z: e.relu(y + c) - 3 * z,
        args=(along_channels(whole(case.shape[1]), 4), whole(*case.shape, seed=6)),
    ).check(max_sms=2)


@pytest.mark.parametrize(
    ("method", "layer", "reason"),
    [
        (HALO, replace(DENSE, stride=2), "a stride of 1"),
        (HALO, replace(DENSE, outputs=7), "aligned vectors"),
        (BANDED, replace(DEPTHWISE, stride=2), "no stride or dilation"),
        (SLIDING, DENSE, "1, 2 or 4 channels"),
        (SLIDING, replace(DEPTHWISE, dilation=2), "leave no position out"),
    ],
    ids=str,
)
def test_those_say_why_they_cannot_take_a_layer(method, layer, reason):
    with pytest.raises(estoc.Error, match=reason):
        Case(FORWARD, layer).explain(operation=method, gpu=90)


@each_pass
def test_a_dense_layer_is_an_implicit_gemm_with_no_unfolded_copy(name):
    case = Case(
        name,
        Layer(256, 256, (14, 14), images=32),
        draw=lambda shape, dtype, _: np.zeros(shape, dtype),
    )
    explanation = case.explain(gpu=90)
    assert explanation.chosen.operation.startswith("gemm_")
    assert explanation.workspace_bytes < 9 * 2 * np.prod(case.layer.shapes["x"]) / 2
    assert explanation.chosen.operation in repr(explanation)


def test_explaining_compiles_nothing_and_names_an_override():
    before = estoc.compilation_count()
    case = Case(FORWARD, DEPTHWISE)
    for way in case.ways(OWN):
        explanation = case.explain(**way)
        assert (explanation.source, explanation.chosen.operation) == ("override", way["operation"])
    assert Case(FORWARD, DENSE).explain(gpu=80).source == "cost model"
    assert estoc.compilation_count() == before


def test_its_own_operations_are_in_the_manifest_and_compute_no_product():
    for operation in OWN:
        assert estoc.manifest.find(operation.name).describe().kind == "conv"
        assert "serves estoc.conv" in operation.refusal(8, 8, 8)
    with pytest.raises(estoc.Error, match="computes no product"):
        OWN[0].run(np.ones((2, 2)), np.ones((2, 2)))
