"""A 16-bit GEMM as a benchmark case: its operands, its peers and the check of its result."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

import estoc
from family import ESTOC, Contender, Workload
from matrix_copy import copy_matrix
from timing import rotation_length

TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}
ELEMENT_BYTES = 2
ALIGNED_ELEMENTS = 16 // ELEMENT_BYTES
SAMPLED_ROWS = 64

# Whether a and b are stored by columns. A case that names no layout is `a@w.T`.
LAYOUTS = {
    "": (False, True),
    "a@b": (False, False),
    "a.T@b": (True, False),
    "a.T@w.T": (True, True),
}

Multiply = Callable[[Tensor, Tensor, Tensor], object]


def round_up(value: int, multiple: int) -> int:
    return math.ceil(value / multiple) * multiple


def matrices(
    count: int,
    shape: tuple[int, int],
    dtype: torch.dtype,
    *,
    by_columns: bool = False,
    fill: Callable[..., Tensor] = torch.empty,
) -> list[Tensor]:
    """Makes dense matrices in one allocation, each aligned as an allocation of its own would be."""
    rows, columns = shape
    storage = fill((count, round_up(rows * columns, 256)), dtype=dtype, device="cuda")
    strides = (1, rows) if by_columns else (columns, 1)
    return [flat.as_strided(shape, strides) for flat in storage]


@dataclass(frozen=True)
class GemmCase:
    """An m x k matrix times a k x n matrix, into one that is stored by rows."""

    dtype: torch.dtype
    m: int
    n: int
    k: int
    a_by_columns: bool
    b_by_columns: bool

    @staticmethod
    def parse(name: str) -> "GemmCase":
        """Reads a name such as `bf16 512x4096x1024 a.T@b`, whose sizes are MxNxK."""
        type_name, sizes, *layout = name.split()
        m, n, k = map(int, sizes.split("x"))
        return GemmCase(TYPES[type_name], m, n, k, *LAYOUTS["".join(layout)])

    @property
    def operations(self) -> int:
        return 2 * self.m * self.n * self.k

    @property
    def input_bytes(self) -> int:
        return ELEMENT_BYTES * (self.m + self.n) * self.k

    @property
    def output_bytes(self) -> int:
        return ELEMENT_BYTES * self.m * self.n

    @property
    def bytes_moved(self) -> int:
        return self.input_bytes + self.output_bytes

    def padded_sizes(self) -> tuple[int, int, int]:
        """Rounds up each of m, n and k that is the length of some operand's stored rows."""
        k_is_contiguous = self.b_by_columns or not self.a_by_columns
        return (
            round_up(self.m, ALIGNED_ELEMENTS if self.a_by_columns else 1),
            round_up(self.n, ALIGNED_ELEMENTS),
            round_up(self.k, ALIGNED_ELEMENTS if k_is_contiguous else 1),
        )

    @property
    def is_aligned(self) -> bool:
        return self.padded_sizes() == (self.m, self.n, self.k)

    def inputs(self, count: int) -> list[tuple[Tensor, Tensor]]:
        a, b = (
            matrices(count, shape, self.dtype, by_columns=by_columns, fill=torch.randn)
            for shape, by_columns in (
                ((self.m, self.k), self.a_by_columns),
                ((self.k, self.n), self.b_by_columns),
            )
        )
        return list(zip(a, b, strict=True))

    def compile(self) -> None:
        estoc.gemm(*self.inputs(1)[0])

    def load(self) -> Workload:
        inputs = self.inputs(rotation_length(self.input_bytes))
        output_count = min(len(inputs), rotation_length(self.output_bytes))
        outputs = matrices(output_count, (self.m, self.n), self.dtype)

        def rotating(multiply: Multiply) -> Contender:
            return lambda call: multiply(*inputs[call % len(inputs)], outputs[call % len(outputs)])

        contenders = {
            ESTOC: rotating(lambda a, b, out: estoc.gemm(a, b, out=out)),
            "cuBLAS": rotating(lambda a, b, out: torch.mm(a, b, out=out)),
        }
        if not self.is_aligned:
            contenders["cuBLAS padded"] = rotating(PaddedByHand(self))
        reference = SampledProduct(*inputs[0])

        def is_right(name: str) -> bool:
            outputs[0].fill_(math.nan)
            contenders[name](0)
            # PyTorch lets cuBLAS round the partial sums of a split K to 16 bits.
            return reference.matches(outputs[0], slack=1 if name == ESTOC else 8)

        return Workload(contenders, len(inputs), is_right)


class PaddedByHand:
    """cuBLAS on copies, in zero-padded buffers, of the operands that keep it from its fast path."""

    def __init__(self, case: GemmCase) -> None:
        m, n, k = case.padded_sizes()

        def zeros(shape: tuple[int, int], *, by_columns: bool = False) -> Tensor:
            return matrices(1, shape, case.dtype, by_columns=by_columns, fill=torch.zeros)[0]

        # Only a's stride needs the larger m, so the result never needs more rows.
        self.a = self.b = self.out = None
        if (m, k) != (case.m, case.k):
            self.a = zeros((m, k), by_columns=case.a_by_columns)[: case.m]
        if (k, n) != (case.k, case.n):
            self.b = zeros((k, n), by_columns=case.b_by_columns)
        if n != case.n:
            self.out = zeros((case.m, n))

    @staticmethod
    def staged(operand: Tensor, buffer: Tensor | None) -> Tensor:
        if buffer is None:
            return operand
        copy_matrix(buffer, operand)
        return buffer

    def __call__(self, a: Tensor, b: Tensor, out: Tensor) -> None:
        product = out if self.out is None else self.out
        torch.mm(self.staged(a, self.a), self.staged(b, self.b), out=product)
        if product is not out:
            copy_matrix(out, product)


def sampled_rows(count: int) -> Tensor:
    """Evenly spaced ones, the first and last among them."""
    return torch.arange(SAMPLED_ROWS, device="cuda") * (count - 1) // (SAMPLED_ROWS - 1)


def is_close(found: Tensor, exact: Tensor, slack: float = 1) -> bool:
    """Allows one rounding of the element, and as much again of a typical one for the rest."""
    if not found.is_floating_point():
        return bool((found == exact).all())
    tolerance = torch.finfo(found.dtype).eps / 2 * (exact.abs() + exact.square().mean().sqrt())
    return bool(((found - exact).abs() <= slack * tolerance).all())


class SampledProduct:
    """Sampled rows of a product of normal inputs, in fp64."""

    def __init__(self, a: Tensor, b: Tensor) -> None:
        self.rows = sampled_rows(len(a))
        self.exact = a[self.rows].double() @ b.double()

    def matches(self, result: Tensor, slack: float) -> bool:
        return is_close(result[self.rows], self.exact, slack) and bool(result.isfinite().all())
