"""Attention's refusals, and its explanations."""

import math
import re

import numpy as np
import pytest
import torch

import estoc
from attentions import Shape
from operands import BF16, FP16, FP32

Q, K, V = Shape(batches=2, heads=4, key_heads=2, queries=3, keys=5, dim=8, value_dim=16).operands()
OUT = np.zeros((2, 4, 3, 16), BF16)
LSE = np.zeros((2, 4, 3), FP32)


def repeated(*shape):
    return np.broadcast_to(np.zeros((), BF16), shape)


REFUSALS = [
    ({"q": Q[0]}, "q has 3 axes; it must have 4: batch, heads, length and head size"),
    ({"q": Q.astype(FP32)}, "q is float32; it must be float16 or bfloat16"),
    ({"v": V.astype(FP16)}, "q is bfloat16 but v is float16; q, k and v must have one type"),
    ({"k": torch.zeros(2, 2, 5, 8)}, "all arrays must be of one kind"),
    ({"q": Q[:1]}, "q is 1x4x3x8 but k is 2x2x5x8; their batches must be equal"),
    ({"q": Q[..., :7]}, "q is 2x4x3x7 but k is 2x2x5x8; their head sizes must be equal"),
    ({"q": Q[:, :3]}, "q is 2x3x3x8 but k is 2x2x5x8; q's heads must be a multiple of k's"),
    ({"k": K[:, :0], "v": V[:, :0]}, "q's heads must be a multiple of k's"),
    ({"v": V[:, :, :4]}, "k is 2x2x5x8 but v is 2x2x4x16; only their head sizes may differ"),
    ({"v": repeated(2, 2, 5, 257)}, "v is 2x2x5x257; its head size may be at most 256"),
    ({"k": repeated(2, 2, 2**30, 8)}, "its length must be less than 2^30"),
    ({"q": repeated(2, 4, 2**28, 8)}, "it must hold fewer than 2^31 queries in all"),
    ({"kv_lengths": np.ones(2)}, "kv_lengths is float64; it must be int32 or int64"),
    ({"kv_lengths": np.ones(3, np.int32)}, "kv_lengths is a vector of 3 but q is 2x4x3x8"),
    ({"kv_lengths": [5, 5]}, "kv_lengths has type list"),
    ({"scale": math.nan}, "scale is NaN; it must be finite"),
    ({"scale": -math.inf}, "scale is infinite; it must be finite"),
    ({"scale": 1e39}, "scale is 1e+39; it must be within the range of float32"),
    ({"causal": "yes"}, "causal"),
    ({"out": OUT[..., :8]}, "out is 2x4x3x8; it must be 2x4x3x16"),
    ({"out": OUT.astype(FP16)}, "out is float16 but q is bfloat16; it must have q's type, or be"),
    ({"out": OUT, "out_dtype": FP32}, "out is bfloat16 but out_dtype is float32"),
    ({"out": repeated(2, 4, 3, 16)}, "out is read-only"),
    ({"out": OUT, "q": OUT[..., :8]}, "out overlaps q in memory"),
    ({"out": (OUT, LSE)}, "out has type tuple"),
    ({"out": (OUT,), "return_lse": True}, "out has length 1; it must hold the result and the"),
    ({"out": (OUT, LSE[0]), "return_lse": True}, "lse is 4x3; it must be 2x4x3"),
    ({"out": (OUT, LSE.astype(BF16)), "return_lse": True}, "lse is bfloat16; it must be float32"),
    ({"out": (OUT, OUT.view(FP32)[..., 0]), "return_lse": True}, "out overlaps lse in memory"),
    (
        {"operation": "gemm_tiny"},
        "the operation is 'gemm_tiny'; it must be in attention's manifest",
    ),
    ({"splits": 5000}, "splits is 5000; it must be from 0 to 1024"),
    ({"packed_heads": 3}, "packed_heads is 3; it must divide the 2 query heads of each key head"),
    ({"max_sms": -1}, "max_sms is -1"),
    (
        {"operation": "attention_64x64_wgmma", "architecture": 86},
        "attention_64x64_wgmma cannot take this call. Only Hopper has wgmma.",
    ),
    ({"window": 3}, "window is not a keyword here; those are causal, scale, kv_lengths"),
]


@pytest.mark.parametrize(("changes", "text"), REFUSALS, ids=[text for _, text in REFUSALS])
def test_a_bad_call_is_refused_before_anything_is_written(changes, text):
    with pytest.raises(estoc.Error, match="^attention: .*" + re.escape(text)):
        estoc.attention(**{"q": Q, "k": K, "v": V} | changes)
    assert not OUT.any()
    assert not LSE.any()


def test_an_explanation_compiles_nothing_and_accounts_for_every_operation():
    before = estoc.compilation_count()
    found = estoc.explain_attention(Q, K, V, gpu=86, causal=True)
    assert estoc.compilation_count() == before
    assert found.source == "cost model"
    assert found.chosen.operation.endswith("_mma")
    named = {one.operation for one in [found.chosen, *found.runners_up]} | set(found.excluded)
    assert named == {one.name for one in estoc.manifest.operations(kind="attention")}


def test_an_operation_says_that_it_computes_no_product():
    operation = estoc.manifest.operations(kind="attention")[0]
    assert "serves estoc.attention" in operation.refusal(m=8, n=8, k=8)
