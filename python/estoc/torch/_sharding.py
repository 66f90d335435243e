"""Runs GEMM and the solvers on DTensors: each rank makes the same call on its own shards."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from estoc import _native
from estoc._calls import (
    COMPOSITES,
    SOLVERS,
    Call,
    Flat,
    describe,
    factors,
    has_reduction,
    has_vectors,
    leaves,
    rebuild,
)
from estoc.torch._operators import outline

Runner = Callable[[str, Call], list[Tensor]]
Labels = list[Any]
"""For each axis of an array, the problem's axis that it runs along, or None if it is never cut."""

INNER = "k"


def is_sharded(arrays: Sequence[Tensor]) -> bool:
    module = sys.modules.get("torch.distributed.tensor")
    return module is not None and any(isinstance(array, module.DTensor) for array in arrays)


def _from_end(count: int, last: int = -1) -> Labels:
    return list(range(last - count + 1, last + 1))


def _product_labels(call: Call, arrays: Sequence[Tensor]) -> list[Labels]:
    """An axis of the product is labelled by its number from the end."""
    a, both = call["a"], factors(call)
    if has_reduction(call) or min(a.ndim, both[0].ndim) < 2 or any(a is b for b in both):
        return [[None] * array.ndim for array in arrays]
    inner = INNER if len(both) == 1 else None

    def labels(array: Tensor) -> Labels:
        if array is a:
            return [*_from_end(a.ndim - 1, -2), inner]
        if any(array is b for b in both):
            return [*_from_end(array.ndim - 2, -3), inner, -1]
        return _from_end(array.ndim)

    return [labels(array) for array in arrays]


def _solver_labels(call: Call, arrays: Sequence[Tensor], vectors: bool) -> list[Labels]:
    """Only batch axes are cut. The last of them is -1."""

    def labels(array: Tensor) -> Labels:
        lines = [call.get("pivots"), call.get("tau"), call.get("B") if vectors else None]
        core = 1 if any(array is each for each in lines) else 2
        return [*_from_end(array.ndim - core), *[None] * core]

    return [labels(array) for array in arrays]


def _cuts(arrays: Sequence[Any], labels: Sequence[Labels], dimensions: int) -> Labels:
    """For each dimension of the mesh, the axis that the largest array with a useful cut has."""
    by_size = sorted(zip(arrays, labels, strict=True), key=lambda pair: -pair[0].numel())
    cuts = []
    for dimension in range(dimensions):
        shards = ((array, own, array.placements[dimension]) for array, own in by_size)
        useful = (
            own[place.dim]
            for array, own, place in shards
            if place.is_shard() and array.shape[place.dim] > 1
        )
        cuts.append(next((label for label in useful if label is not None), None))
    return cuts


def _placements(shape: Sequence[int], labels: Labels, cuts: Labels, otherwise: Any) -> list[Any]:
    """`otherwise` is for a cut of the problem along an axis that the array lacks."""
    from torch.distributed.tensor import Replicate, Shard

    axes = {label: axis for axis, label in enumerate(labels) if shape[axis] != 1}
    return [
        Replicate() if cut is None else Shard(axes[cut]) if cut in axes else otherwise
        for cut in cuts
    ]


def _finish_apart(call: Call, run: Runner) -> list[Tensor]:
    """Ranks sum their parts of K unrounded. A product with no K then takes `c` and the epilogue."""
    from torch.distributed.tensor import Replicate

    a, b = call["a"], call["b"]
    product: Call = {key: call[key] for key in ("a", "b", "alpha", "precision") if key in call}
    total: Any = run(
        "gemm", {**product, "out_dtype": torch.float32 if a.dtype.itemsize == 2 else a.dtype}
    )[0]
    total = total.redistribute(
        placements=[Replicate() if each.is_partial() else each for each in total.placements]
    )
    if "c" in call and call.get("beta", 1) != 0:
        total = total + call.get("beta", 1) * call["c"].to(total.dtype)
    if "epilogue" not in call:
        return [total.to(call.get("out_dtype", a.dtype))]
    nothing = [
        torch.distributed.tensor.empty(*shape, dtype=a.dtype, device_mesh=a.device_mesh)
        for shape in ((*total.shape[:-1], 0), (0, b.shape[-1]))
    ]
    rest: Call = {key: call[key] for key in ("epilogue", "args", "out_dtype") if key in call}
    return run("gemm", {"a": nothing[0], "b": nothing[1], "c": total, **rest})


def run(name: str, call: Call, flat: Flat, runner: Runner) -> list[Tensor]:
    from torch.distributed.tensor import DTensor, Partial, Replicate

    arrays: list[Any] = flat.arrays
    operands = [call.get("a"), *factors(call)]
    if (
        (name != "gemm" and name not in SOLVERS)
        or "out" in call
        or any(isinstance(each, COMPOSITES) for each in operands)
    ):
        raise _native.Error(
            f"{name}: an array is a DTensor; only gemm and the solvers take those, "
            "as plain operands and with no out"
        )
    mesh = next(array.device_mesh for array in arrays if isinstance(array, DTensor))
    if any(not isinstance(array, DTensor) or array.device_mesh != mesh for array in arrays):
        raise _native.Error(
            f"{name}: an array is a DTensor; all the others must be too, on the same mesh"
        )
    wholes = leaves(
        describe(name, flat.text, [outline(each) for each in arrays], flat.integers, flat.floats)
    )
    if name == "gemm":
        labels = _product_labels(call, arrays)
    else:
        labels = _solver_labels(call, arrays, has_vectors(name, call))
    cuts = _cuts(arrays, labels, mesh.ndim)
    if INNER in cuts and ("c" in call or "epilogue" in call):
        return _finish_apart(call, runner)

    shards = [
        array.redistribute(placements=_placements(array.shape, own, cuts, Replicate())).to_local(
            grad_placements=_placements(array.shape, own, cuts, Partial())
        )
        for array, own in zip(arrays, labels, strict=True)
    ]
    results = runner(name, rebuild(flat.text, shards, flat.integers, flat.floats))
    batch = max(sum(label is not None for label in own) for own in labels)
    found = []
    for result, whole in zip(results, wholes, strict=True):
        own = (
            _from_end(whole.ndim)
            if name == "gemm"
            else [*_from_end(batch), *[None] * whole.ndim][: whole.ndim]
        )
        # What `lstsq` leaves empty has no batch axes.
        placements = _placements(
            whole.shape, own, [None] * mesh.ndim if whole.shape == (0,) else cuts, Partial()
        )
        found.append(
            DTensor.from_local(
                result, mesh, placements, shape=torch.Size(whole.shape), stride=whole.strides
            )
        )
    return list(found)
