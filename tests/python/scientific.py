"""Operands of 32 bits and more, and the check of their products against a wider type."""

import numpy as np

import estoc
from operands import DENSE, Guarded, poisoned

TYPES = list(map(np.dtype, (np.float32, np.float64, np.complex64, np.complex128)))
SPLITS = "gemm_128x128x64_2x1_cooperative"


def normal(shape, dtype, seed=0):
    parts = np.random.default_rng([seed, *shape]).standard_normal((2, *shape))
    return np.asarray(parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0], dtype)


def wider(values):
    return np.asarray(values).astype(np.clongdouble if np.iscomplexobj(values) else np.longdouble)


def unit(dtype):
    return float(np.finfo(dtype).eps) / 2


def check(kind, a, b, c=None, *, storages=(DENSE,) * 4, run=estoc.gemm, alpha=1, beta=1):
    """Holds the bound of a sum in the operands' own type, and checks all memory."""
    inputs = [
        Guarded(kind, *pair)
        for pair in zip([a, b] if c is None else [a, b, c], storages, strict=False)
    ]
    exact, terms = alpha * (wider(a) @ wider(b)), abs(alpha) * (abs(a) @ abs(b))
    if c is not None:
        exact, terms = exact + beta * wider(c), terms + abs(beta * c)
    out = poisoned(kind, exact.shape, a.dtype, storages[3])
    run(*(one.array for one in inputs), out=out.array, alpha=alpha, beta=beta)
    steps = (a.shape[-1] + 8) * (3 if a.dtype.kind == "c" else 1)
    assert (abs(out.written_values() - exact) <= steps * unit(a.dtype) * terms).all()
    for one in inputs:
        one.assert_unchanged()


def candidates(*arrays, **keywords):
    """A function for each way to run the call, by name. Each block gets several tiles."""
    found = {}
    for operation in estoc.manifest.operations(kind="gemm"):
        try:
            explanation = estoc.explain(*arrays, operation=operation, max_sms=3, **keywords)
        except estoc.Error:
            continue
        for one in [explanation.chosen, *explanation.runners_up]:
            found.setdefault(operation.name + " swapped" * one.swap, (operation, one))
    return {
        label: lambda *given, operation=operation, one=one, **more: operation.run(
            *given, swap=one.swap, split_k=one.split_k, max_sms=3, **keywords, **more
        )
        for label, (operation, one) in found.items()
    }
