"""The families of narrow formats: 8-bit operands, 4-bit weights, and 2:4 sparsity."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from random import Random
from typing import Any

import torch
from torch import Tensor

import estoc
from family import ESTOC, Family, Workload
from gemm_case import is_close, sampled_rows
from gemm_families import BF16_TFLOPS, draw_size
from timing import rotation_length

EIGHT_BIT_TFLOPS = 1600
GROUP = 128


@dataclass(frozen=True)
class Operands:
    """One set, as Estoc takes it. Each peer has the same values in its own form."""

    a: Any
    b: Any
    peers: dict[str, Callable[[], Tensor]]
    exact: Callable[[Tensor], Tensor]
    """Gives those rows of the product in float64."""


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


def scales(*shape: int) -> Tensor:
    return torch.rand(shape, device="cuda") + 0.5


def each_element(scale: Tensor, like: Tensor) -> Tensor:
    """A side with one scale, or one for each element, is not in blocks."""
    scale = scale if scale.ndim else scale.view(1, 1)
    for axis, side in enumerate(like.shape):
        if scale.shape[axis] not in (1, side):
            scale = scale.repeat_interleave(GROUP, axis).narrow(axis, 0, side)
    return scale.double().expand(like.shape)


def fp8(form: str, m: int, n: int, k: int) -> Operands:
    a, b = (normal(rows, k).to(torch.float8_e4m3fn) for rows in (m, n))
    b = b.T
    blocks: tuple[Any, Any] = None, None
    if form == "tensor":
        of_a, of_b = scales(), scales()
    elif form == "row":
        of_a, of_b = scales(m, 1), scales(1, n)
    else:
        of_a, of_b = scales(k // GROUP, m).T, scales(n // GROUP, k // GROUP).T
        blocks = (1, GROUP), (GROUP, GROUP)
    return Operands(
        estoc.scaled(a, of_a, blocks[0]),
        estoc.scaled(b, of_b, blocks[1]),
        {"torch._scaled_mm": partial(torch._scaled_mm, a, b, of_a, of_b, out_dtype=torch.bfloat16)},
        lambda rows: (
            (a.double() * each_element(of_a, a))[rows] @ (b.double() * each_element(of_b, b))
        ),
    )


def int8(m: int, n: int, k: int) -> Operands:
    a, w = ((normal(rows, k) * 32).clamp(-127, 127).to(torch.int8) for rows in (m, n))
    peers: dict[str, Callable[[], Tensor]] = {"torch._int_mm": partial(torch._int_mm, a, w.T)}
    return Operands(a, w.T, peers, lambda rows: a[rows].double() @ w.T.double())


def int4(m: int, n: int, k: int) -> Operands:
    a, scale = normal(m, k), scales(k // GROUP, n).bfloat16()
    q = (normal(n, k) * 3).round().clamp(-8, 7).to(torch.int8).T
    w = (q * scale.repeat_interleave(GROUP, 0)).T.contiguous().T
    peers: dict[str, Callable[[], Tensor]] = {"cuBLAS in bf16": partial(torch.mm, a, w)}
    if m <= 16:
        codes = (q.T + 8).to(torch.uint8)
        tiled = torch._convert_weight_to_int4pack(codes[:, ::2] << 4 | codes[:, 1::2], 8)
        with_zeros = torch.stack([scale, torch.zeros_like(scale)], -1)
        peers["torch int4"] = partial(torch._weight_int4pack_mm, a, tiled, GROUP, with_zeros)
    return Operands(a, estoc.pack_int4(q, scale), peers, lambda rows: a[rows].double() @ w.double())


def sparse(m: int, n: int, k: int) -> Operands:
    fours = normal(m, k // 4, 4)
    a = fours.scatter(-1, torch.rand_like(fours).argsort()[..., :2], 0).view(m, k)
    b = normal(n, k).T
    compressed = torch._cslt_compress(a)
    best = torch._cslt_sparse_mm_search(compressed, b)
    peers: dict[str, Callable[[], Tensor]] = {
        "cuSPARSELt": partial(torch._cslt_sparse_mm, compressed, b, alg_id=best)
    }
    return Operands(estoc.compress_2_4(a), b, peers, lambda rows: a[rows].double() @ b.double())


@dataclass(frozen=True)
class Format:
    make: Callable[[int, int, int], Operands]
    a_bytes: float
    b_bytes: float
    out_bytes: int = 2


FORMATS = {
    **{
        f"fp8 {form}-scaled": Format(partial(fp8, form), 1, 1)
        for form in ("tensor", "row", "block")
    },
    "int8": Format(int8, 1, 1, 4),
    "int4": Format(int4, 2, 1 / 2 + 2 / GROUP),
    "2:4": Format(sparse, 1 + 1 / 8, 2),
}


@dataclass(frozen=True)
class NarrowCase:
    format: Format
    m: int
    n: int
    k: int

    @staticmethod
    def parse(name: str) -> "NarrowCase":
        """Reads a name such as `fp8 row-scaled 64x4096x7168`, whose sizes are MxNxK."""
        form, sizes = name.rsplit(maxsplit=1)
        return NarrowCase(FORMATS[form], *map(int, sizes.split("x")))

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k

    @property
    def input_bytes(self) -> int:
        return int((self.format.a_bytes * self.m + self.format.b_bytes * self.n) * self.k)

    @property
    def bytes_moved(self) -> int:
        return self.input_bytes + self.format.out_bytes * self.m * self.n

    def operands(self) -> Operands:
        return self.format.make(self.m, self.n, self.k)

    def compile(self) -> None:
        operands = self.operands()
        estoc.gemm(operands.a, operands.b)

    def load(self) -> Workload:
        sets = [self.operands() for _ in range(rotation_length(self.input_bytes))]
        calls: list[dict[str, Callable[[], Any]]] = [
            {ESTOC: partial(estoc.gemm, one.a, one.b), **one.peers} for one in sets
        ]

        def run(name: str, call: int) -> Any:
            return calls[call % len(calls)][name]()

        rows = sampled_rows(self.m)
        exact = sets[0].exact(rows)
        return Workload(
            {name: partial(run, name) for name in calls[0]},
            len(sets),
            lambda name: is_close(run(name, 0)[rows], exact, slack=1 if name == ESTOC else 4),
        )


def draw(forms: list[str], fewest_rows: int, random: Random) -> str:
    """A layer's weights, and any number of tokens. A sparse layer has them the other way round."""
    form = random.choice(forms)
    tokens = draw_size(random, fewest_rows, 8192, fewest_rows)
    n, k = (draw_size(random, 2048, 16384, 512) for _ in range(2))
    return f"{form} {n}x{tokens}x{k}" if form == "2:4" else f"{form} {tokens}x{n}x{k}"


FAMILIES = [
    Family(
        "eight_bit", 1.05, EIGHT_BIT_TFLOPS, NarrowCase.parse, partial(draw, [*FORMATS][:4], 32)
    ),
    Family("int4", 1.35, BF16_TFLOPS, NarrowCase.parse, partial(draw, ["int4"], 1)),
    Family("sparse", 1.2, 2 * BF16_TFLOPS, NarrowCase.parse, partial(draw, ["2:4"], 16)),
]
