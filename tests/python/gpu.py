"""Large tensors, busy streams and graphs, for the tests that need a GPU."""

import math

import pytest
import torch


def filled(*shape, value=math.nan, dtype=torch.bfloat16):
    """Makes a tensor, or skips the test on a GPU that has too little memory."""
    if 3 * math.prod(shape) * dtype.itemsize > torch.cuda.get_device_properties().total_memory:
        pytest.skip("needs more GPU memory")
    return torch.full(shape, value, dtype=dtype, device="cuda")


def hold_up_the_stream():
    torch.cuda._sleep(20_000_000)


def capture(function, stream=None):
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=stream):
        result = function()
    return graph, result
