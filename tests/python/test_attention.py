"""Attention's results. These tests share few kernels, as each takes seconds to compile."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import estoc
from attentions import Placement, Shape, assert_within, check, reference
from operands import BF16, DENSE, FP16, FP32, NUMPY, Storage, bits

SHAPE = Shape()
HOPPER = {"operation": "attention_128x128_wgmma", "causal": True, "splits": 1}
ANYWHERE = {"operation": "attention_64x64_mma", "causal": True, "splits": 1}
SPLIT = {"operation": "attention_64x64_wgmma", "splits": 3}


def on_this_gpu(keywords):
    try:
        estoc.explain_attention(*SHAPE.operands(), **keywords)
    except estoc.Error as error:
        pytest.skip(str(error))
    return keywords


@pytest.fixture(params=[HOPPER, ANYWHERE], ids=["hopper", "anywhere"])
def causal(request):
    return on_this_gpu(request.param)


@pytest.fixture(params=[HOPPER, ANYWHERE, SPLIT], ids=["hopper", "anywhere", "split"])
def kernel(request):
    return on_this_gpu(request.param)


def test_it_gives_new_results_of_the_operands_kind(kind):
    operands = SHAPE.operands()
    expected = reference(*operands, causal=True)
    arrays = [kind.array(x) for x in operands]
    out, lse = estoc.attention(*arrays, return_lse=True, **ANYWHERE)
    assert (kind.values(out).dtype, kind.values(lse).dtype) == (BF16, FP32)
    assert_within(kind.values(out), expected.out, expected.out_bound)
    assert_within(kind.values(lse), expected.lse, expected.lse_bound)
    alone = estoc.attention(*arrays, **ANYWHERE)
    np.testing.assert_array_equal(bits(kind.values(alone)), bits(kind.values(out)))


@pytest.mark.parametrize(
    ("queries", "keys"), [(2, 1), (128, 128), (129, 257), (300, 90), (3, 1100)]
)
def test_blocks_take_many_tiles_of_any_length(kernel, queries, keys):
    check(SHAPE.but(queries=queries, keys=keys).operands(), max_sms=2, **kernel)


@pytest.mark.parametrize(("heads", "key_heads", "packed"), [(6, 2, 3), (6, 1, 2), (7, 1, 7)])
def test_query_heads_share_key_heads(kernel, heads, key_heads, packed):
    shape = SHAPE.but(heads=heads, key_heads=key_heads, queries=45, keys=140)
    check(shape.operands(), packed_heads=packed, **kernel)


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_lengths_are_clamped_and_unused_slots_may_hold_nan(kernel, dtype):
    limits = np.iinfo(dtype)
    lengths = np.array([131, 0, 1, 200, -3, limits.max, limits.min, 64], dtype)
    shape = SHAPE.but(batches=len(lengths), heads=1, key_heads=1, queries=20)
    placement = Placement(lengths=Storage(step=3))
    out = check(shape.operands(), placement, kv_lengths=lengths, max_sms=1, **kernel)
    assert not out[lengths <= 0].any()


def test_long_caches_of_many_lengths_get_a_block_for_each_work():
    shape = Shape(batches=3, heads=4, key_heads=1, queries=1, keys=3100)
    check(shape.operands(), kv_lengths=[3100, 5, 700], max_sms=1, **on_this_gpu(SPLIT))


@pytest.mark.parametrize("poison", [np.nan, np.inf, -np.inf])
def test_later_keys_and_values_do_not_reach_earlier_queries(causal, poison):
    q, k, v = SHAPE.operands()
    v[0, 1, 180, 5] = v[1, 0, 199] = poison
    k[1, 1, 170] = np.nan
    out = check([q, k, v], max_sms=1, **causal)
    assert np.isfinite(out[0, 1, :50]).all()
    assert np.isfinite(out[1, 0, :69]).all()
    assert np.isfinite(out[1, 1, :40]).all()


def test_nan_that_a_query_sees_reaches_only_that_query(kernel):
    q, k, v = SHAPE.operands()
    q[0, 0, 3, 1] = k[0, 1, 5, 0] = v[1, 0, 7, 2] = np.nan
    assert np.isnan(check([q, k, v], **kernel)).sum() == 64 + 70 * 64 + 70


@pytest.mark.parametrize("scale", [0, -0.3, 4, 1e-30])
def test_any_scale_works(kernel, scale):
    check(SHAPE.but(batches=1).operands(), scale=scale, **kernel)


@pytest.mark.parametrize("step", [0.01, 1, -1])
def test_scores_may_keep_rising_or_falling(kernel, step):
    q, k, v = SHAPE.but(batches=1, queries=4, keys=600).operands()
    q[..., 0], k[..., 0] = 8, step * np.arange(600)
    check([q, k, v], **kernel)


def test_huge_scores_pick_the_mean_of_the_values_that_tie(kernel):
    q, k, v = SHAPE.but(batches=1, queries=2, keys=400).operands()
    q[...], k[...], v[...] = 2.0**20, -3, np.round(4 * v.astype(FP32))
    k[:, :, [10, 300]] = 11
    mean = ((v[:, :, 10].astype(FP32) + v[:, :, 300].astype(FP32)) / 2).astype(BF16)
    np.testing.assert_array_equal(estoc.attention(q, k, v, scale=0.37, **kernel)[:, :, 1], mean)


@pytest.mark.parametrize(
    "storage",
    [Storage(offset=1), Storage(row_multiple=24), Storage(step=2, reversed_axes=(-2, -4))],
    ids=["offset", "gaps", "reversed"],
)
def test_inputs_may_lie_anywhere(kernel, storage):
    shape = SHAPE.but(dim=44, value_dim=36, queries=30, keys=70)
    check(shape.operands(), Placement(inputs=(storage,) * 3, lse=storage), **kernel)


def test_broadcast_keys_and_values_are_not_copied(kernel):
    q, k, v = SHAPE.operands()
    k, v = (np.broadcast_to(NUMPY.array(x), k.shape) for x in (k[:1], v[:, :1]))
    q = np.broadcast_to(q[:, :1], q.shape)
    expected = reference(q, k, v, causal="causal" in kernel)
    assert_within(estoc.attention(q, k, v, **kernel), expected.out, expected.out_bound)
    assert estoc.explain_attention(q, k, v, **kernel).copies == ["q padded"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="test_attention_gpu.py has it")
def test_offsets_may_pass_32_bits(kernel):
    operands = SHAPE.but(queries=2, keys=2).operands()
    gap = 2**32 + 2**20
    try:
        memory = np.empty(gap + 2**12, BF16)  # Only the pages that are touched take room.
    except MemoryError:
        pytest.skip("needs 8 GiB of addresses")
    first = -memory.ctypes.data % 16 // 2
    q, k, v, out = (
        NUMPY.strided(memory, (2, 2, 2, 64), [*np.roll([gap, 64, 128], index).tolist(), 1], start)
        for index, start in enumerate(range(first, first + 2048, 512))
    )
    q[...], k[...], v[...] = operands
    estoc.attention(q, k, v, out=out, **kernel)
    expected = reference(*operands, causal="causal" in kernel)
    assert_within(out, expected.out, expected.out_bound)


@pytest.mark.parametrize("empty", ["batches", "queries", "keys", "heads"])
def test_a_size_may_be_zero(empty):
    assert not check(SHAPE.but(**{empty: 0}).operands(), **ANYWHERE).any()


def test_the_planner_decodes_in_float16_into_any_float32_view():
    shape = Shape(batches=1, heads=8, key_heads=2, queries=1, keys=3000, dim=24, dtype=FP16)
    assert "split" in estoc.explain_attention(*shape.operands()).description
    check(shape.operands(), Placement(out=Storage(step=3)), out_dtype=FP32, causal=True)


@st.composite
def calls(draw, dims, dtypes=(BF16,)):
    key_heads, group = draw(st.integers(1, 2)), draw(st.sampled_from([1, 2, 5]))
    shape = Shape(
        batches=draw(st.integers(1, 3)),
        heads=key_heads * group,
        key_heads=key_heads,
        queries=draw(st.integers(2, 200 // group)),
        keys=draw(st.integers(1, 400)),
        dim=draw(dims),
        value_dim=draw(dims),
        dtype=draw(st.sampled_from(dtypes)),
    )
    lengths = st.lists(st.integers(-2, 410), min_size=shape.batches, max_size=shape.batches)
    return shape.operands(draw(st.integers(0, 99))), {
        "kv_lengths": draw(st.none() | lengths),
        "scale": draw(st.sampled_from([None, 1.0, -math.pi])),
        "max_sms": draw(st.sampled_from([0, 1, 3])),
        "packed_heads": draw(st.sampled_from([0, 1, group])),
    }


@settings(max_examples=15)
@given(call=calls(st.sampled_from([40, 64])), keywords=st.sampled_from([HOPPER, ANYWHERE, SPLIT]))
def test_random_calls(call, keywords):
    operands, more = call
    check(operands, **more, **on_this_gpu(keywords))


STORAGES = st.just(DENSE) | st.builds(
    Storage,
    by_columns=st.booleans(),
    step=st.sampled_from([1, 1, 2]),
    row_multiple=st.sampled_from([1, 8]),
    offset=st.sampled_from([0, 0, 1, 4]),
    reversed_axes=st.sampled_from([(), (), (-1,), (-2, -3)]),
)


@pytest.mark.full
@settings(max_examples=60)
@given(
    call=calls(st.sampled_from([0, 1, 19, 64, 80, 128, 200, 256]), (BF16, FP16)),
    placement=st.builds(Placement, inputs=st.tuples(*[STORAGES] * 3), out=STORAGES, lse=STORAGES),
    keywords=st.fixed_dictionaries(
        {
            "causal": st.booleans(),
            "splits": st.sampled_from([0, 1, 2, 9]),
            "architecture": st.sampled_from([0, 0, 86]),
            "out_dtype": st.sampled_from([None, FP32]),
        }
    ),
)
def test_random_calls_of_every_form(call, placement, keywords):
    operands, more = call
    check(operands, placement, **more, **keywords)


@pytest.mark.full
@pytest.mark.parametrize("operation", estoc.manifest.operations(kind="attention"), ids=str)
@pytest.mark.parametrize("dims", [(64, 64), (96, 96), (128, 128), (192, 128), (256, 256)], ids=str)
def test_every_operation(operation, dims):
    shape = Shape(2, 4, 2, 210, 450, *dims, dtype=FP16 if dims[0] == 96 else BF16)
    keywords = {"operation": operation, "causal": "cluster" not in operation.name, "splits": 1}
    try:
        estoc.explain_attention(*shape.operands(), **keywords)
    except estoc.Error as error:
        pytest.skip(str(error))
    check(shape.operands(), kv_lengths=[450, 170], max_sms=4, **keywords)
    # With one step for each tile, the producers run as far ahead as they can.
    check(shape.but(batches=12, queries=3, keys=5).operands(), max_sms=1, **keywords)


@pytest.mark.full
def test_65536_sequences():
    q, k, v = Shape(batches=65536, heads=1, key_heads=1, queries=1, keys=1, dim=8).operands()
    np.testing.assert_array_equal(estoc.attention(q, k, v, operation="attention_16x16_mma"), v)
