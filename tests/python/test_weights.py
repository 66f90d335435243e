"""Packing and unpacking, against a reading of the bytes that follows their description."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import estoc
from operands import BF16, FP16, FP32, KINDS, NUMPY, TORCH_KINDS, Guarded, Storage, bits, needs_gpu
from packed_layout import padded, read_codes, read_sparse
from weights import (
    E4M3,
    E5M2,
    INT4,
    INT8,
    MXFP4,
    NVFP4,
    SPARSE,
    UINT8,
    Format,
    assert_same,
    assert_unpacks_to,
    storages,
    unsigned,
)

FORMATS = [
    INT4,
    Format("int4", BF16, 32),
    Format("int4", FP32, 64, zeros=True),
    Format("int4", FP16, None, zeros=True),
    Format("int8", BF16, 64, zeros=True),
    Format("int8", FP16, None),
    MXFP4,
    NVFP4,
    *(Format("sparse_2_4", dtype, None) for dtype in (FP16, BF16, E4M3, E5M2, INT8, UINT8)),
]


def assert_padded(found, wanted, padding=0):
    whole = np.full(found.shape, padding, np.int64)
    whole[: wanted.shape[0], : wanted.shape[1]] = wanted
    np.testing.assert_array_equal(found, whole)


def assert_bytes_hold(data, form, parts):
    *batch, rows, columns = parts[0].shape
    assert data.shape[:-1] == tuple(batch)
    for index in np.ndindex(*batch):
        q, *numbers = (part[index] for part in parts)
        if form.sparse:
            assert_padded(read_sparse(data[index], rows, columns, 8 * q.itemsize), unsigned(q))
            continue
        size, bias = {"int4": (4, 8), "int8": (8, 0)}.get(form.name, (4, 0))
        codes, *found = read_codes(
            data[index], rows, columns, size, form.dtype, form.group, form.zeros
        )
        stored = (q.astype(int) + bias) % 256
        if form.zeros:
            stored = np.pad(stored, ((0, len(codes) - len(q)), (0, 0)), "edge")
        assert_padded(codes, stored, bias)
        for own, wanted in zip(found, numbers, strict=True):
            assert_padded(unsigned(own), unsigned(wanted), 127 if form.name == "mxfp4" else 0)


def check(kind, form, shape, storages=()):
    parts = form.parts(shape)
    guarded = [
        Guarded(kind, *own)
        for own in itertools.zip_longest(parts, storages[: len(parts)], fillvalue=Storage())
    ]
    packed = form.pack([own.array for own in guarded])
    assert (packed.shape, packed.format, packed.group) == (shape, form.name, form.group)
    data = kind.values(packed.data)
    assert (data.dtype, data.nbytes) == (UINT8, packed.nbytes)
    assert_bytes_hold(data, form, parts)
    assert_unpacks_to(packed, parts, kind)
    for own in guarded:
        own.assert_unchanged()


@pytest.mark.parametrize("form", FORMATS, ids=str)
def test_each_format(kind, form):
    check(kind, form, (70, 301) if form.sparse else (301, 70))


sides = st.one_of(st.integers(0, 70), st.sampled_from([127, 128, 129, 255, 256, 257]))


@settings(max_examples=60)
@given(
    st.sampled_from(KINDS),
    st.sampled_from(FORMATS),
    st.lists(st.integers(1, 2), max_size=3),
    sides,
    sides,
    st.tuples(storages, storages, storages),
)
def test_any_shape_and_layout(own_kind, form, batch, rows, columns, layouts):
    check(own_kind, form, (*batch, rows, columns), layouts)


@pytest.mark.parametrize("shape", [(0, 5), (5, 0), (0, 0), (0, 5, 5), (1, 2, 1, 1, 2, 1, 3, 3)])
@pytest.mark.parametrize("form", [INT4, FORMATS[3], MXFP4, SPARSE], ids=str)
def test_empty_sizes_and_many_axes(kind, form, shape):
    check(kind, form, shape)


def test_broadcast_inputs():
    q, scale, zero = INT4.parts((130, 1))
    parts = [np.broadcast_to(part, (2, len(part), 9)) for part in (q, scale, zero)]
    assert_bytes_hold(INT4.pack(parts).data, INT4, parts)


@pytest.mark.parametrize("form", [INT4, SPARSE], ids=str)
def test_out_is_filled_and_nothing_around_it(kind, form):
    parts = form.parts((3, 40, 50))
    whole = form.packed((3, 40, 50), kind)
    whole.data[...] = 117
    out = whole[1]
    assert form.pack([kind.array(part[1]) for part in parts], out=out) is out
    data = kind.values(whole.data)
    assert_bytes_hold(data[1], form, [part[1] for part in parts])
    assert (data[::2] == 117).all()


def test_transpose_unpacks_transposed(kind):
    for form in (INT4, SPARSE):
        packed = form.packed((2, 130, 9), kind)
        assert packed.T.shape == packed.mT.shape == (2, 9, 130)
        assert packed.T.data is packed.data
        assert_unpacks_to(packed.T, [part.swapaxes(1, 2) for part in form.parts((2, 130, 9))], kind)


@pytest.mark.parametrize(("group", "stored"), [(None, None), (-1, None), (100, None), (128, 128)])
def test_whole_columns(group, stored):
    q, scale = Format("int4", group=None).parts((100, 3))
    packed = estoc.pack_int4(q, scale, group=group)
    assert packed.group == stored
    assert_unpacks_to(packed, [q, scale])


def test_sizes():
    assert INT4.packed((256, 64)).nbytes == 256 * 64 // 2 + 2 * 64 * 4
    assert SPARSE.packed((1, 1)).nbytes == np.prod(padded(1, 1)) * 9 // 8


def test_e8m0_scales():
    codes, scale = MXFP4.parts((40, 5))
    assert_unpacks_to(estoc.pack_mxfp4(codes, scale.view(ml_dtypes.float8_e8m0fnu)), [codes, scale])
    exponents = torch.tensor(scale.T.copy()).T.view(torch.float8_e8m0fnu)
    found = estoc.pack_mxfp4(torch.tensor(codes), exponents).unpack()[1]
    assert_same(found.numpy(), scale)


FEW_ZEROS = [(FP16, np.int32, 2049), (BF16, np.float32, 0.1), (FP32, np.int64, 2**60 + 1)]
MORE_ZEROS = [
    (BF16, FP16, 257),
    (FP16, BF16, 131072),
    (FP32, np.float64, 0.1),
    (FP32, np.int32, 2**24 + 1),
    (FP16, E4M3, np.nan),
    (BF16, np.int64, 2**63 - 1),
]


@pytest.mark.parametrize(
    ("dtype", "zero_type", "inexact"),
    [*FEW_ZEROS, *(pytest.param(*own, marks=pytest.mark.full) for own in MORE_ZEROS)],
)
def test_zeros_of_another_type(dtype, zero_type, inexact):
    q, scale = Format("int4", dtype, 32).parts((2, 70, 66))
    zero = (np.arange(scale.size).reshape(scale.shape) % 16 - 8).astype(zero_type)
    assert_unpacks_to(estoc.pack_int4(q, scale, zero, 32), [q, scale, zero.astype(dtype)])
    zero[1, 1, 65] = zero[1, 2, 0] = inexact
    message = rf"zero\[1, 1, 65\] is {inexact}; {dtype}, the type of the scale, must hold it"
    with pytest.raises(estoc.Error, match=message):
        estoc.pack_int4(q, scale, zero, 32)


@pytest.mark.parametrize("dtype", [FP16, BF16, E4M3, E5M2])
def test_negative_zero_is_a_zero_and_nan_is_not(dtype):
    w = np.array([[-0.0, np.nan, -0.0, 1, -0.0, -0.0, -0.0]]).astype(dtype)
    assert_unpacks_to(estoc.compress_2_4(w), [np.where(w == 0, dtype.type(0), w)])
    w[0, 4:] = np.nan
    with pytest.raises(estoc.Error, match=r"w\[0, 4:7\] has more than two non-zeros"):
        estoc.compress_2_4(w)


def test_the_least_int8_is_no_zero():
    with pytest.raises(estoc.Error, match="more than two"):
        estoc.compress_2_4(np.full((1, 4), -128, INT8))


def test_every_pattern_of_a_four():
    fours = np.array([own for own in itertools.product([0, 1], repeat=4) if sum(own) <= 2])
    w = (fours * [1, 2, 3, 4]).astype(FP16).reshape(1, -1)
    assert_bytes_hold(estoc.compress_2_4(w).data, SPARSE, [w])


@settings(max_examples=25)
@given(
    st.sampled_from([INT4, NVFP4, SPARSE, FORMATS[-1]]),
    st.lists(st.tuples(st.integers(0, 1), st.integers(0, 129), st.integers(0, 131)), min_size=1),
    st.booleans(),
)
def test_the_first_bad_place_is_named_and_nothing_is_written(form, places, negative):
    parts = form.parts((2, 130, 132))
    out = form.pack(parts)
    before = out.data.copy()
    value = 16 if form is NVFP4 else -9 if negative else 8
    if form.sparse:
        places = [(*place[:2], place[2] // 4 * 4) for place in places]
    for matrix, row, column in places:
        parts[0][matrix, row, column : column + (3 if form.sparse else 1)] = (
            1 if form.sparse else value
        )
    matrix, row, column = min(places)
    wanted = (
        f":{column + 4}] has more than two" if form.sparse else f"] is {value}; it must be from"
    )
    with pytest.raises(estoc.Error) as caught:
        form.pack(parts, out=out)
    assert f"[{matrix}, {row}, {column}{wanted}" in str(caught.value)
    np.testing.assert_array_equal(bits(out.data), bits(before))


Q, SCALE, ZERO = INT4.parts((130, 8))
CODES = Q.view(UINT8) % 16


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: estoc.pack_int4(Q * 0 + 9, SCALE),
            "pack_int4: q[0, 0] is 9; it must be from -8 to 7",
        ),
        (lambda: estoc.pack_int4(CODES, SCALE), "q is uint8; it must be int8"),
        (
            lambda: estoc.pack_int8(Q[0], SCALE),
            "pack_int8: q is a vector of 8; it must be a matrix",
        ),
        (lambda: estoc.pack_int4(Q, SCALE[:1]), "scale is 1x8; it must be 2x8, one for each 128"),
        (lambda: estoc.pack_int4(Q, SCALE, ZERO.T), "q is 130x8 but zero is 8x2; it must be 2x8"),
        (lambda: estoc.pack_int4(Q, SCALE, group=None), "it must be 1x8, one for each column"),
        (lambda: estoc.pack_int4(Q, SCALE, group=65), "group is 65; it must be 32, 64 or 128"),
        (lambda: estoc.pack_int4(Q, SCALE, group=0), "group is 0"),
        (lambda: estoc.pack_int4(Q, SCALE, group=-2), "group is -2"),
        (lambda: estoc.pack_int4(Q, SCALE, group=1.5), "group has type float"),
        (lambda: estoc.pack_int4(Q, Q[:2]), "int8; it must be float16, bfloat16 or float32"),
        (lambda: estoc.pack_int4(Q, 1.0), "scale has type float"),
        (lambda: estoc.pack_int4(Q, torch.ones(2, 8)), "all arrays must be of one kind"),
        (lambda: estoc.pack_int4(Q, SCALE, out=Q), "out has type ndarray; it must be a Packed"),
        (lambda: estoc.pack_int4(Q, SCALE, out=INT4.packed((130, 8))), "it must have the format"),
        (
            lambda: estoc.pack_int4(Q, SCALE, ZERO, out=INT4.packed((2, 130, 8))),
            "out is uint8 and 2x",
        ),
        (lambda: estoc.pack_mxfp4(CODES, SCALE), "pack_mxfp4: scale is float16; it must be uint8"),
        (lambda: estoc.pack_nvfp4(CODES, CODES[:9]), "scale is uint8; it must be float8_e4m3fn"),
        (lambda: estoc.compress_2_4(np.ones((4, 4), FP32)), "compress_2_4: w is float32"),
        (
            lambda: estoc.compress_2_4(np.broadcast_to(Q[:1, :1], (1, 2**24 + 1))),
            "at most 16777216",
        ),
        (lambda: estoc.compress_2_4(SPARSE.packed((4, 4))), "w has type Packed"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(estoc.Error) as caught:
        call()
    assert message in str(caught.value)


@needs_gpu
def test_packing_follows_the_current_stream():
    parts = INT4.parts((4096, 4096))
    q, scale, zero = (TORCH_KINDS[-1].array(part) for part in parts)
    late = torch.full_like(q, 99)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(10**8)
        assert_unpacks_to(estoc.pack_int4(late.copy_(q), scale, zero), parts, TORCH_KINDS[-1])


def test_out_may_not_overlap_an_input():
    out = INT4.packed((130, 8), NUMPY)
    with pytest.raises(estoc.Error, match="out overlaps q"):
        estoc.pack_int4(out.data[:1040].view(INT8).reshape(130, 8), SCALE, ZERO, out=out)
