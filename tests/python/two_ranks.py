"""One rank of test_torch_sharding.py. Its arguments are its rank, a file and the cases."""

import itertools
import sys

import pytest
import torch
from torch import distributed
from torch.distributed.tensor import Partial, Replicate, Shard, distribute_tensor, init_device_mesh

import estoc
import torch_calls
from estoc import expr, linalg
from torch_calls import DIFFERENTIABLE, as_list, assert_near, results_and_gradients, widened

torch_calls.DEVICE = "cpu"
WHOLE = Replicate()


def spread(mesh, arrays, placements):
    return [
        distribute_tensor(x.detach(), mesh, [own]).requires_grad_(x.requires_grad)
        for x, own in zip(arrays, placements, strict=True)
    ]


def check(mesh, pair, placements):
    """Gives the placement of the first result."""
    inputs = pair.inputs()
    seen = []

    def gathered(*shards):
        results = as_list(pair.own(*shards))
        seen.extend(results[0].placements)
        return [each.full_tensor() for each in results]

    found = results_and_gradients(gathered, spread(mesh, inputs, placements))
    wholes = [each.full_tensor() if hasattr(each, "full_tensor") else each for each in found]
    assert_near(wholes, results_and_gradients(pair.reference, widened(inputs)), pair.dtype)
    return seen[0]


def usual(mesh):
    plain = torch_calls.Pair(estoc.gemm, torch.matmul, ((5, 7), (7, 6)))
    assert check(mesh, plain, [Shard(0), WHOLE]) == Shard(0)
    assert check(mesh, plain, [WHOLE, Shard(1)]) == Shard(1)
    assert check(mesh, plain, [Shard(1), Shard(0)]) == Partial()
    fused = DIFFERENTIABLE["bias and GELU"]
    assert check(mesh, fused, [WHOLE, Shard(1), Shard(0)]) == Shard(1)
    assert check(mesh, fused, [Shard(1), Shard(0), WHOLE]) == WHOLE
    solve = torch_calls.same_call("solve", (3, 5, 5), (5, 3))
    assert check(mesh, solve, [Shard(0), WHOLE]) == Shard(0)
    [a] = spread(mesh, [torch.ones(4, 4)], [Shard(0)])
    with pytest.raises(estoc.Error, match="all the others must be too"):
        estoc.gemm(a, torch.ones(4, 4))
    with pytest.raises(estoc.Error, match="only gemm and the solvers take those"):
        estoc.syrk(a)


def every_placement(mesh):
    pairs = [
        DIFFERENTIABLE[name]
        for name in (
            "gemm",
            "broadcast batches",
            "batch by vector",
            "one array twice",
            "two products",
            "beside an index",
        )
    ]
    pairs += [
        torch_calls.same_call("solve_ex", (3, 4, 4), (3, 4)),
        torch_calls.same_call("inv", (1, 3, 4, 4)),
    ]
    for pair in pairs:
        choices = [[WHOLE, *map(Shard, range(len(shape)))] for shape in pair.shapes]
        for placements in itertools.product(*choices):
            check(mesh, pair, placements)
    a, b = torch.randn(3, 7, 4), torch.randn(3, 7, 2)
    for function, arrays in [
        (linalg.lstsq, [a, b]),
        (linalg.lu_factor_ex, [a]),
        (linalg.qr, [a]),
        (linalg.lstsq, [a.mT, b[:, :4]]),
    ]:
        results = function(*spread(mesh, arrays, [Shard(0)] * len(arrays)))
        assert results[0].placements == (Shard(0),)
        torch.testing.assert_close(
            [each.full_tensor() for each in results], list(function(*arrays))
        )
    total = estoc.gemm(*spread(mesh, [a, a.mT], [Shard(1), WHOLE]), epilogue=expr.sum)
    torch.testing.assert_close(total.full_tensor(), (a @ a.mT).sum())


if __name__ == "__main__":
    rank, file, cases = sys.argv[1:]
    distributed.init_process_group(
        "gloo", init_method=f"file://{file}", rank=int(rank), world_size=2
    )
    torch.manual_seed(0)
    globals()[cases](init_device_mesh("cpu", (2,)))
    distributed.destroy_process_group()
