"""Convolutions of seeded random geometries, channel counts, layouts and types."""

from dataclasses import replace
from random import Random

import numpy as np
import pytest

import estoc
from convolution import FIRST, IMPLICIT, LAST, PASSES, PATCH, PLAIN, Case, Layer, Memory
from fused import whole
from operands import BF16, FP16, FP32

# The choices of groups, and of the inputs and the outputs of each.
CHANNELS = [
    ([1, 1, 2], [24, 45, 64, 72, 128], [8, 45, 64, 136]),
    ([1], range(1, 9), [5, 16, 32, 64, 72]),
    (range(2, 11), [2, 3, 4, 8, 8, 16], [2, 3, 4, 8, 8, 16]),
    ([5, 8, 24, 40, 72], [1], [1, 1, 2, 3]),
]


def draw_memory(random):
    unusual = Memory(
        channels_last=random.random() < 0.7,
        gaps=tuple(random.choices([0, 0, 1, 8], k=3)),
        step=random.choice([1, 1, 1, 2]),
        offset=random.choice([0, 0, 1, 4]),
        reversed_axes=random.choice([(), (), (), (-1,), (-2, -3)]),
    )
    return random.choice([LAST, LAST, FIRST, unusual, unusual])


def draw_layer(random, channels, axes):
    groups, inputs, outputs = map(random.choice, channels)

    def per_axis(choices):
        return tuple(random.choices(choices, k=axes))

    layer = Layer(
        groups * inputs,
        groups * outputs,
        per_axis(range(1, [150, 20, 7][axes - 1])),
        taps=per_axis([1, 2, 3, 3, 4, 5, 7][: 4 if axes == 3 else None]),
        stride=per_axis([1, 1, 1, 1, 2, 2, 3, 9]),
        padding=random.choice(["same", per_axis(range(4)), per_axis(range(2))]),
        dilation=per_axis([1, 1, 1, 2, 3]),
        groups=groups,
        images=random.randint(1, 3),
    )
    least = layer.reach - sum(layer.zeros)
    return replace(layer, size=tuple(np.maximum(layer.size, least).tolist()))


@pytest.mark.parametrize("seed", range(9))
def test_geometries_of_a_dense_layer(seed):
    Case(PASSES[seed % 3], draw_layer(Random(seed), ([1], [64], [64]), 2)).check()


@pytest.mark.full
@pytest.mark.parametrize("seed", range(84))
def test_any_problem_by_any_method(seed):
    random = Random(seed)
    case = Case(
        PASSES[seed % 3],
        draw_layer(random, CHANNELS[seed % 4], random.choice([1, 2, 2, 3])),
        *random.choice([(BF16, None), (BF16, None), (FP16, FP32), (FP32, None)]),
        memory={key: draw_memory(random) for key in ("x", "w", "y", "out")},
        method=random.choice([IMPLICIT, PATCH, PATCH, PLAIN]),
    )
    if case.name != "conv_grad_weight" and random.random() < 0.3:
        case.bias = whole(case.shape[1], dtype=case.dtype)
    shared = {"max_sms": random.choice([2, None])}
    patches = case.ways(estoc.manifest.operations(f"{PATCH}*"), **shared)
    case.check(**random.choice(patches) if patches and case.method == PATCH else shared)
