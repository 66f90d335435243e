"""gemm on PyTorch's streams and in its CUDA graphs."""

import gc

import pytest
import torch

import estoc
from exact import assert_exact, integers
from gpu import capture, hold_up_the_stream
from operands import needs_gpu
from subprocesses import run_python

pytestmark = [needs_gpu, pytest.mark.usefixtures("seeded_gpu")]

SHAPES = {
    "plain": (2048, 2048, 512),
    "split K": (256, 256, 32768),
    "few rows": (16, 1024, 8192),
    "unaligned": (333, 555, 4097),
}
each_shape = pytest.mark.parametrize("shape", SHAPES.values(), ids=SHAPES)


def operands(shape):
    m, n, k = shape
    return integers(m, k), integers(n, k).T


@each_shape
def test_a_call_waits_for_the_current_stream(shape):
    values, b = operands(shape)
    a = torch.zeros_like(values)
    estoc.gemm(a, b)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        hold_up_the_stream()
        a.copy_(values)
        assert_exact(estoc.gemm(a, b), values, b)


@each_shape
def test_two_streams_share_nothing(shape):
    work = [(torch.cuda.Stream(), *operands(shape), []) for _ in range(2)]
    estoc.gemm(*operands(shape))
    torch.cuda.synchronize()
    for stream, *_ in work:
        with torch.cuda.stream(stream):
            hold_up_the_stream()
    for _ in range(30):
        for stream, a, b, results in work:
            with torch.cuda.stream(stream):
                results.append(estoc.gemm(a, b))
    torch.cuda.synchronize()
    for _, a, b, results in work:
        for result in results:
            assert_exact(result, a, b)


@each_shape
@pytest.mark.parametrize("destroyed", [0, 1])
def test_a_graph_outlives_another_from_its_stream(shape, destroyed):
    a, b = operands(shape)
    stream = torch.cuda.Stream()
    graphs = [capture(lambda: estoc.gemm(a, b), stream) for _ in range(2)]
    graphs[destroyed][0].replay()
    torch.cuda.synchronize()
    del graphs[destroyed]
    torch.cuda.empty_cache()
    bystander = torch.full((2**26,), 7, dtype=torch.uint8, device="cuda")
    [(graph, result)] = graphs
    for _ in range(3):
        a.random_(-3, 4)
        graph.replay()
        assert_exact(result, a, b)
    assert (bystander == 7).all()


def test_a_process_may_first_call_and_compile_during_capture(tmp_path):
    script = """
import torch
import estoc
a = torch.ones(65, 4097, dtype=torch.bfloat16, device="cuda")
graph = torch.cuda.CUDAGraph()
with torch.cuda.graph(graph):
    result = estoc.gemm(a, a.T, out_dtype=torch.float32)
a.fill_(2)
graph.replay()
print(result.min().item(), result.max().item())
"""
    assert run_python(script, ESTOC_CACHE_DIR=str(tmp_path / "cache")) == "16388.0 16388.0\n"


@each_shape
def test_the_same_call_gives_the_same_bits(shape):
    a, b = (x.normal_() for x in operands(shape))
    first, *others = (estoc.gemm(a, b, out_dtype=torch.float32) for _ in range(20))
    assert all(torch.equal(first, other) for other in others)


@pytest.mark.parametrize(("rows", "width"), [(8, 4096), (1024, 1024), (200, 1001)])
@pytest.mark.parametrize("side", ["a", "b", "c"])
def test_each_call_of_a_chain_sees_the_one_before(rows, width, side):
    """A kernel starts before the last has ended, and here must overwrite what that one reads."""
    order = torch.randperm(width, device="cuda")
    permutation = torch.eye(width, dtype=torch.bfloat16, device="cuda")[order]
    start = integers(rows, width)
    buffers = [start.clone(), torch.empty_like(start)]
    step = {
        "a": lambda x, out: estoc.gemm(x, permutation.T, out=out),
        "b": lambda x, out: estoc.gemm(permutation, x.T, out=out.T),
        "c": lambda x, out: estoc.gemm(start, permutation.T, x, out=out),
    }[side]
    links = 24
    graph, _ = capture(lambda: [step(buffers[i % 2], buffers[1 - i % 2]) for i in range(links)])
    expected = start
    for _ in range(3):
        graph.replay()
        for _ in range(links):
            expected = expected + start[:, order] if side == "c" else expected[:, order]
        assert torch.equal(buffers[0], expected)


@each_shape
def test_memory_comes_from_pytorch_and_goes_back(shape):
    a, b = operands(shape)
    gc.collect()
    before = torch.cuda.memory_allocated()
    result = estoc.gemm(a, b)
    assert torch.cuda.memory_allocated() >= before + result.nbytes
    del result
    assert torch.cuda.memory_allocated() == before
