"""Convolutions of seeded random geometries, channel counts, layouts and types."""

from random import Random

import pytest

import estoc
from convolution import BANDED, HALO, IMPLICIT, PASSES, PATCH, PLAIN, SLIDING, Case, Layer
from fused import whole
from layers import CHANNELS, draw_layer, draw_memory
from operands import BF16, FP16, FP32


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


def draw_particular(random, method):
    """A layer that the method can mostly take."""
    group = random.choice({HALO: [1, 4, 8, 16, 32], BANDED: [1], SLIDING: [1, 1, 2, 4]}[method])
    channels = group * random.choice([8, 24, 40] if group < 8 else [2, 3, 5])
    sides = [{"inputs": channels, "outputs": channels, "groups": channels // group}]
    strides = [1, 2, (2, 1), (1, 3)] if method == SLIDING else [1]
    if method == HALO:
        outputs = random.choice([8, 40, 64, 96, 136])
        sides += [
            {"inputs": random.choice(few), "outputs": outputs}
            for few in (range(1, 5), range(8, 200, 8))
        ]
    chosen = random.choice(sides)
    return Layer(
        **chosen,
        size=(random.randint(7, 20), 2 * random.randint(4, 10)),
        taps=(random.randint(2, 7), random.randint(3, 7)),
        stride=random.choice([2, (1, 2), (3, 2)] if chosen["inputs"] < 5 else strides),
        padding=random.choice([0, 1, (3, 2), "same"]),
        dilation=random.choice([1, 1, (2, 1)]) if method == HALO and chosen["inputs"] > 4 else 1,
        images=random.randint(1, 3),
    )


@pytest.mark.full
@pytest.mark.parametrize("seed", range(36))
def test_any_problem_by_the_halo_banded_and_sliding_kernels(seed):
    random = Random(seed)
    method = [HALO, HALO, BANDED, SLIDING][seed % 4]
    while True:
        layer = draw_particular(random, method)
        case = Case(
            PASSES[seed % 3],
            layer,
            random.choice([BF16, FP16, FP32]),
            memory={
                key: draw_memory(random) for key in ("x", "w", "y", "out") if random.random() < 0.3
            },
        )
        if min(layer.shapes["y"]) > 0 and (
            ways := case.ways([method], max_sms=random.choice([1, 3, None]))
        ):
            return case.check(**ways[0])
