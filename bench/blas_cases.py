"""SYRK and TRMM beside cuBLAS's own routines, or in bf16 beside its full GEMM."""

import ctypes
from dataclasses import dataclass
from functools import partial
from random import Random

import torch
from torch import Tensor

import estoc
from family import ESTOC, Family, Workload, rotating
from gemm_case import sampled_rows
from gemm_families import BF16_TFLOPS, draw_size
from scientific_cases import FP32_TFLOPS, FP64_TFLOPS
from timing import rotation_length

TYPES = {"bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}

# cuBLAS stores by columns, so it sees each matrix transposed.
UPPER, TRANSPOSED, RIGHT, PLAIN = 1, 1, 1, 0


@dataclass(frozen=True)
class BlasCase:
    routine: str
    dtype: torch.dtype
    n: int

    @staticmethod
    def parse(name: str) -> "BlasCase":
        """Reads a name such as `syrk fp32 8192`, whose matrices are all square."""
        routine, type_name, n = name.split()
        return BlasCase(routine, TYPES[type_name], int(n))

    @property
    def operations(self) -> int:
        return self.n**3

    @property
    def bytes_moved(self) -> int:
        return self.dtype.itemsize * self.n**2 * (3 if self.routine == "syrk" else 5) // 2

    def inputs(self) -> list[Tensor]:
        """a, b and out."""
        return [torch.randn(self.n, self.n, dtype=self.dtype, device="cuda") for _ in range(3)]

    def in_estoc(self, a: Tensor, b: Tensor, out: Tensor) -> Tensor:
        if self.routine == "syrk":
            estoc.syrk(a, out=out)
        else:
            estoc.trmm(a, b, out=out)
        return out

    def in_cublas(self, a: Tensor, b: Tensor, out: Tensor) -> Tensor:
        torch.backends.cuda.matmul.allow_tf32 = False
        if self.dtype == torch.bfloat16:
            return torch.mm(a, a.T if self.routine == "syrk" else b, out=out)
        letter, real = (
            ("S", ctypes.c_float) if self.dtype == torch.float32 else ("D", ctypes.c_double)
        )
        one, zero, n = ctypes.byref(real(1)), ctypes.byref(real(0)), self.n
        left, right, result = (ctypes.c_void_p(each.data_ptr()) for each in (a, b, out))
        arguments: tuple[object, ...] = (UPPER, TRANSPOSED, n, n, one, left, n, zero)
        if self.routine == "trmm":
            arguments = RIGHT, UPPER, PLAIN, PLAIN, n, n, one, left, n, right, n
        routine = ctypes.CDLL("libcublas.so.13")[f"cublas{letter}{self.routine}_v2"]
        routine(ctypes.c_void_p(torch.cuda.current_blas_handle()), *arguments, result, n)  # type: ignore[no-untyped-call]
        return out

    def compile(self) -> None:
        self.in_estoc(*self.inputs())

    def load(self) -> Workload:
        inputs = [self.inputs() for _ in range(rotation_length(self.bytes_moved))]
        contenders = {
            ESTOC: rotating(self.in_estoc, inputs),
            "cuBLAS": rotating(self.in_cublas, inputs),
        }
        (a, b, out), rows = inputs[0], sampled_rows(self.n)
        lower = torch.arange(self.n, device="cuda") <= rows[:, None]
        if self.routine == "trmm":
            a.tril_()
        exact = a[rows].double() @ (a.T if self.routine == "syrk" else b).double()
        kept = lower | (self.routine == "trmm")

        def is_right(name: str) -> bool:
            out.zero_()
            error = ((contenders[name](0)[rows] - exact) * kept).norm()
            share = max(
                torch.finfo(self.dtype).eps * (1 if self.dtype.itemsize == 2 else 32), 1e-13
            )
            return bool(error <= share * exact.norm())

        return Workload(contenders, len(inputs), is_right)


def draw(type_name: str, random: Random) -> str:
    return f"{random.choice(['syrk', 'trmm'])} {type_name} {draw_size(random, 2048, 10000, 8)}"


FAMILIES = [
    Family(f"blas_{name}", bar, peak, BlasCase.parse, partial(draw, name))
    for name, bar, peak in [
        ("bf16", 1.7, BF16_TFLOPS),
        ("fp32", 2.0, FP32_TFLOPS),
        ("fp64", 1.0, FP64_TFLOPS),
    ]
]
