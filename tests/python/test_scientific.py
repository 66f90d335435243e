"""GEMM in float32, float64, complex64 and complex128."""

from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import estoc
from fused import Case, PerGroup, running_totals, whole
from operands import FP32, KINDS, Guarded, Storage
from scientific import SPLITS, TYPES, candidates, check, normal, unit, wider

FASTEST = KINDS[-1]
SIDES = st.sampled_from([0, 1, 2, 7, 16, 33, 70])
STORAGES = st.builds(
    Storage,
    by_columns=st.booleans(),
    step=st.sampled_from([1, 1, 2]),
    row_multiple=st.sampled_from([1, 4]),
    offset=st.sampled_from([0, 0, 1]),
    reversed_axes=st.sampled_from([(), (), (-1,), (-2,)]),
)


@st.composite
def problems(draw):
    dtype, m, n = draw(st.sampled_from(TYPES)), draw(SIDES), draw(SIDES)
    k = draw(st.sampled_from([0, 1, 5, 64, 257, 300]))
    of_a, of_b = draw(st.sampled_from([((), ()), ((), ()), ((2,), ()), ((2, 1), (3,))]))
    c = draw(st.sampled_from([None, (n,), (m, n)]))
    arrays = normal((*of_a, m, k), dtype), normal((*of_b, k, n), dtype, 1), c and normal(c, dtype)
    return arrays, {"storages": draw(st.tuples(*[STORAGES] * 4)), "alpha": -0.3, "beta": 1.7}


@settings(max_examples=12)
@given(problem=problems())
def test_any_sizes_and_layouts(problem):
    check(FASTEST, *problem[0], **problem[1])


@pytest.mark.full
@settings(max_examples=200)
@given(problem=problems(), choice=st.integers(0, 1000))
def test_any_sizes_and_layouts_on_any_kernel(problem, choice):
    arrays, keywords = problem
    runs = (
        list(candidates(*arrays[:2]).values())
        if arrays[0].size and arrays[1].size
        else [estoc.gemm]
    )
    try:
        check(FASTEST, *arrays, **keywords, run=runs[choice % len(runs)])
    except estoc.Error as error:
        # The kernel was chosen for other layouts.
        assert "cannot run" in str(error)
        check(FASTEST, *arrays, **keywords)


@pytest.mark.parametrize(
    ("dtype", "label"),
    [
        (np.float32, SPLITS + " swapped"),
        (np.complex64, SPLITS),
        (np.float32, "gemm_128x128x64_mma_2x4warps_1persm"),
        (np.float64, "gemm_128x128x64_mma_2x4warps_1persm"),
        (np.complex128, "gemm_128x64x64_mma_4x2warps_1persm"),
        (np.float64, "gemm_128x128x128_1x1_cooperative_stream"),
        (np.float64, "gemm_128x64x64_1x1_cooperative swapped"),
        (np.complex128, "gemm_128x64x128_1x1_cooperative_stream"),
    ],
)
def test_a_kernel_of_each_family(dtype, label):
    arrays = normal((300, 260), dtype), normal((260, 140), dtype), normal((300, 140), dtype)
    check(FASTEST, *arrays, run=candidates(*arrays)[label], alpha=2)


@pytest.mark.parametrize(
    ("dtype", "name"),
    [
        (np.float64, "gemm_128x128x128_1x1_cooperative_stream"),
        (np.complex128, "gemm_128x64x128_1x1_cooperative_stream"),
        (np.float64, "gemm_128x128x64_mma_2x4warps_1persm_stream"),
    ],
)
def test_blocks_share_the_tiles_of_a_ragged_wave(dtype, name):
    arrays = normal((260, 100), dtype), normal((100, 66), dtype), normal((260, 66), dtype)
    run = partial(estoc.manifest.find(name).run, swap=False, max_sms=5)
    check(FASTEST, *arrays, run=run, beta=-2)


def test_hopper_loads_doubles_by_tma_unless_they_are_unaligned():
    def chosen(k):
        return estoc.explain(4096, 4096, k, dtype="float64", gpu=90).chosen.operation

    assert "_mma_" not in chosen(4096)
    assert "_mma_" in chosen(4095)


def test_a_batch_of_doubles_may_have_more_blocks_than_fit():
    arrays = normal((601, 6, 4), np.float64), normal((601, 4, 2), np.float64)
    check(FASTEST, *arrays, run=estoc.manifest.find("gemm_64x64x64_mma_2x2warps_2persm").run)


