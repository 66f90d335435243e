"""`quantize` gives the bits of a NumPy reference."""

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import estoc
from operands import BF16, DENSE, FP16, FP32, NUMPY, Guarded, Storage, needs_gpu, normal, poisoned
from weights import E4M3, E5M2, INT8, assert_same, storages

BLOCKS = [None, (1, 128), (128, 128), (1, None), (None, 1), (None, None), (3, 5), (32, -1), (1, 1)]


def reference(x, dtype, block):
    wide = x.astype(FP32)
    most = np.abs(wide).max(initial=0) if block is None else np.abs(wide)
    spread = []
    for axis, side in zip((-2, -1), block or (), strict=False):
        extent = x.shape[axis]
        if side in (None, -1):
            most = most.max(axis, keepdims=True, initial=0)
        elif extent:
            most = np.maximum.reduceat(most, np.arange(0, extent, side), axis)
            spread.append((np.arange(extent) // side, axis))
    largest = FP32.type(127 if dtype == INT8 else ml_dtypes.finfo(dtype).max)
    scale = np.where(most == 0, 1, np.maximum(most / largest, 2.0**-126))
    each = scale = np.where(np.isfinite(most), scale, np.nan).astype(FP32)
    for indices, axis in spread:
        each = each.take(indices, axis)
    quotient = np.clip(wide / each, -largest, largest)
    if dtype == INT8:
        quotient = np.rint(np.nan_to_num(quotient))
    return np.asarray(quotient.astype(dtype)), scale


def varied(shape, dtype):
    """Neighbouring blocks differ in size."""
    return np.asarray(normal(shape, FP32) * np.exp(normal(shape, FP32, seed=1))).astype(dtype)


def check(x, dtype, block, kind=NUMPY, storage=DENSE, out_storage=DENSE):
    q, scale = reference(x, dtype, block)
    source = Guarded(kind, x, storage)
    result = estoc.quantize(source.array, dtype, block)
    assert_same(kind.values(result.q), q)
    assert_same(kind.values(result.scale), scale)
    outs = [poisoned(kind, own.shape, own.dtype, out_storage) for own in (q, scale)]
    out = estoc.scaled(outs[0].array, outs[1].array, result.block)
    assert estoc.quantize(source.array, dtype, block, out=out) is out
    assert_same(outs[0].written_values(), q)
    assert_same(outs[1].written_values(), scale)
    source.assert_unchanged()
    return result


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_each_block(kind, block):
    check(varied((2, 130 if block != (1, 1) else 3, 264), BF16), E4M3, block, kind)


@pytest.mark.parametrize(
    ("source", "dtype"),
    [
        pytest.param(source, dtype, marks=() if row == column else pytest.mark.full)
        for row, source in enumerate([BF16, FP32, FP16])
        for column, dtype in enumerate([E4M3, E5M2, INT8])
    ],
    ids=str,
)
def test_each_type(kind, source, dtype):
    for block in [None, (1, 128)]:
        for columns in (264, 263):
            check(varied((70, columns), source), dtype, block, kind)


@settings(max_examples=60)
@given(
    st.sampled_from([(BF16, E4M3), (FP32, E5M2), (FP16, INT8)]),
    st.lists(st.integers(0, 2), max_size=2),
    st.tuples(*2 * [st.sampled_from([0, 1, 2, 7, 8, 24, 65, 136])]),
    st.none() | st.tuples(*2 * [st.sampled_from([None, 1, 3, 8, 16, 64, 2**62])]),
    st.just(DENSE) | st.just(Storage(by_columns=True)) | storages,
    st.just(DENSE) | storages,
)
def test_any_shape_and_layout(types, batch, sides, block, storage, out_storage):
    check(varied((*batch, *sides), types[0]), types[1], block, NUMPY, storage, out_storage)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (40000,), (2, 1, 2, 1, 2, 1, 2, 8)])
def test_any_rank_as_a_whole(kind, shape):
    check(varied(shape, BF16), E4M3, None, kind)


@pytest.mark.parametrize("columns", [264, 2048, 14336, 32768, 32776])
def test_rows_for_each_size_of_team(columns):
    check(varied((3, columns), BF16), E4M3, (1, None))


def test_parts_with_several_patches():
    check(varied((1200, 3), BF16), E4M3, (None, 1))
    check(varied((50, 2, 3), BF16), E4M3, None, storage=Storage(row_multiple=4))


