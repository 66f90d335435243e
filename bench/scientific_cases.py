"""The families of float32, float64, complex and tf32 GEMM, beside cuBLAS."""

from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Literal

import torch
from torch import Tensor

import estoc
from family import ESTOC, Family, Workload, rotating
from gemm_case import sampled_rows
from gemm_families import draw_size
from timing import rotation_length

FP32_TFLOPS, FP64_TFLOPS = 142, 64


@dataclass(frozen=True)
class Arithmetic:
    dtype: torch.dtype
    error: float
    """What the norm of the errors may be, as a share of the product's."""
    precision: Literal["full", "fast", "tf32"] = "full"


ARITHMETICS = {
    "fp32": Arithmetic(torch.float32, 3e-6),
    "fast": Arithmetic(torch.float32, 3e-6, "fast"),
    "tf32": Arithmetic(torch.float32, 1e-3, "tf32"),
    "c64": Arithmetic(torch.complex64, 3e-6),
    "fp64": Arithmetic(torch.float64, 1e-13),
    "c128": Arithmetic(torch.complex128, 1e-13),
}


@dataclass(frozen=True)
class ScientificCase:
    arithmetic: Arithmetic
    m: int
    n: int
    k: int

    @staticmethod
    def parse(name: str) -> "ScientificCase":
        """Reads a name such as `c64 4096x4096x4096`, whose sizes are MxNxK."""
        arithmetic, sizes = name.split()
        return ScientificCase(ARITHMETICS[arithmetic], *map(int, sizes.split("x")))

    @property
    def operations(self) -> int:
        return (8 if self.arithmetic.dtype.is_complex else 2) * self.m * self.n * self.k

    @property
    def input_bytes(self) -> int:
        return self.arithmetic.dtype.itemsize * (self.m + self.n) * self.k

    @property
    def bytes_moved(self) -> int:
        return self.input_bytes + self.arithmetic.dtype.itemsize * self.m * self.n

    def inputs(self) -> tuple[Tensor, Tensor]:
        a, w = (
            torch.randn(rows, self.k, dtype=self.arithmetic.dtype, device="cuda")
            for rows in (self.m, self.n)
        )
        return a, w.T

    def in_estoc(self, a: Tensor, b: Tensor) -> Tensor:
        result: Tensor = estoc.gemm(a, b, precision=self.arithmetic.precision)
        return result

    def in_cublas(self, a: Tensor, b: Tensor) -> Tensor:
        torch.backends.cuda.matmul.allow_tf32 = self.arithmetic.precision == "tf32"
        return a @ b

    def compile(self) -> None:
        self.in_estoc(*self.inputs())

    def load(self) -> Workload:
        inputs = [self.inputs() for _ in range(rotation_length(self.input_bytes))]
        contenders = {
            ESTOC: rotating(self.in_estoc, inputs),
            "cuBLAS": rotating(self.in_cublas, inputs),
        }
        (a, b), rows = inputs[0], sampled_rows(self.m)
        wide = torch.promote_types(a.dtype, torch.float64)
        exact = a[rows].to(wide) @ b.to(wide)

        def is_right(name: str) -> bool:
            return bool(
                (contenders[name](0)[rows] - exact).norm() <= self.arithmetic.error * exact.norm()
            )

        return Workload(contenders, len(inputs), is_right)


def draw(arithmetics: list[str], random: Random) -> str:
    m, n, k = (draw_size(random, 512, 6144, random.choice([1, 8, 128])) for _ in range(3))
    return f"{random.choice(arithmetics)} {m}x{n}x{k}"


FAMILIES = [
    Family("fp32", 2.0, FP32_TFLOPS, ScientificCase.parse, partial(draw, ["fp32", "fp32", "c64"])),
    Family("fp32_fast", 3.3, 2 * FP32_TFLOPS, ScientificCase.parse, partial(draw, ["fast"])),
    Family(
        "fp64_tf32", 1.0, FP64_TFLOPS, ScientificCase.parse, partial(draw, ["fp64", "c128", "tf32"])
    ),
]