@pytest.mark.parametrize("dtype", TYPES[:3], ids=str)
@pytest.mark.parametrize("by_columns", [False, True])
def test_unaligned_lines_are_read_where_they_are(dtype, by_columns):
    arrays = normal((67, 131), dtype), normal((131, 69), dtype, 1)
    storage = Storage(by_columns=by_columns, offset=1)
    explanation = estoc.explain(*(Guarded(FASTEST, each, storage).array for each in arrays))
    assert explanation.copies == [] and "estoc_spread" not in explanation.kernels
    check(FASTEST, *arrays, storages=(storage,) * 4)


@pytest.mark.full
@pytest.mark.parametrize("dtype", TYPES[:3], ids=str)
def test_every_kernel_on_unaligned_lines(dtype, subtests):
    arrays = normal((139, 75), dtype), normal((75, 141), dtype, 1)
    for label, run in candidates(*arrays).items():
        with subtests.test(label):
            check(FASTEST, *arrays, run=run)


@pytest.mark.full
@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_kernel(dtype, subtests):
    arrays = normal((150, 260), dtype), normal((260, 140), dtype), normal((150, 140), dtype)
    for label, run in candidates(*arrays).items():
        with subtests.test(label):
            check(FASTEST, *arrays, run=run, beta=-2)


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_gpu_has_a_kernel_and_hopper_splits_large_floats(dtype):
    for gpu in (80, 86, 89, 100, 120):
        assert "_mma_" in estoc.explain(4096, 4096, 4096, dtype=dtype, gpu=gpu).description
    explanation = estoc.explain(4096, 4096, 4096, dtype=dtype, gpu=90)
    splits = unit(dtype) == unit(FP32)
    assert explanation.description.endswith(", a split, b split") == splits
    parts, shared_wave = 1.5 * 2 * 4096**2 * dtype.itemsize, 132 * 130 * 1024
    assert explanation.workspace_bytes <= (parts if splits else shared_wave)


def test_doubles_take_scalars_past_the_range_of_float32(kind):
    a = normal((8, 8), np.float64)
    check(kind, a, a, a, alpha=1e200, beta=1e-200)


def test_float32_takes_epilogues_pairs_and_groups():
    def floats(*shape, seed=0):
        return whole(*shape, dtype=FP32, seed=seed, reach=100)

    ends, splits = running_totals([70, 0, 41]), estoc.manifest.find(SPLITS).run
    epilogue = lambda e, y, bias: (y + bias, e.argmax(y, 1))  # noqa: E731
    Case(
        floats(120, 256), floats(3, 256, 72), epilogue, (PerGroup(floats(3, 72)),), ends=ends
    ).check(FASTEST, splits)
    Case(floats(40, 30), (floats(30, 24), floats(30, 24, seed=1))).check(FASTEST)
    Case(floats(24, 120), floats(120, 16), ends=ends).check(FASTEST)
    Case(floats(9, 30), floats(3, 30, 16), ends=ends, gather=np.arange(120) % 9).check(FASTEST)


@pytest.mark.parametrize(
    ("dtype", "keywords", "message"),
    [
        (np.float64, {"epilogue": lambda y: y}, "a is float64, which takes no epilogue"),
        (np.float64, {"out_dtype": FP32}, "out is float32 but a and b are float64"),
        (np.float32, {"out_dtype": np.float16}, "out must be float32 too"),
        (np.float32, {"alpha": 1e200}, "it must be within the range of float32"),
    ],
)
def test_refusals(dtype, keywords, message):
    with pytest.raises(estoc.Error, match=message):
        estoc.gemm(np.ones((4, 4), dtype), np.ones((4, 4), dtype), **keywords)


def test_lists(kind):
    pairs = [
        (normal((m, 20), dtype), normal((20, 9), dtype)) for dtype in TYPES[:2] for m in (5, 70)
    ]
    found = estoc.grouped_gemm(*([kind.array(pair[side]) for pair in pairs] for side in (0, 1)))
    for (a, b), result in zip(pairs, found, strict=True):
        assert (
            abs(kind.values(result) - wider(a) @ wider(b)) <= 28 * unit(a.dtype) * (abs(a) @ abs(b))
        ).all()
