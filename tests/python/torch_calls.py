"""Calls of Estoc's on tensors, each beside the same function in PyTorch's own operations."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest
import torch
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

import estoc
from estoc import expr, linalg

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
ENDS = [5, 5, 17]
GATHER = [3, 0, 7, 7, 1, 2, 9, 4, 4, 4, 8, 6, 5, 0, 1, 2, 3, 9, 9, 9]
SCATTER = [(7 * row + 3) % 20 for row in range(20)]


@dataclass(frozen=True)
class Pair:
    own: Callable
    reference: Callable
    shapes: tuple
    dtype: torch.dtype = torch.float32
    usual: bool = False

    def inputs(self, requires_grad=True):
        generator = torch.Generator().manual_seed(0)
        return [
            torch.randn(shape, dtype=self.dtype, generator=generator)
            .to(DEVICE)
            .requires_grad_(requires_grad)
            for shape in self.shapes
        ]


def indices(values):
    return torch.tensor(values, device=DEVICE)


def by_rows(a, b, finish=lambda y, group: y):
    bounds = zip([0, *ENDS], ENDS, strict=False)
    parts = [finish(a[first:end] @ b[group], group) for group, (first, end) in enumerate(bounds)]
    return torch.cat([*parts, parts[0].new_zeros(len(a) - ENDS[-1], parts[0].shape[1])])


def by_k(a, b):
    return torch.stack(
        [a[:, first:end] @ b[first:end] for first, end in zip([0, *ENDS], ENDS, strict=False)]
    )


def definite(a):
    return a @ a.mH + 4 * torch.eye(a.shape[-1], device=a.device)


def every_function(f, y, z):
    """`f` is `expr`, or `functional` with what it lacks."""
    smooth = (
        f.exp(y / 9)
        + f.log(z * z + 1)
        - f.sqrt(abs(y) + 1)
        + f.tanh(y) * f.sigmoid(z)
        + (z * z + 1) ** (y / 9)
    )
    kinked = f.minimum(y, z) + 2 * f.maximum(y, -z) + f.clamp(y, min=-1) + f.relu(z) + f.silu(-y)
    return f.where((y > z) & ((z >= 1) == 0) | (y < -3), smooth, kinked) / (2 + z * z)


class Eager:
    silu = staticmethod(functional.silu)

    def __getattr__(self, name):
        return getattr(torch, name)


def same_call(
    name, *shapes, prepare=lambda *arrays: arrays, dtype=torch.float64, usual=False, **keywords
):
    stock = getattr(torch.linalg, name, None) or getattr(torch, name)
    return Pair(
        lambda *x: getattr(linalg, name)(*prepare(*x), **keywords),
        lambda *x: stock(*prepare(*x), **keywords),
        shapes,
        dtype,
        usual,
    )


def triangular(a, b):
    return a + 4 * torch.eye(a.shape[-1], device=a.device), b


GEOMETRY = {"stride": 2, "padding": 1, "groups": 2}
CONV = ((2, 4, 7, 6), (6, 2, 3, 3))
C128 = torch.complex128

DIFFERENTIABLE = {
    "gemm": Pair(
        lambda x, w, c: estoc.gemm(x, w.T, c, alpha=2, beta=-3),
        lambda x, w, c: 2 * x @ w.T - 3 * c,
        ((2, 5, 8), (6, 8), (6,)),
        usual=True,
    ),
    "broadcast batches": Pair(estoc.gemm, torch.matmul, ((3, 1, 4, 5), (2, 5, 6))),
    "vector by batch": Pair(estoc.gemm, torch.matmul, ((5,), (2, 5, 6))),
    "batch by vector": Pair(estoc.gemm, torch.matmul, ((2, 4, 5), (5,))),
    "two vectors": Pair(estoc.gemm, torch.matmul, ((5,), (5,))),
    "one array twice": Pair(lambda a: estoc.gemm(a, a, a), lambda a: a @ a + a, ((6, 6),)),
    "complex": Pair(
        lambda a, b, c: estoc.gemm(a, b.mH, c, alpha=1 + 2j, beta=3j),
        lambda a, b, c: (1 + 2j) * a @ b.mH + 3j * c,
        ((4, 5), (6, 5), (4, 1)),
        C128,
    ),
    "bias and GELU": Pair(
        lambda x, w, bias: estoc.gemm(x, w, epilogue=lambda y, b: expr.gelu(y + b), args=(bias,)),
        lambda x, w, bias: functional.gelu(x @ w + bias),
        ((5, 8), (8, 6), (6,)),
        usual=True,
    ),
    "captured arrays": Pair(
        lambda x, w, z: estoc.gemm(x, w, epilogue=lambda y: expr.exp(z) - 2 * y),
        lambda x, w, z: z.exp() - 2 * x @ w,
        ((5, 8), (8, 6), (5, 1)),
    ),
    "an array on the left": Pair(
        lambda x, w, z: estoc.gemm(
            x, w, epilogue=lambda y: expr.where(z > y, z - y, z * y) + z / (y * y + 1)
        ),
        lambda x, w, z: torch.where(z > (y := x @ w), z - y, z * y) + z / (y * y + 1),
        ((5, 8), (8, 6), (5, 1)),
    ),
    "a scalar array": Pair(
        lambda x, w, s: estoc.gemm(x, w, epilogue=lambda y, s, t: y * s + t, args=(s, 0.5)),
        lambda x, w, s: x @ w * s + 0.5,
        ((5, 8), (8, 6), ()),
    ),
    "every function": Pair(
        lambda x, w, z: estoc.gemm(x, w, epilogue=lambda y: every_function(expr, y, z + 0 * y)),
        lambda x, w, z: every_function(Eager(), x @ w, z),
        ((5, 8), (8, 6), (5, 6)),
    ),
    "two products": Pair(
        lambda x, g, u: estoc.gemm(
            x, (g, u), epilogue=lambda g, u: (expr.silu(g) * u, expr.gelu_tanh(u))
        ),
        lambda x, g, u: (
            functional.silu(x @ g) * (x @ u),
            functional.gelu(x @ u, approximate="tanh"),
        ),
        ((5, 8), (8, 6), (8, 6)),
    ),
    "beside an index": Pair(
        lambda x, w: estoc.gemm(x, w, epilogue=lambda y: (y, expr.argmax(y, axis=1))),
        lambda x, w: (x @ w, (x @ w).argmax(1)),
        ((5, 8), (8, 6)),
    ),
    "groups of rows": Pair(
        lambda a, b: estoc.grouped_gemm(a, b, indices(ENDS)), by_rows, ((20, 8), (3, 8, 6))
    ),
    "routed experts": Pair(
        lambda a, b, bias: estoc.grouped_gemm(
            a,
            b,
            indices(ENDS),
            gather=indices(GATHER),
            scatter=indices(SCATTER),
            epilogue=lambda y, own: expr.sqrt(abs(y)) * own,
            args=(estoc.per_group(bias),),
        ),
        lambda a, b, bias: by_rows(a[GATHER], b, lambda y, group: y.abs().sqrt() * bias[group])[
            indices(SCATTER).argsort()
        ],
        ((10, 8), (3, 8, 6), (3, 6)),
        usual=True,
    ),
    "groups of K": Pair(
        lambda a, b: estoc.grouped_gemm(a, b, indices(ENDS)), by_k, ((4, 20), (20, 6))
    ),
    "a list": Pair(
        lambda a, b, c, d: estoc.grouped_gemm([a, c], [b, d], epilogue=expr.tanh),
        lambda a, b, c, d: [(a @ b).tanh(), (c @ d).tanh()],
        ((3, 4), (4, 5), (6, 7), (7, 2)),
    ),
    "conv": Pair(
        lambda x, w, bias: estoc.conv(x, w, bias, epilogue=expr.relu, **GEOMETRY),
        lambda x, w, bias: functional.conv2d(x, w, bias, **GEOMETRY).relu(),
        (*CONV, (6,)),
        usual=True,
    ),
    "conv of one image": Pair(
        lambda x, w, bias: estoc.conv(x, w, bias, padding="same"),
        lambda x, w, bias: functional.conv1d(functional.pad(x, (1, 2)), w, bias),
        ((3, 9), (5, 3, 4), (5,)),
    ),
    "transposed conv": Pair(
        lambda w, dy, bias: estoc.conv_grad_input((2, 4, 7, 5), w, dy, bias, **GEOMETRY),
        lambda w, dy, bias: functional.conv_transpose2d(dy, w, bias, **GEOMETRY),
        (CONV[1], (2, 6, 4, 3), (4,)),
    ),
    "weight gradient": Pair(
        lambda x, dy: estoc.conv_grad_weight(x, CONV[1], dy, **GEOMETRY),
        lambda x, dy: torch.nn.grad.conv2d_weight(x, CONV[1], dy, **GEOMETRY),
        (CONV[0], (2, 6, 4, 3)),
    ),
    "cholesky": same_call("cholesky", (2, 5, 5), prepare=lambda a: [definite(a)], usual=True),
    "upper cholesky_ex": same_call(
        "cholesky_ex", (5, 5), prepare=lambda a: [definite(a)], dtype=C128, upper=True
    ),
    "cholesky_solve": same_call(
        "cholesky_solve", (2, 5, 3), (5, 5), prepare=lambda b, a: (b, triangular(a, b)[0].tril())
    ),
    "upper cholesky_solve": same_call(
        "cholesky_solve",
        (5, 3),
        (5, 5),
        prepare=lambda b, a: (b, torch.linalg.cholesky(definite(a), upper=True)),
        dtype=C128,
        upper=True,
    ),
    "solve": same_call("solve", (2, 5, 5), (5, 3), prepare=triangular, usual=True),
    "solve for vectors": same_call("solve_ex", (5, 5, 5), (5, 5), prepare=triangular, dtype=C128),
    "solve on the right": same_call(
        "solve", (5, 5), (2, 3, 5), prepare=triangular, dtype=C128, left=False
    ),
    "solve_triangular": same_call(
        "solve_triangular", (5, 5), (2, 5, 3), prepare=triangular, upper=True
    ),
    "unit triangle": same_call(
        "solve_triangular", (5, 5), (3, 5), dtype=C128, upper=False, left=False, unitriangular=True
    ),
    "inv": same_call("inv", (2, 5, 5), prepare=lambda a: triangular(a, a)[:1], dtype=C128),
    "lu_solve": same_call(
        "lu_solve",
        (5, 5),
        (5, 3),
        prepare=lambda a, b: (*torch.linalg.lu_factor(a.detach()), b),
        dtype=C128,
        adjoint=True,
    ),
}


class Calls(TorchDispatchMode):
    """Notes the calls of Estoc's operators."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, _types, arguments=(), keywords=None):
        if operator.namespace == "estoc":
            self.seen.append((operator, arguments))
        return operator(*arguments, **keywords or {})


