"""The fused family: a GEMM and what follows it, beside cuBLASLt and `torch.compile`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

import estoc
from estoc import expr
from family import ESTOC, Family, Workload, rotating
from gemm_case import ELEMENT_BYTES, is_close, matrices, sampled_rows
from gemm_families import BF16_TFLOPS, OPERATIONS, draw_size
from timing import rotation_length

Function = Callable[[Tensor, Tensor, Tensor], Tensor]
"""Takes the activations, the weights, and a second matrix of weights or a vector."""


def swiglu(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return functional.silu(x @ gate) * (x @ up)


def bias_gelu(x: Tensor, w: Tensor, bias: Tensor) -> Tensor:
    return functional.gelu(x @ w + bias)


def distances(x: Tensor, centres: Tensor, norms: Tensor) -> Tensor:
    return norms - 2 * (x @ centres)


def nearest(x: Tensor, centres: Tensor, norms: Tensor) -> Tensor:
    return distances(x, centres, norms).argmin(1)


IN_TORCH: dict[str, Function] = {"swiglu": swiglu, "bias-gelu": bias_gelu, "nearest": nearest}
IN_ESTOC: dict[str, Function] = {
    "swiglu": lambda x, gate, up: estoc.gemm(x, (gate, up), epilogue=lambda g, u: expr.silu(g) * u),
    "bias-gelu": lambda x, w, bias: estoc.gemm(
        x, w, epilogue=lambda y, b: expr.gelu(y + b), args=(bias,)
    ),
    "nearest": lambda x, w, norms: estoc.gemm(
        x, w, epilogue=lambda y, n: expr.argmin(n - 2 * y, axis=1), args=(norms,)
    ),
}


@cache
def compiled(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """It makes kernels for each shape."""
    torch._dynamo.config.recompile_limit = 1000
    return torch.compile(function, dynamic=False)


@dataclass(frozen=True)
class FusedCase:
    kind: str
    m: int
    n: int
    k: int

    @staticmethod
    def parse(name: str) -> "FusedCase":
        """Reads a name such as `swiglu 16x14336x4096`, whose sizes are MxNxK."""
        kind, sizes = name.split()
        return FusedCase(kind, *map(int, sizes.split("x")))

    @property
    def products(self) -> int:
        return 2 if self.kind == "swiglu" else 1

    @property
    def operations(self) -> int:
        return 2 * self.products * self.m * self.n * self.k

    @property
    def input_bytes(self) -> int:
        return ELEMENT_BYTES * (self.m + self.products * self.n) * self.k

    @property
    def bytes_moved(self) -> int:
        return self.input_bytes + self.m * (8 if self.kind == "nearest" else ELEMENT_BYTES * self.n)

    def inputs(self, count: int) -> list[tuple[Tensor, Tensor, Tensor]]:
        def weights() -> list[Tensor]:
            return matrices(
                count, (self.k, self.n), torch.bfloat16, by_columns=True, fill=torch.randn
            )

        x, w = matrices(count, (self.m, self.k), torch.bfloat16, fill=torch.randn), weights()
        if self.kind == "swiglu":
            third = weights()
        elif self.kind == "nearest":
            third = [one.float().square().sum(0) for one in w]
        else:
            third = [torch.randn_like(one[0]) for one in w]
        return list(zip(x, w, third, strict=True))

    def compile(self) -> None:
        IN_ESTOC[self.kind](*self.inputs(1)[0])

    def load(self) -> Workload:
        inputs = self.inputs(rotation_length(self.input_bytes))
        functions = {ESTOC: IN_ESTOC[self.kind], "torch.compile": compiled(IN_TORCH[self.kind])}
        if self.kind == "bias-gelu":
            functions["cuBLASLt"] = lambda x, w, bias: torch._addmm_activation(
                bias, x, w, use_gelu=True
            )
        rows = sampled_rows(self.m)
        x, w, third = inputs[0]
        exact = x[rows].double(), w.double(), third.double()

        def is_right(name: str) -> bool:
            found = functions[name](x, w, third)[rows]
            # The peers round the product before they use it.
            if self.kind != "nearest":
                return is_close(found, IN_TORCH[self.kind](*exact), slack=1 if name == ESTOC else 8)
            every = distances(*exact)
            excess = every.gather(1, found[:, None]) - every.amin(1, keepdim=True)
            return bool((excess <= self.k * (2**-16 if name == ESTOC else 2**-5)).all())

        return Workload(
            {name: rotating(one, inputs) for name, one in functions.items()}, len(inputs), is_right
        )


def draw(random: Random) -> str:
    """As the list has them: long and short K, few rows, and searches."""
    while True:
        kind = random.choice(["swiglu", "swiglu", "bias-gelu", "bias-gelu", "nearest"])
        few = kind != "nearest" and random.random() < 0.25
        m = draw_size(random, 1, 64) if few else draw_size(random, 4096, 65536, 8)
        n = draw_size(random, 4096 if few else 512, 32768, 64)
        k = draw_size(
            random, *((2048, 8192) if few else (64, 256) if kind == "nearest" else (128, 4096)), 64
        )
        if (few or FusedCase(kind, m, n, k).operations in OPERATIONS) and m * n <= 2**30:
            return f"{kind} {m}x{n}x{k}"


FAMILIES = [Family("fused", 1.6, BF16_TFLOPS, FusedCase.parse, draw)]
