"""`Packed` and `Scaled` as objects, and their way into every function that takes operands."""

import copy
import pickle

import numpy as np
import pytest
import torch

import estoc
from operands import BF16, FP16, FP32, NUMPY, TORCH_KINDS, normal
from weights import E4M3, E5M2, INT4, INT8, NVFP4, SPARSE, UINT8, assert_same, assert_unpacks_to


def worth(operand, kind):
    q = kind.values(operand.q).astype(FP32)
    if isinstance(operand.scale, float):
        return q * operand.scale
    scale = kind.values(operand.scale)
    if operand.block is not None:
        for axis, side in zip((-2, -1), operand.block, strict=True):
            scale = np.atleast_2d(scale).repeat(side, axis)
        scale = scale[..., : q.shape[-2], : q.shape[-1]]
    return q * scale


@pytest.mark.parametrize(
    ("shape", "block"),
    [
        ((), None),
        ((7,), None),
        ((5, 1), None),
        ((1, 1, 7), None),
        ((3, 3, 2), (2, 4)),
        ((2,), (5, 4)),
    ],
)
def test_views_of_scaled(kind, shape, block):
    q, scale = kind.array(normal((3, 5, 7), E4M3)), kind.array(np.array(normal(shape, FP32)))
    operand = estoc.scaled(q, scale, block)
    assert operand.q is q
    assert operand.scale is scale
    assert (operand.block, operand.shape, operand.ndim) == (block, (3, 5, 7), 3)
    values = worth(operand, kind)
    assert operand.T.shape == operand.mT.shape == (3, 7, 5)
    assert_same(worth(operand.T, kind), values.swapaxes(1, 2))
    for index in (0, -1, slice(1, None)):
        assert_same(worth(operand[index], kind), values[index])
    assert_same(worth(copy.deepcopy(operand), kind), values)


def test_a_number_as_scale():
    for number in (2, 2.0, np.float32(2), BF16.type(2)):
        operand = estoc.scaled(normal((2, 3, 4), E4M3), number)
        assert operand.T[0].scale == pickle.loads(pickle.dumps(operand)).scale == 2.0


def test_parts_of_packed(kind):
    parts = INT4.parts((3, 130, 5))
    packed = INT4.packed((3, 130, 5), kind)
    for index in (-1, slice(None, None, 2)):
        assert_unpacks_to(packed[index], [part[index] for part in parts], kind)
    assert [own.shape for own in packed] == [(130, 5)] * 3
    assert estoc.scaled(packed, 2).T[1].shape == (5, 130)


@pytest.mark.parametrize("own_kind", TORCH_KINDS, ids=str)
def test_to_a_device(own_kind):
    moved = INT4.packed((130, 5), TORCH_KINDS[0]).to(own_kind.device)
    assert_unpacks_to(moved, INT4.parts((130, 5)), own_kind)


def test_texts():
    assert repr(INT4.packed((130, 5))) == (
        "Packed(format='int4', shape=(130, 5), group=128, scale=float16, zeros=True)"
    )
    assert repr(estoc.scaled(SPARSE.packed((3, 4)), np.ones((3, 1), FP32))) == (
        "Scaled(q=Packed(format='sparse_2_4', shape=(3, 4), dtype=float16), "
        "scale=<float32 (3, 1)>, block=None)"
    )


@pytest.mark.parametrize("dtype", [E4M3, E5M2, INT8, UINT8, np.dtype(np.int32)])
def test_narrow_types_are_recognised(kind, dtype):
    q = kind.array(np.zeros((2, 3), dtype))
    with pytest.raises(estoc.Error, match=f"q's scale is {dtype};"):
        estoc.scaled(q, q)


Q = np.zeros((4, 6), E4M3)
ONES = np.ones((2, 2), FP32)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: estoc.scaled([1], 1), "scaled: q has type list"),
        (lambda: estoc.scaled(Q, "1"), "scale has type str; it must be a number or an array"),
        (lambda: estoc.scaled(Q, 1e300), "within the range of float32"),
        (lambda: estoc.scaled(Q, 1, (2, 3)), "scale is a number but block is given"),
        (lambda: estoc.scaled(Q, ONES), "the scale must broadcast to 4x6"),
        (lambda: estoc.scaled(Q, ONES, (1, 3)), "one for each block of 1x3"),
        (lambda: estoc.scaled(Q, ONES, (0, 3)), "at least one row and column"),
        (lambda: estoc.scaled(Q, ONES, 2), "block is 2; it must be None or (rows, columns)"),
        (lambda: estoc.scaled(Q, torch.ones(())), "all arrays must be of one kind"),
        (lambda: estoc.scaled(estoc.scaled(Q, 1), 1), "q has a scale already"),
        (lambda: estoc.scaled(Q, 1)[0], "only a batch axis can be indexed"),
        (lambda: INT4.packed((2, 3, 3))[0, 0], "it must be an integer or a slice"),
        (lambda: INT4.packed((3, 3)).to("cpu"), "it must be a PyTorch tensor"),
        (lambda: estoc.gemm(Q, Q.T, estoc.scaled(Q, 1)), "c has type Scaled"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(estoc.Error) as caught:
        call()
    assert message in str(caught.value)


OPERATION = estoc.manifest.operations()[0]
CALLS = {
    "gemm": estoc.gemm,
    "two": lambda a, b, **more: estoc.gemm(a, (b, b), **more),
    "groups": lambda a, b, **more: estoc.grouped_gemm(a, b, np.zeros(1, np.int32), **more),
    "list": lambda a, b, **more: estoc.grouped_gemm([a], [b], **more),
    "explain": estoc.explain,
    "precompile": lambda a, b, **more: estoc.precompile([{"a": a, "b": b, **more}]),
    "run": OPERATION.run,
    "refusal": OPERATION.refusal,
}


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_function_takes_them(call):
    """Only an operand that was taken apart can be found to be of the wrong kind."""
    tensors = TORCH_KINDS[0]
    for a, b in [
        (SPARSE.packed((4, 4), NUMPY), INT4.packed((4, 4), tensors)),
        (estoc.scaled(Q, 1), estoc.scaled(NVFP4.packed((4, 4), tensors), 2)),
    ]:
        with pytest.raises(estoc.Error, match=r"is a PyTorch tensor but a.* is a NumPy array"):
            call(a, b)


@pytest.mark.parametrize("call", CALLS.values(), ids=CALLS)
def test_every_function_takes_a_precision(call):
    x = normal((4, 4), FP16)
    for precision, message in [
        ("quick", "precision is 'quick'; it must be 'full', 'fast' or 'tf32'"),
        (1, "precision has type int"),
    ]:
        with pytest.raises(estoc.Error, match=message):
            call(x, x, precision=precision)


def test_precision_leaves_other_types_alone():
    x = np.zeros((4, 4), FP16)
    assert estoc.explain(x, x, precision="fast").kernels == estoc.explain(x, x).kernels
