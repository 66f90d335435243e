"""Inputs that have broken other libraries' GEMMs, given to the calls that build on the GEMM."""

from functools import partial

import numpy as np
import pytest
import torch

import estoc
from blas import check_routine
from convolution import FORWARD, METHODS, Layer, Memory
from convolution import Case as ConvolutionCase
from fused import Case, running_totals, whole
from fused_calls import bias_and_relu
from narrow import LAYER, by_blocks, bytes_, narrow_case, powers, scaled, weights
from operands import BF16, FP16, FP32, KINDS, Storage, poison

FASTEST = KINDS[-1]
ON_GPU = FASTEST.device == "cuda"
full = pytest.mark.full


def test_bias_and_relu_on_one_odd_row_by_columns():
    a, b, bias = (whole(*shape, dtype=FP16) for shape in [(1, 107), (107, 105), (105,)])
    storages = dict.fromkeys(("a", "b", "out"), Storage(by_columns=True))
    Case(a, b, bias_and_relu, (bias,), storages=storages).check(FASTEST)


@full
@pytest.mark.parametrize("form", ["epilogue", "fp8", "groups", "triangle"])
def test_more_batches_than_a_grid_has_rows(form):
    """The kernel for tiny matrices takes none of these."""
    count = 65536 if ON_GPU else 300
    a, b = whole(count, 16, 8), whole(count, 8, 16)
    if form == "triangle":
        check_routine(FASTEST, "syrk", BF16, 16, 8, batches=((count,), ()))
    elif form == "groups":
        Case(a.reshape(-1, 8), b, ends=running_totals([16] * count)).check(FASTEST)
    elif form == "fp8":
        a = scaled(bytes_(*a.shape), powers(count, 16, 1))
        narrow_case(a, bytes_(*b.shape)).check(FASTEST)
    else:
        Case(a, b, lambda e, y: (y, e.argmax(y, -1))).check(FASTEST)


@full
@pytest.mark.parametrize("split", ["splitcluster", "splitworkspace"])
def test_int4_with_each_split_of_k(split):
    case = narrow_case(whole(16, 8192), weights(8192, 2560 if ON_GPU else 128))
    call, _ = case.arrays(FASTEST)
    operations = estoc.manifest.operations(f"*_{split}")
    able = [one for one in operations if one.refusal(**call, out_dtype=FP32, split_k=4) is None]
    if not able:
        pytest.skip("this GPU has no such split")
    case.check(FASTEST, partial(able[0].run, split_k=4))


@pytest.mark.parametrize(
    "method", [METHODS[0], *(pytest.param(x, marks=full) for x in METHODS[1:])]
)
def test_a_dilated_filter_into_rows_with_padding_between_them(method):
    channels = 64 if method == METHODS[0] else 8
    layer = Layer(channels, channels, (8, 8), taps=3, padding=0, dilation=2)
    case = ConvolutionCase(FORWARD, layer, memory={"out": Memory(gaps=(0, 16))}, method=method)
    arguments, keywords, _ = case.call()
    assert estoc.conv(*arguments, **keywords).shape[2:] == (4, 4)
    case.check(FASTEST)


BATCHES = {
    "epilogue": Case(whole(3, 20, 136), whole(3, 136, 24), bias_and_relu, (whole(3, 20, 24),)),
    "short K": Case(whole(3, 20, 9), whole(3, 9, 24), bias_and_relu, (whole(3, 20, 24),)),
    "two b": Case(whole(3, 20, 64), (whole(3, 64, 24), whole(3, 64, 24, seed=1))),
    "experts": Case(whole(40, 64), whole(3, 64, 24), ends=running_totals([9, 11, 20])),
    "gathered rows": Case(
        whole(3, 64), whole(2, 64, 24), ends=running_totals([9, 11]), gather=np.arange(20) % 3
    ),
    "scattered rows": Case(
        whole(2, 64), whole(1, 64, 24), ends=np.array([2]), scatter=np.array([2, 1]), out_rows=3
    ),
    "groups of K": Case(whole(20, 40), whole(40, 24), ends=running_totals([8, 0, 30])),
    "fp8": narrow_case(
        by_blocks(bytes_(3, 20, 256), (1, 128)), bytes_(3, 256, 24), out_type=BF16, storages=LAYER
    ),
    "int4": narrow_case(whole(3, 20, 128), weights(128, 24), out_type=BF16),
}


@full
@pytest.mark.parametrize("case", BATCHES.values(), ids=BATCHES)
def test_beta_of_zero_ignores_nan_in_c(case):
    run = estoc.gemm if case.ends is None else estoc.grouped_gemm
    c = FASTEST.array(poison((24,), BF16))
    case.check(FASTEST, lambda **call: run(**call | {"c": c, "beta": 0}))


def with_far_views(function, stride):
    """Gives `function` a copy of each 8- or 16-bit tensor of length 3, with that first stride."""
    try:
        # On the host, only the pages that are touched take room.
        memory = torch.empty(2 * stride + 2**20, dtype=torch.int16, device=FASTEST.device)
    except RuntimeError:
        pytest.skip("needs 8 GiB of addresses")
    moved = []

    def far(x):
        if isinstance(x, (tuple, list)):
            return tuple(map(far, x))
        if isinstance(x, estoc.Scaled):
            return estoc.scaled(far(x.q), x.scale, x.block)
        if not isinstance(x, torch.Tensor) or len(x) != 3 or x.itemsize > 2:
            return x
        start = memory[2**16 * len(moved) :].view(x.dtype)
        moved.append((x, start.as_strided(x.shape, (stride, *x.stride()[1:])).copy_(x)))
        return moved[-1][1]

    def run(*arrays, **keywords):
        if ON_GPU:
            memory.zero_()
        function(*far(arrays), **{key: far(value) for key, value in keywords.items()})
        assert moved
        for near, view in moved:
            near.copy_(view)
            view.zero_()
        # The simulator faults on a stray write.
        assert not (ON_GPU and memory.any())
        return keywords["out"]

    return run


each_stride = pytest.mark.parametrize("stride", [2**31 + 64, 2**31 + 65], ids=["aligned", "odd"])


@full
@each_stride
@pytest.mark.parametrize("case", BATCHES.values(), ids=BATCHES)
def test_offsets_past_32_bits(case, stride):
    run = estoc.gemm if case.ends is None else estoc.grouped_gemm
    case.check(FASTEST, with_far_views(run, stride))


@full
@each_stride
@pytest.mark.parametrize("routine", ["syr2k", "trmm"])
def test_offsets_past_32_bits_in_triangles(routine, stride):
    run = with_far_views(getattr(estoc, routine), stride)
    check_routine(FASTEST, routine, BF16, 24, 16, batches=((3,), (3,)), run=run)
