"""gemm on generated shapes, batches, layouts, types and scalars."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from operands import BF16, FP16, FP32, Storage, normal
from reference import check_gemm

STORAGES = st.builds(
    Storage,
    by_columns=st.booleans(),
    step=st.sampled_from([1, 1, 1, 3]),
    row_multiple=st.sampled_from([1, 8]),
    offset=st.sampled_from([0, 0, 1, 4]),
    reversed_axes=st.sampled_from([(), (), (), (-1,), (-2,), (-1, -2, -3)]),
)
SCALARS = st.sampled_from([1, 0, -1, 0.3, 2.5])


@st.composite
def broadcastable_to(draw, shape):
    kept = shape[draw(st.integers(0, len(shape))) :]
    return tuple(draw(st.sampled_from([extent, extent, 1])) for extent in kept)


@st.composite
def problems(draw, largest):
    """Draws the keywords of `check_gemm`."""
    edges = [size + step for size in (8, 64, 128, 256) if size < largest for step in (-1, 0, 1)]
    m, n, k = (draw(st.sampled_from(edges) | st.integers(1, largest)) for _ in range(3))
    batch = tuple(draw(st.lists(st.integers(2, 3), max_size=2)))
    a_batch, b_batch = draw(broadcastable_to(batch)), draw(broadcastable_to(batch))
    c_shape = draw(st.none() | broadcastable_to((*np.broadcast_shapes(a_batch, b_batch), m, n)))
    dtype = draw(st.sampled_from([BF16, FP16]))
    c_type, out_type = (draw(st.sampled_from([dtype, FP32])) for _ in range(2))
    return {
        "a": normal((*a_batch, m, k), dtype, seed=1),
        "b": normal((*b_batch, k, n), dtype, seed=2),
        "c": None if c_shape is None else normal(c_shape, c_type, seed=3),
        "out_type": out_type,
        "storages": [draw(STORAGES) for _ in range(4)],
        "alpha": draw(SCALARS),
        "beta": draw(SCALARS),
    }


@settings(max_examples=40)
@given(problem=problems(largest=160))
def test_small_problems(kind, problem):
    check_gemm(kind, **problem)


@pytest.mark.full
@settings(max_examples=300)
@given(problem=problems(largest=600))
def test_problems_of_several_tiles(kind, problem):
    check_gemm(kind, **problem)
