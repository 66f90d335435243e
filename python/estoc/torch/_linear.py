"""The short way for what a linear layer trains with: `a @ b + c` with a matrix `b`, run eagerly.

The general way takes several times as long on the host, which would leave the GPU waiting.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd import forward_ad

from estoc import _native
from estoc._calls import Call
from estoc._symbols import is_traced
from estoc.torch._gradients import in_memory
from estoc.torch._operators import PLAIN
from estoc.torch._product_rules import is_by_columns, product

KEYS = {"a", "b", "c", "precision"}
TYPES = (torch.bfloat16, torch.float16, torch.float32, torch.float64)


def takes(call: Call) -> bool:
    if is_traced() or not call.keys() <= KEYS or not torch.is_grad_enabled():
        return False
    a, b = call["a"], call.get("b")
    arrays: Any = (a, b, call["c"]) if "c" in call else (a, b)
    for array in arrays:
        if type(array) not in PLAIN or array.dtype != a.dtype or array.is_meta:
            return False
    return (
        a.dtype in TYPES
        # The parts of one array's gradient must add in the same order as under torch.compile.
        and len(set(map(id, arrays))) == len(arrays)
        and a.ndim >= arrays[1].ndim == 2
        and forward_ad._current_level < 0
        and not torch._C._are_functorch_transforms_active()
    )


class Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, c: Tensor | None, precision: Any) -> Any:
        result = _native.gemm(a, b, c, precision=precision)
        ctx.save_for_backward(a if b.requires_grad else None, b if a.requires_grad else None)
        c_shape = None if c is None else c.shape
        ctx.facts = is_by_columns(a), is_by_columns(b), c_shape, precision
        return result

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (a, b), dy = ctx.saved_tensors, in_memory(gradient)
        a_by_columns, b_by_columns, c_shape, precision = ctx.facts
        options = {"precision": precision}
        of_a = of_b = of_c = None
        with torch._C._DisableAutocast():
            if ctx.needs_input_grad[0]:
                of_a = product(dy, b.mT, a_by_columns, options)
            if ctx.needs_input_grad[1]:
                of_b = product(a.flatten(0, -2).mT, dy.flatten(0, -2), b_by_columns, options)
            if ctx.needs_input_grad[2]:
                of_c = dy.sum_to_size(c_shape)
        return of_a, of_b, of_c, None
