"""A convolution's bias, epilogues, several results and reductions."""

from dataclasses import replace

import numpy as np
import pytest

import estoc
from convolution import (
    DENSE,
    FIRST,
    FORWARD,
    GRAD_INPUT,
    GRAD_WEIGHT,
    KINDS_OF_LAYER,
    PASSES,
    PLAIN,
    Case,
    Memory,
    along_channels,
    sweep,
    with_axes,
)
from fused import whole
from narrow import INT8, INT32, bytes_
from operands import BF16, FP32

LAYERS = KINDS_OF_LAYER | {
    "strided": replace(DENSE, stride=(2, 4)),
    "two groups": replace(DENSE, inputs=128, outputs=128, groups=2),
}


def vector(case, dtype=BF16):
    return whole(case.shape[1], dtype=dtype, seed=5)


def case_of(name, layer):
    """The grouped layer stands for those that the plain kernel takes."""
    return Case(name, LAYERS[layer], method=PLAIN if layer == "grouped" else None)


def with_bias(case):
    return case.but(bias=vector(case, FP32), memory={"bias": Memory(step=2)})


def with_every_argument(case):
    """A number, then one for each channel, for each element and for each image."""
    rank = len(case.shape)
    images = whole(case.shape[0], *[1] * (rank - 1), dtype=FP32)
    return case.but(
        bias=None if case.name == GRAD_WEIGHT else vector(case),
        epilogue=lambda e, y, s, c, z, n: e.relu(y * s + c) - 3 * z + n,
        args=(0.5, along_channels(vector(case), rank), whole(*case.shape, seed=6), images),
    )


def with_arguments_by_position(case):
    _, _, rows, columns = case.shape
    return case.but(
        epilogue=lambda e, y, i, j, z: e.where(i > 0, y, j) + z,
        args=(whole(rows, 1), whole(columns), whole(*case.shape, seed=6)),
        memory={"args": FIRST},
    )


def with_several_results(case):
    return case.but(epilogue=lambda e, y: (e.relu(y), e.cast(y, "float32"), e.cast(y / 2, "int8")))


def with_statistics(case):
    """Those that batch normalisation needs. With the 1, a position past the edge would count."""
    return case.but(
        out_type=FP32,
        epilogue=lambda e, y: (y, e.sum(y + 1, axis=0), e.amin(y + 5000, axis=0)),
    )


def with_best_channels(case):
    return case.but(
        out_type=FP32, epilogue=lambda e, y: (e.argmax(y, axis=1), e.sum(y + 1, axis=1))
    )


def with_totals(case):
    return case.but(out_type=FP32, epilogue=lambda e, y: (e.amax(y - 5000), e.sum(y + 1)))


FORMS = {
    form.__name__.removeprefix("with_"): form
    for form in (
        with_every_argument,
        with_arguments_by_position,
        with_several_results,
        with_statistics,
        with_best_channels,
        with_totals,
    )
}


@sweep(
    (FORWARD, "dense"),
    (FORWARD, "stem"),
    (GRAD_INPUT, "strided"),
    name=[FORWARD, GRAD_INPUT],
    layer=LAYERS,
)
def test_bias(name, layer):
    with_bias(case_of(name, layer)).check()


@sweep(
    (FORWARD, "dense", "every_argument"),
    (FORWARD, "depthwise", "every_argument"),
    (GRAD_WEIGHT, "grouped", "several_results"),
    (FORWARD, "dense", "statistics"),
    (FORWARD, "stem", "best_channels"),
    name=PASSES,
    layer=LAYERS,
    form=FORMS,
)
def test_epilogues(name, layer, form):
    FORMS[form](case_of(name, layer)).check()


@sweep((GRAD_WEIGHT, "dense"), (FORWARD, "depthwise"), name=PASSES, layer=LAYERS)
def test_an_argument_may_be_the_result(name, layer):
    case = case_of(name, layer).but(epilogue=lambda e, y, old: y + 2 * old)
    case = case.but(args=(whole(*case.shape, seed=7),))
    arguments, keywords, (*_, total) = case.call()
    getattr(estoc, name)(*arguments, **keywords, out=total.array, operation=case.operation())
    case.verify([total.written_values()])


@sweep(name=PASSES, layer=["strided", "depthwise"], axis=[0, None])
def test_an_index_counts_the_dropped_axes_in_their_order(name, layer, axis):
    case = case_of(name, layer)
    arguments, keywords, _ = case.call()
    found = getattr(estoc, name)(
        *arguments,
        **keywords,
        epilogue=lambda y: estoc.expr.argmax(y, axis=axis),
        operation=case.operation(),
    )
    sums = case.sums()
    by_channel = sums.swapaxes(0, 1).reshape(case.shape[1], -1)
    np.testing.assert_array_equal(found, sums.argmax() if axis is None else by_channel.argmax(1))


def test_new_results_come_as_a_tuple(kind):
    case = with_statistics(Case(FORWARD, DENSE))
    arguments, keywords, _ = case.call(kind)
    results = estoc.conv(*arguments, **keywords, out_dtype="float32")
    assert type(results) is tuple
    case.verify(list(map(kind.values, results)))


@pytest.mark.full
def test_a_captured_array_is_an_argument():
    case = Case(FORWARD, DENSE)
    arguments, keywords, _ = case.call()
    shift = along_channels(vector(case), 4)
    result = estoc.conv(*arguments, **keywords, epilogue=lambda y: y + shift)
    case.but(bias=vector(case)).verify([result])


@sweep(layer=KINDS_OF_LAYER, cast=[INT8, INT32])
def test_integers_are_quantised_again(layer, cast):
    layer = KINDS_OF_LAYER[layer]
    case = Case(FORWARD, layer, given={key: bytes_(*layer.shapes[key], dtype=INT8) for key in "xw"})
    case.but(
        bias=vector(case, FP32),
        epilogue=lambda e, y, scale: e.cast(e.relu(y) * scale, cast),
        args=(np.full((layer.outputs, 1, 1), 1.5, FP32),),
    ).check()


@pytest.mark.full
@pytest.mark.parametrize("empty", ["images", "inputs"])
def test_sums_over_an_empty_convolution(empty):
    layer = replace(DENSE, **{empty: 0})
    Case(FORWARD, layer, out_type=FP32, epilogue=lambda e, y: e.sum(y + 1, axis=0)).check()


@sweep(
    (FORWARD, "stem", 3, "every_argument"),
    name=PASSES,
    layer=["dense", "stem", "strided"],
    axes=[1, 3],
    form=["every_argument", "statistics", "best_channels"],
)
def test_epilogues_in_one_and_in_three_dimensions(name, layer, axes, form):
    wider = replace(with_axes(LAYERS[layer], axes), stride=1 if layer == "dense" else 2)
    FORMS[form](Case(name, wider)).check()
