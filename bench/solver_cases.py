"""The families of factorisations and triangular solves, beside the libraries that PyTorch calls."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor

from estoc import linalg
from family import ESTOC, Family, Workload, rotating
from gemm_case import sampled_rows
from gemm_families import draw_size
from scientific_cases import FP32_TFLOPS, FP64_TFLOPS
from timing import rotation_length

TYPES = {"fp32": torch.float32, "fp64": torch.float64}
PROBES = 4


def cholesky_times(results: Sequence[Tensor], probes: Tensor) -> Tensor:
    lower = results[0].double()
    return lower @ (lower.mT @ probes)


def lu_times(results: Sequence[Tensor], probes: Tensor) -> Tensor:
    permutation, lower, upper = torch.lu_unpack(results[0].double(), results[1])
    return permutation @ (lower @ (upper @ probes))


def qr_times(results: Sequence[Tensor], probes: Tensor) -> Tensor:
    packed, tau = (each.double() for each in results)
    return torch.ormqr(packed, tau, packed.triu() @ probes)


@dataclass(frozen=True)
class Routine:
    function: str
    """Its name in `estoc.linalg`."""
    in_pytorch: Callable[..., Any]
    thirds: int
    """Its operations, in thirds of n cubed."""
    factors_times: Callable[[Sequence[Tensor], Tensor], Tensor] | None
    """Multiplies some vectors by the product of its results. A solve has none."""


ROUTINES = {
    "cholesky": Routine("cholesky_ex", torch.linalg.cholesky_ex, 1, cholesky_times),
    "lu": Routine("lu_factor_ex", torch.linalg.lu_factor_ex, 2, lu_times),
    "geqrf": Routine("geqrf", torch.geqrf, 4, qr_times),
    "trsm": Routine("solve_triangular", torch.linalg.solve_triangular, 3, None),
}


@dataclass(frozen=True)
class SolverCase:
    """`count` square matrices, stored by rows. For `trsm`, each has n right-hand sides."""

    routine: str
    dtype: torch.dtype
    count: int
    n: int

    @staticmethod
    def parse(name: str) -> "SolverCase":
        """Reads a name such as `lu fp32 4096 of 64x64`."""
        routine, type_name, count, _, sizes = name.split()
        return SolverCase(routine, TYPES[type_name], int(count), int(sizes.split("x")[0]))

    @property
    def operations(self) -> int:
        return self.count * ROUTINES[self.routine].thirds * self.n**3 // 3

    @property
    def bytes_moved(self) -> int:
        return (3 if self.routine == "trsm" else 2) * self.count * self.dtype.itemsize * self.n**2

    @property
    def peak_tflops(self) -> float:
        return FP32_TFLOPS if self.dtype == torch.float32 else FP64_TFLOPS

    @property
    def options(self) -> dict[str, bool]:
        return {"upper": False} if self.routine == "trsm" else {}

    def normal(self) -> Tensor:
        return torch.randn(self.count, self.n, self.n, dtype=self.dtype, device="cuda")

    def inputs(self) -> list[Tensor]:
        a = self.normal()
        if self.routine == "cholesky":
            a = (a @ a.mT).div_(self.n)
            a.diagonal(0, -2, -1).add_(1)
        if self.routine != "trsm":
            return [a]
        # A triangle of normal numbers alone would make the solution overflow.
        a.tril_().div_(math.sqrt(2 * self.n)).diagonal(0, -2, -1).abs_().add_(1)
        return [a, self.normal()]

    def in_estoc(self, inputs: Sequence[Tensor], out: Any = None) -> Any:
        return getattr(linalg, ROUTINES[self.routine].function)(*inputs, out=out, **self.options)

    def in_peer(self, library: str, inputs: Sequence[Tensor], _out: Any) -> Any:
        torch.backends.cuda.preferred_linalg_library(library)
        try:
            return ROUTINES[self.routine].in_pytorch(*inputs, **self.options)
        finally:
            torch.backends.cuda.preferred_linalg_library("default")

    def workspace_bytes(self) -> int:
        function = ROUTINES[self.routine].function
        return linalg.explain(function, *self.inputs(), **self.options).workspace_bytes

    def compile(self) -> None:
        self.in_estoc([self.normal()] * (2 if self.routine == "trsm" else 1))

    def relative_errors(self, inputs: Sequence[Tensor], results: Sequence[Tensor]) -> Tensor:
        """The residual of each matrix along a few random vectors, which is cheap at any size."""
        probes = torch.randn(self.n, PROBES, dtype=torch.float64, device="cuda")
        expected = inputs[-1].double() @ probes
        if factors_times := ROUTINES[self.routine].factors_times:
            found = factors_times(results, probes)
        else:
            found = inputs[0].double() @ (results[0].double() @ probes)
        return ((found - expected).square().sum((1, 2)) / expected.square().sum((1, 2))).sqrt()

    def load(self) -> Workload:
        all_inputs = (self.inputs() for _ in range(rotation_length(self.bytes_moved)))
        sets = [(inputs, self.in_estoc(inputs)) for inputs in all_inputs]
        peers = {"cuSOLVER/cuBLAS": rotating(partial(self.in_peer, "cusolver"), sets)}
        if self.routine == "lu" and self.count > 1 and torch.cuda.has_magma:
            peers["MAGMA"] = rotating(partial(self.in_peer, "magma"), sets)
        contenders = {ESTOC: rotating(self.in_estoc, sets)} | peers
        (inputs, out), sample = sets[0], sorted(set(sampled_rows(self.count).tolist()))

        def is_right(name: str) -> bool:
            for each in as_list(out):
                each.fill_(math.nan if each.is_floating_point() else -1)
            results = as_list(contenders[name](0))
            if not all(each.isfinite().all() for each in results) or not self.has_pivots(results):
                return False
            errors = self.relative_errors(
                [each[sample] for each in inputs], [each[sample] for each in results]
            )
            return bool((errors <= (30 + self.n) * torch.finfo(self.dtype).eps / 2).all())

        return Workload(contenders, len(sets), is_right, profiled=frozenset(peers))

    def has_pivots(self, results: Sequence[Tensor]) -> bool:
        """Whether any that it gives are rows of the matrix. PyTorch does not survive others."""
        return self.routine != "lu" or bool(((results[1] >= 1) & (results[1] <= self.n)).all())


def as_list(results: Tensor | Sequence[Tensor]) -> list[Tensor]:
    return [results] if isinstance(results, Tensor) else list(results)


def name_case(random: Random, count: int, n: int) -> str:
    return f"{random.choice(list(ROUTINES))} {random.choice(list(TYPES))} {count} of {n}x{n}"


def draw_batch(random: Random) -> str:
    n = draw_size(random, 3, 1024, random.choice([1, 1, 4, 8]))
    return name_case(random, max(32, draw_size(random, 2**23, 2**25) // n**2), n)


def draw_large(random: Random) -> str:
    return name_case(random, 1, draw_size(random, 1024, 16384, random.choice([1, 8, 128])))


BATCHED, LARGE = FAMILIES = [
    Family(name, bar, lambda case: case.peak_tflops, SolverCase.parse, draw)
    for name, bar, draw in [
        ("batched_solvers", 4.5, draw_batch),
        ("large_solvers", 1.5, draw_large),
    ]
]
