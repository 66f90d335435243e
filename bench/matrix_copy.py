"""Copies between matrices of different pitch, about twice as fast as `Tensor.copy_` does."""

import triton
import triton.language as tl
from torch import Tensor

BLOCK = 2048


@triton.jit  # type: ignore[untyped-decorator]
def copy_kernel(
    source: tl.tensor,
    target: tl.tensor,
    source_length: tl.constexpr,
    target_length: tl.constexpr,
    elements: tl.constexpr,
    block: tl.constexpr,
) -> None:
    index = tl.program_id(0) * block + tl.arange(0, block)
    line, position = index // target_length, index % target_length
    wanted = (index < elements) & (position < source_length)
    values = tl.load(source + line * source_length + position, mask=wanted, other=0)
    tl.store(target + index, values, mask=index < elements)


def copy_matrix(target: Tensor, source: Tensor) -> None:
    """Cuts each line of `source` to the pitch of `target`, or pads it with zeros."""
    if source.stride(1) != 1 or target.stride(1) != 1:
        target, source = target.T, source.T
    elements = min(len(source), len(target)) * target.stride(0)
    blocks = triton.cdiv(elements, BLOCK)
    copy_kernel[(blocks,)](source, target, source.stride(0), target.stride(0), elements, BLOCK)