def each_of(pairs):
    """Those that are not `usual` are for the long sweep."""
    cases = [
        pytest.param(pair, id=name, marks=[] if pair.usual else pytest.mark.full)
        for name, pair in pairs.items()
    ]
    return pytest.mark.parametrize("pair", cases)


def as_list(results):
    return list(results) if isinstance(results, (tuple, list)) else [results]


def widened(inputs):
    return [
        x.detach().to(torch.promote_types(x.dtype, torch.float64)).requires_grad_() for x in inputs
    ]


def results_and_gradients(function, inputs):
    """The gradients are of a fixed mixture of all the results that have one."""
    results = as_list(function(*inputs))
    loss = 0
    for result in results:
        if result.is_floating_point() or result.is_complex():
            weights = torch.arange(result.numel(), device=result.device).view(result.shape) % 7 - 3
            loss = loss + (result * weights * (1 + 2j if result.is_complex() else 1)).real.sum()
    return [*results, *torch.autograd.grad(loss, inputs, allow_unused=True, materialize_grads=True)]


def assert_near(found, expected, dtype, roundings=64):
    """Each within so many roundings of its greatest element."""
    assert len(found) == len(expected)
    for own, exact in zip(found, expected, strict=True):
        assert own.shape == exact.shape
        bound = roundings * torch.finfo(dtype).eps * exact.detach().abs().max()
        assert (own.detach() - exact.detach()).abs().max() <= bound
