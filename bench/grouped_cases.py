"""The grouped family beside `torch._grouped_mm`, and the example's mixture-of-experts layer."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

import torch
from torch import Tensor
from torch.nn import functional

import estoc
from family import ESTOC, Family, Workload, rotating
from fused_cases import compiled
from gemm_case import ELEMENT_BYTES, is_close, sampled_rows
from gemm_families import BF16_TFLOPS, OPERATIONS, draw_size
from mixture_of_experts import Weights, layer, reference, route
from timing import rotation_length


def numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]


def normal(*shape: int) -> Tensor:
    return torch.randn(shape, dtype=torch.bfloat16, device="cuda")


@dataclass(frozen=True)
class GroupedCase:
    """Each group's rows are drawn evenly from none to twice the mean, then scaled to that mean."""

    groups: int
    mean_rows: int
    n: int
    k: int

    @property
    def rows(self) -> int:
        return self.groups * self.mean_rows

    @property
    def operations(self) -> int:
        return 2 * self.rows * self.n * self.k

    @property
    def input_bytes(self) -> int:
        return ELEMENT_BYTES * (self.rows + self.groups * self.n) * self.k

    @property
    def bytes_moved(self) -> int:
        return self.input_bytes + ELEMENT_BYTES * self.rows * self.n

    def inputs(self) -> tuple[Tensor, Tensor, Tensor]:
        totals = torch.rand(self.groups, dtype=torch.float64).cumsum(0)
        ends = (totals / totals[-1] * self.rows).round().to("cuda", torch.int32)
        return normal(self.rows, self.k), normal(self.groups, self.n, self.k).mT, ends

    def compile(self) -> None:
        estoc.grouped_gemm(*self.inputs())

    def load(self) -> Workload:
        inputs = [self.inputs() for _ in range(rotation_length(self.input_bytes))]
        functions: dict[str, Callable[..., Tensor]] = {
            ESTOC: estoc.grouped_gemm,
            "CUTLASS in torch": torch._grouped_mm,
        }
        a, b, ends = inputs[0]
        rows = sampled_rows(self.rows)
        groups = torch.searchsorted(ends, rows, right=True)
        exact = torch.stack(
            [a[row].double() @ b[group].double() for row, group in zip(rows, groups, strict=True)]
        )
        contenders = {name: rotating(one, inputs) for name, one in functions.items()}
        return Workload(
            contenders, len(inputs), lambda name: is_close(contenders[name](0)[rows], exact)
        )


def layer_in_torch(
    x: Tensor, router: Tensor, gate_and_up: Tensor, down: Tensor, top: int
) -> Tensor:
    """The example's layer, with the two inner matrices of each expert joined beforehand."""
    routing = route(torch.mm(x, router.T, out_dtype=torch.float32), top)
    gate, up = torch._grouped_mm(x[routing.tokens], gate_and_up.mT, routing.ends).chunk(2, 1)
    answers = torch._grouped_mm(functional.silu(gate) * up, down.mT, routing.ends)
    places = torch.empty_like(routing.slots).scatter(
        0, routing.slots, torch.arange(len(answers), device=x.device)
    )
    return (answers * routing.shares)[places].view(len(x), top, -1).sum(1).to(x.dtype)


@dataclass(frozen=True)
class LayerCase:
    top: int
    experts: int
    tokens: int
    width: int
    hidden: int

    @property
    def operations(self) -> int:
        return 2 * self.tokens * self.width * (3 * self.top * self.hidden + self.experts)

    @property
    def bytes_moved(self) -> int:
        return ELEMENT_BYTES * self.width * (2 * self.tokens + self.experts * (3 * self.hidden + 1))

    def inputs(self) -> tuple[Tensor, Weights]:
        return normal(self.tokens, self.width), Weights.random(
            self.experts, self.width, self.hidden, "cuda"
        )

    def compile(self) -> None:
        layer(*self.inputs(), self.top)

    def load(self) -> Workload:
        """The weights alone are several times the size of L2."""
        x, weights = self.inputs()
        joined = torch.cat([weights.gate, weights.up], 1)
        rows = sampled_rows(self.tokens)
        # The peer stores the inner products, and each is held to the layer that it computes.
        exact = {
            ESTOC: reference(x[rows], weights, self.top),
            "torch.compile": reference(x[rows], weights, self.top, stored=x.dtype),
        }
        contenders = {
            ESTOC: lambda _: layer(x, weights, self.top),
            "torch.compile": lambda _: compiled(layer_in_torch)(
                x, weights.router, joined, weights.down, self.top
            ),
        }
        return Workload(
            contenders, 1, lambda name: is_close(contenders[name](0)[rows], exact[name], slack=4)
        )


def draw_grouped(random: Random) -> str:
    while True:
        groups, rows = draw_size(random, 4, 256), draw_size(random, 4, 4096)
        n, k = (draw_size(random, 512, most, 128) for most in (16384, 8192))
        case = GroupedCase(groups, rows, n, k)
        if case.operations in OPERATIONS and case.bytes_moved < 2**31:
            return f"{groups} groups of ~{rows}x{n}x{k}"


def draw_layer(random: Random) -> str:
    top, experts = random.choice([(2, 8), (4, 32), (4, 64), (8, 128)])
    hidden = draw_size(random, 50_000 // experts, 120_000 // experts, 128)
    width = draw_size(random, 1536, 4096, 256)
    return f"{top} of {experts}, {draw_size(random, 512, 16384, 8)}x{width}x{hidden}"


FAMILIES = [
    Family("grouped", 1.08, BF16_TFLOPS, lambda name: GroupedCase(*numbers(name)), draw_grouped),
    Family("experts", 1.3, BF16_TFLOPS, lambda name: LayerCase(*numbers(name)), draw_layer),
]
