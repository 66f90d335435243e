"""The family of batches of tiny matrices, beside `torch.bmm`."""

import math
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor

import estoc
from family import ESTOC, Family, Workload, rotating
from gemm_case import is_close, sampled_rows
from gemm_families import BF16_TFLOPS, draw_size
from timing import rotation_length

TYPES = {"bf16": torch.bfloat16, "fp32": torch.float32, "fp64": torch.float64}


@dataclass(frozen=True)
class TinyCase:
    """`count` dense products of an m x k matrix and a k x n one."""

    dtype: torch.dtype
    count: int
    m: int
    n: int
    k: int
    b_by_columns: bool

    @staticmethod
    def parse(name: str) -> "TinyCase":
        """Reads a name such as `fp32 4096 of 8x8x4 a@b`. With no layout it is `a@w.T`."""
        type_name, count, _, sizes, *layout = name.split()
        m, n, k = map(int, sizes.split("x"))
        return TinyCase(TYPES[type_name], int(count), m, n, k, b_by_columns=not layout)

    @property
    def operations(self) -> int:
        return 2 * self.count * self.m * self.n * self.k

    @property
    def bytes_moved(self) -> int:
        return self.count * self.dtype.itemsize * ((self.m + self.n) * self.k + self.m * self.n)

    def operands(self) -> tuple[Tensor, Tensor, Tensor]:
        def batch(rows: int, columns: int) -> Tensor:
            return torch.randn(self.count, rows, columns, dtype=self.dtype, device="cuda")

        b = batch(self.n, self.k).mT if self.b_by_columns else batch(self.k, self.n)
        return batch(self.m, self.k), b, batch(self.m, self.n)

    def compile(self) -> None:
        a, b, out = self.operands()
        estoc.gemm(a, b, out=out)

    def load(self) -> Workload:
        sets = [self.operands() for _ in range(rotation_length(self.bytes_moved))]
        contenders = {
            ESTOC: rotating(lambda a, b, out: estoc.gemm(a, b, out=out), sets),
            "cuBLAS": rotating(lambda a, b, out: torch.bmm(a, b, out=out), sets),
        }
        a, b, out = sets[0]
        sample = sampled_rows(self.count)
        exact = a[sample].double() @ b[sample].double()
        # Sums of the result's own type are rounded at each step.
        slack = 1 if self.dtype.itemsize == 2 else 4 * self.k

        def is_right(name: str) -> bool:
            out.fill_(math.nan)
            contenders[name](0)
            return is_close(out[sample], exact, slack) and bool(out.isfinite().all())

        return Workload(contenders, len(sets), is_right)


def draw(random: Random) -> str:
    multiple = random.choice([1, 2, 4, 8])
    m, n, k = (draw_size(random, 3, 64, multiple) for _ in range(3))
    if random.random() < 0.5:
        n = k = m
    count = 3 * draw_size(random, 2**23, 2**25) // ((m + n) * k + m * n)
    layout = random.choice(["", " a@b"])
    return f"{random.choice(list(TYPES))} {count} of {m}x{n}x{k}{layout}"


# Memory sets the floor in every type.
FAMILIES = [Family("tiny_batched", 2.8, BF16_TFLOPS, TinyCase.parse, draw)]
