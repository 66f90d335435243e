"""Problems that are too large for the simulator."""

import math
from concurrent.futures import ThreadPoolExecutor
from random import Random

import pytest
import torch

import estoc
from exact import assert_exact, integers
from gpu import filled
from operands import needs_gpu

pytestmark = [needs_gpu, pytest.mark.usefixtures("seeded_gpu")]


def count_numbers(tensor):
    return sum(int((~part.isnan()).sum()) for part in tensor.view(-1).split(2**28))


@pytest.mark.parametrize(("batch", "m", "n", "k"), [(65536, 16, 16, 8), (16, 64, 64, 8192)])
def test_batches(batch, m, n, k):
    a, b = integers(batch, m, k), integers(batch, k, n)
    assert_exact(estoc.gemm(a, b, out=filled(batch, m, n)), a, b)


@pytest.mark.parametrize("width", [64, 63], ids=["aligned", "unaligned"])
def test_dense_operands_of_more_than_2_to_the_32_elements(width):
    rows = 2**32 // width + 1000
    a, b = filled(rows, width).random_(-3, 4), integers(width, width)
    out = estoc.gemm(a, b, out=filled(rows, width))
    for a_part, out_part in zip(a.split(2**22), out.split(2**22), strict=True):
        assert_exact(out_part, a_part, b)


def test_k_of_more_than_2_to_the_31():
    k = 2**31 + 77
    a, b = filled(2, k, value=0), filled(k, value=1)
    a[0, :: 2**20] = 1
    a[1, -3:] = 2
    assert estoc.gemm(a, b, out_dtype=torch.float32).tolist() == [2**11 + 1, 6]


def test_more_than_2_to_the_31_rows():
    a = filled(2**31 + 77, 1).random_(-3, 4)
    out = estoc.gemm(a, filled(1, 1, value=2), out=filled(*a.shape))
    assert torch.equal(out, 2 * a)


@pytest.mark.parametrize("stride", [2**31 + 64, 2**31 + 65], ids=["aligned", "unaligned"])
@pytest.mark.parametrize("axis", ["batch", "row", "column"])
@pytest.mark.parametrize("operation", [None, "gemm_64x64x64_1x1_pingpong"])
def test_small_views_with_a_huge_stride(axis, stride, operation):
    shape, strides = {
        "batch": ((3, 8, 8), (stride, 8, 1)),
        "row": ((3, 3), (stride, 1)),
        "column": ((3, 3), (1, stride)),
    }[axis]
    inputs, outputs = (filled(2 * stride + 1024) for _ in range(2))
    a, b, c = (inputs.as_strided(shape, strides, offset) for offset in (0, 128, 256))
    for operand in (a, b, c):
        operand.copy_(integers(*shape))
    run = estoc.manifest.find(operation).run if operation else estoc.gemm
    out = run(a, b, c, out=outputs.as_strided(shape, strides, 128))
    assert_exact(out.contiguous(), a.contiguous(), b.contiguous(), c.contiguous())
    assert count_numbers(outputs) == out.numel()


def guarded(random, values):
    """Gives a copy of a matrix in a random layout, and the storage around it, which holds NaN."""
    by_columns = random.random() < 0.5
    rows, columns = values.T.shape if by_columns else values.shape
    row_stride = columns + random.choice([0, -columns % 8, -columns % 8 + 64, 1])
    storage = filled(rows * row_stride + 1024, dtype=values.dtype)
    strides = (1, row_stride) if by_columns else (row_stride, 1)
    view = storage.as_strided(values.shape, strides, random.choice([512, 512, 512, 513]))
    return view.copy_(values), storage


def random_problem(seed):
    random = Random(seed)
    m, n, k = (
        math.ceil(2 ** random.uniform(least, 13) / multiple) * multiple
        for least, multiple in zip((0, 6, 6), random.choices([1, 8, 128], k=3), strict=True)
    )
    dtype = random.choice([torch.bfloat16, torch.float16])
    out_type = random.choice([dtype, dtype, torch.float32])
    a, _ = guarded(random, integers(m, k, dtype=dtype))
    b, _ = guarded(random, integers(k, n, dtype=dtype))
    c, _ = guarded(random, integers(m, n, dtype=out_type))
    out, storage = guarded(random, filled(m, n, dtype=out_type))
    return a, b, random.choice([c, None]), out, storage


@pytest.mark.parametrize(
    "seeds", [range(48), pytest.param(range(48, 240), marks=pytest.mark.full)], ids=str
)
def test_random_shapes_and_layouts(seeds):
    problems = {seed: random_problem(seed) for seed in seeds}
    with ThreadPoolExecutor(16) as pool:  # The kernels compile in parallel.
        calls = {
            seed: pool.submit(estoc.gemm, a, b, c, out=out)
            for seed, (a, b, c, out, _) in problems.items()
        }
    for seed, (a, b, c, out, storage) in problems.items():
        assert_exact(calls[seed].result(), a, b, 0 if c is None else c)
        assert count_numbers(storage) == out.numel(), f"a stray write with seed {seed}"
