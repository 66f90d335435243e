"""Attention at sizes that only a GPU can run, and in graphs and streams."""

import math

import pytest
import torch

import estoc
from gpu import capture, filled, hold_up_the_stream
from operands import needs_gpu

pytestmark = [needs_gpu, pytest.mark.usefixtures("seeded_gpu")]


def operands(batch, heads, key_heads, queries, keys, dim):
    """Heads lie inside positions, as a model's projections leave them."""
    return [
        torch.randn(batch, length, count, dim, dtype=torch.bfloat16, device="cuda").transpose(1, 2)
        for count, length in ((heads, queries), (key_heads, keys), (key_heads, keys))
    ]


def assert_right(out, q, k, v, causal=False, kv_lengths=None):
    (queries, dim), keys = q.shape[2:], k.shape[2]
    k, v = (x.double().repeat_interleave(q.shape[1] // k.shape[1], 1) for x in (k, v))
    seen = torch.tensor(keys, device="cuda") if kv_lengths is None else kv_lengths
    seen = seen.view(-1, 1, 1, 1)
    if causal:
        seen = seen - torch.arange(queries - 1, -1, -1, device="cuda")[:, None]
    hidden = torch.arange(keys, device="cuda") >= seen
    scores = (q.double() @ k.mT / math.sqrt(dim)).masked_fill(hidden, -math.inf)
    weights, v = scores.softmax(-1).nan_to_num(), v.nan_to_num()
    exact = weights @ v
    assert ((out - exact).abs() <= 2.0**-8 * (1.01 * weights @ v.abs() + exact.abs())).all()


@pytest.mark.parametrize("architecture", [0, 86])
@pytest.mark.parametrize(
    ("sizes", "causal"),
    [
        ((3, 14, 2, 1500, 2100, 128), True),
        ((9, 8, 8, 1000, 1000, 64), False),
        ((2, 20, 20, 1111, 1111, 256), True),
        ((65536, 2, 1, 3, 5, 32), True),
        ((1, 8, 1, 2, 100_000, 80), True),
    ],
    ids=str,
)
def test_large_calls_are_right_and_repeat_their_bits(sizes, causal, architecture):
    q, k, v = operands(*sizes)
    out = estoc.attention(q, k, v, causal=causal, architecture=architecture)
    assert_right(out, q, k, v, causal)
    for _ in range(5):
        assert torch.equal(estoc.attention(q, k, v, causal=causal, architecture=architecture), out)


@pytest.mark.parametrize("architecture", [0, 86])
def test_offsets_may_pass_32_bits(architecture):
    gap = 2**32 + 2**20
    memory = filled(gap + 2**19)
    given = operands(2, 2, 2, 200, 200, 64)
    q, k, v, out = (
        memory.as_strided((2, 2, 200, 64), (gap, 64, 128, 1), index * 2**16) for index in range(4)
    )
    for view, values in zip((q, k, v), given, strict=True):
        view.copy_(values)
    estoc.attention(q, k, v, out=out, architecture=architecture)
    assert_right(out, *given)
    assert memory.isnan().sum() == len(memory) - 4 * out.numel()


@pytest.mark.parametrize("splits", [0, 1, 5])
def test_a_graph_follows_the_lengths_of_a_cache_that_holds_nan(splits):
    q, k, v = operands(6, 32, 8, 1, 5000, 128)
    lengths = torch.zeros(6, dtype=torch.int32, device="cuda")
    graph, out = capture(lambda: estoc.attention(q, k, v, kv_lengths=lengths, splits=splits))
    for values in ([5000, 4999, 2049, 128, 77, 1], [3000, 0, 2048, 127, 1, 0]):
        lengths.copy_(torch.tensor(values))
        for batch, length in enumerate(values):
            k[batch, :, length:] = v[batch, :, length:] = math.nan
        graph.replay()
        assert_right(out, q, k, v, kv_lengths=lengths)


def test_each_call_waits_for_the_one_before_on_its_stream():
    q, k, v = operands(1, 8, 8, 256, 256, 64)
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda.synchronize()
        hold_up_the_stream()
        first = estoc.attention(q, k, v, splits=2)
        second = estoc.attention(first, k, first, splits=2)
        assert_right(second, first, k, first)
