"""Registers each function as an operator of PyTorch's, in the namespace `estoc`.

All have one schema, that of `Flat`. An operator writes none of its arguments: it copies any `out`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from estoc._calls import (
    NATIVE,
    SHELLS,
    SOLVERS,
    Call,
    Composite,
    Flat,
    Outline,
    describe,
    leaves,
    rebuild,
)
from estoc._symbols import is_traced
from estoc.torch import _gradients

SCHEMA = "(Tensor[] arrays, SymInt[] integers, float[] floats, str call) -> Tensor[]"
UNKNOWN_SIZE = 128
PLAIN = (Tensor, torch.nn.Parameter)


def _run(
    name: str, arrays: list[Tensor], integers: list[int], floats: list[float], text: str
) -> list[Tensor]:
    # PyTorch's plain tensors can require grad here, though it records nothing.
    with torch.no_grad():
        return leaves(NATIVE[name](**rebuild(text, arrays, integers, floats, as_out=Tensor.clone)))


def _hint(size: int | torch.SymInt) -> int:
    """A symbolic size's present value. Unlike `int`, it does not tie the graph to that value."""
    if isinstance(size, int):
        return size
    hint = size.node.hint
    return UNKNOWN_SIZE if hint is None else int(hint)


def outline(array: Tensor) -> Outline:
    sides = ([_hint(each) for each in all] for all in (array.shape, array.stride()))
    return Outline(str(array.dtype).removeprefix("torch."), *sides)


def _per_axis(value: Any, axes: int) -> Sequence[Any]:
    values = list(value) if isinstance(value, (tuple, list)) else [value]
    return values * axes if len(values) == 1 else values


def _codes(operand: Any) -> Any:
    return operand.q if isinstance(operand, Composite) else operand


def _derived_sizes(name: str, call: Call) -> list[Any]:
    """The sizes of the results that are no argument's own."""
    if name == "quantize":
        blocks = zip(call["x"].shape[-2:], call.get("block", ()), strict=False)
        return [(size + side - 1) // side for size, side in blocks if side not in (None, -1)]
    if name in SOLVERS and "A" in call:
        # A result may have the shorter side, so which one that is must not change.
        rows, columns = call["A"].shape[-2:]
        return [rows if rows <= columns else columns] if bool(rows != columns) else []
    if name != "conv":
        return []
    taps = _codes(call["w"]).shape[2:]
    padding = call.get("padding", 0)
    geometry = (
        call.get("stride", 1),
        0 if isinstance(padding, str) else padding,
        call.get("dilation", 1),
    )
    axes = zip(
        _codes(call["x"]).shape[-len(taps) :],
        taps,
        *(_per_axis(each, len(taps)) for each in geometry),
        strict=True,
    )
    return [
        (size - 1 + (0 if padding == "same" else 2 * zeros - dilation * (count - 1))) // stride + 1
        for size, count, stride, zeros, dilation in axes
    ]


def _symbolic(size: int, known: Sequence[Any]) -> Any:
    """The one of `known` that a result's size is. Several with its value must stay equal."""
    equal = [each for each in known if _hint(each) == size] if size > 1 else []
    for other in equal[1:]:
        bool(other == equal[0])
    return equal[0] if equal else size


def _fake(
    name: str, arrays: list[Tensor], integers: list[int], floats: list[float], text: str
) -> list[Tensor]:
    described = describe(
        name, text, [outline(each) for each in arrays], [_hint(each) for each in integers], floats
    )
    call = rebuild(text, arrays, integers, floats, SHELLS)
    known = [size for array in arrays for size in array.shape] + [*integers]
    if any(isinstance(size, torch.SymInt) for size in known):
        known += _derived_sizes(name, call)
    outs = leaves(call["out"]) if "out" in call else []
    # An argument of no axes may be on the host beside arrays on a GPU.
    beside = max(arrays, key=lambda array: array.ndim > 0)
    results = []
    for index, result in enumerate(leaves(described)):
        if index < len(outs) and outs[index] is not None:
            results.append(torch.empty_like(outs[index]))
        else:
            shape = [_symbolic(size, known) for size in result.shape]
            results.append(
                torch.empty_permuted(
                    shape, result.order, dtype=getattr(torch, result.dtype), device=beside.device
                )
            )
    return results


def _register(name: str) -> Any:
    # These look at their results in order to raise, so they wait for the stream.
    waits = name in ("cholesky", "lu_factor", "solve", "inv", "lstsq")
    operator = torch.library.custom_op(
        f"estoc::{name}",
        partial(_run, name),
        mutates_args=(),
        schema=SCHEMA,
        tags=(torch.Tag.cudagraph_unsafe,) if waits else (),
    )
    operator.register_fake(partial(_fake, name))
    operator.register_autograd(
        partial(_gradients.backward, name), setup_context=partial(_gradients.save, name)
    )
    return getattr(torch.ops.estoc, name).default


OPERATORS = {name: _register(name) for name in NATIVE}


class _Direct(torch.autograd.Function):
    """What an operator does, without the dispatcher, which costs several times the call itself."""

    @staticmethod
    def forward(ctx: Any, name: str, flat: Flat, *arrays: Tensor) -> tuple[Tensor, ...]:
        inputs = (list(arrays), flat.integers, flat.floats, flat.text)
        results = _run(name, *inputs)
        ctx.function = name
        _gradients.save(name, ctx, inputs, results)
        return tuple(results)

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor | None) -> tuple[Tensor | None, ...]:
        needs = ctx.needs_input_grad[2:]
        return None, None, *_gradients.of_arrays(ctx.function, ctx, gradients, needs)


def call_operator(name: str, flat: Flat, needs_gradient: bool) -> Sequence[Tensor]:
    arguments = (flat.arrays, flat.integers, flat.floats, flat.text)
    results: Sequence[Tensor]
    if is_traced() or any(type(each) not in PLAIN or each.is_meta for each in flat.arrays):
        results = OPERATORS[name](*arguments)
    elif needs_gradient:
        results = _Direct.apply(name, flat, *flat.arrays)  # type: ignore[no-untyped-call]
    else:
        results = _run(name, *arguments)
    return results