def test_the_result_keeps_the_contiguous_axis_and_says_its_block(kind):
    x = varied((2, 24, 40), BF16)
    result = check(x, E4M3, (8, None), kind, Storage(by_columns=True))
    assert kind.values(result.q).strides == (960, 1, 24)
    assert (result.block, result.scale.shape) == ((8, 40), (2, 3, 1))
    assert check(x, E4M3, (1, None), kind).block is None


@pytest.mark.parametrize(("source", "dtype"), [(FP32, E5M2), (BF16, E4M3), (FP16, INT8)], ids=str)
def test_quotients_beside_ties_at_every_magnitude(source, dtype):
    """A product with the scale's inverse would round many of these the wrong way."""
    codes = np.arange(128, dtype=np.uint8).view(dtype).astype(np.float64)
    codes = codes[np.isfinite(codes)]
    ties = np.resize((codes[1:] + codes[:-1]) / 2, 127) * np.resize([1, -1], 127)
    limits = ml_dtypes.finfo(source)
    most = np.geomspace(float(limits.smallest_subnormal), float(limits.max), 400).astype(source)
    x = np.outer(most.astype(np.float64) / codes[-1], [codes[-1], *ties]).astype(source)
    check(x, dtype, (1, None))


@pytest.mark.parametrize(("source", "dtype"), [(FP32, E5M2), (BF16, E4M3), (FP16, INT8)], ids=str)
def test_zeros_nan_and_infinity(source, dtype):
    x = varied((4, 16), source)
    x[0], x[0, 3], x[1, 5], x[2, 6] = 0, -0.0, np.nan, -np.inf
    result = estoc.quantize(x, dtype, (1, None))
    with np.errstate(invalid="ignore"):
        q, scale = reference(x, dtype, (1, None))
    assert result.scale[0] == 1
    assert np.isnan(result.scale[1:3]).all()
    assert_same(result.scale, scale)
    assert_same(result.q[::3], q[::3])
    np.testing.assert_array_equal(result.q.astype(FP32), q.astype(FP32))


@pytest.mark.full
@pytest.mark.parametrize("block", BLOCKS[:5], ids=str)
def test_large_matrix(kind, block):
    check(varied((2100, 4200), BF16), E4M3, block, kind)


@needs_gpu
@pytest.mark.parametrize("block", [None, (1, 128)], ids=str)
def test_graph_replay(block):
    x = torch.zeros(512, 1024, dtype=torch.bfloat16, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = estoc.quantize(x, E4M3, block)
    for size in (3, 1):
        x.normal_(std=size)
        graph.replay()
        wanted = estoc.quantize(x, E4M3, block)
        assert torch.equal(result.scale, wanted.scale)
        assert torch.equal(result.q.view(torch.int8), wanted.q.view(torch.int8))


X = np.ones((4, 8), BF16)


def out_for(shape=(4, 8), dtype=E4M3, scale_shape=()):
    return estoc.scaled(np.empty(shape, dtype), np.empty(scale_shape, FP32))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estoc.quantize(X.astype(INT8), E4M3), "quantize: x is int8; it must be float16"),
        (
            lambda: estoc.quantize(X, FP16),
            "is float16; it must be float8_e4m3fn, float8_e5m2 or int8",
        ),
        (lambda: estoc.quantize(X, "uint8"), "is uint8; it must be float8_e4m3fn"),
        (lambda: estoc.quantize(X, E4M3, (0, 1)), "block is (0, 1); x must be a matrix, and each"),
        (lambda: estoc.quantize(X, E4M3, (-2, 1)), "a side of block is -2"),
        (lambda: estoc.quantize(X[0], E4M3, (1, 1)), "x is a vector of 8"),
        (lambda: estoc.quantize(X, E4M3, 128), "it must be None or (rows, columns)"),
        (lambda: estoc.quantize(X, E4M3, out=X), "it must be a Scaled"),
        (lambda: estoc.quantize(X, E4M3, out=out_for(dtype=INT8)), "it must have the type"),
        (lambda: estoc.quantize(X, E4M3, (4, 8), out=out_for()), "the block of the result"),
        (lambda: estoc.quantize(X, E4M3, out=out_for((8, 4))), "it must be float8_e4m3fn and 4x8"),
        (lambda: estoc.quantize(X, E4M3, (1, -1), out=out_for()), "it must be float32 and 4x1"),
        (
            lambda: estoc.quantize(X, E4M3, out=estoc.scaled(X.view(E4M3)[:, :8], out_for().scale)),
            "q overlaps x",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(estoc.Error) as caught:
        call()
    assert message in str(caught.value)
