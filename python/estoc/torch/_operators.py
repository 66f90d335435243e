"""Registers each function as an operator of PyTorch's, in the namespace `estoc`.

All have one schema, that of `Flat`. An operator writes none of its arguments: it copies any `out`.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor

from estoc import _native
from estoc._calls import (
    NATIVE,
    SHELLS,
    SOLVERS,
    WAITING,
    Call,
    Composite,
    Flat,
    Outline,
    describe,
    factors,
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


def _shape(operand: Any) -> Sequence[Any]:
    if not isinstance(operand, Composite):
        return operand.shape  # type: ignore[no-any-return]
    if operand._parts[0] != "packed":
        return _shape(operand.q)
    _, data, *_, lines, k, is_b = operand._parts
    return [*data.shape[:-1], *((k, lines) if is_b else (lines, k))]


def _product_shape(call: Call) -> list[Any]:
    a, b = _shape(call["a"]), _shape(factors(call)[0])
    if "ends" not in call:
        batch = torch.broadcast_shapes(a[:-2], b[:-2])  # type: ignore[no-untyped-call]
        return [*batch, *a[-2:-1], *(b[-1:] if b[:-1] else ())]
    rows = call["gather"].shape[0] if "gather" in call else a[0]
    return [*(call["ends"].shape if len(b) == 2 else ()), rows, b[-1]]


def _convolution_shape(call: Call) -> list[Any]:
    x, (channels, _, *taps) = _shape(call["x"]), _shape(call["w"])
    padding = call.get("padding", 0)
    geometry = (
        call.get("stride", 1),
        0 if isinstance(padding, str) else padding,
        call.get("dilation", 1),
    )
    axes = zip(
        x[-len(taps) :], taps, *(_per_axis(each, len(taps)) for each in geometry), strict=True
    )
    sides = [
        (size - 1 + (0 if padding == "same" else 2 * zeros - dilation * (count - 1))) // stride + 1
        for size, count, stride, zeros, dilation in axes
    ]
    return [*x[: -len(taps) - 1], channels, *sides]


def _usual_shape(name: str, call: Call, index: int) -> Sequence[Any]:
    """A result's shape in the arguments' symbols, unless a reduction or the like changes it."""
    if name in ("gemm", "grouped_gemm"):
        return _product_shape(call)
    if name == "conv":
        return _convolution_shape(call)
    if name.startswith("conv"):
        return list(call["x_shape" if "x_shape" in call else "w_shape"])
    if name == "attention":
        return [*_shape(call["q"])[:-1], *([] if index else _shape(call["v"])[-1:])]
    if name == "quantize":
        whole = call["x"].shape
        blocks = zip(whole[-2:], call.get("block", ()), strict=False)
        counts = [1 if side in (None, -1) else (size + side - 1) // side for size, side in blocks]
        return [*whole[:-2], *counts] if index else whole
    if name in SOLVERS and "A" in call:
        # Results differ for tall, square and wide matrices, so which this is must not change.
        rows, columns = call["A"].shape[-2:]
        bool(rows < columns), bool(rows > columns)
    if name.removesuffix("_ex") in ("cholesky", "inv") or "solve" in name:
        return _shape(call["A"])[:-2] if index else _shape(call.get("B", call.get("A")))
    return ()


def _symbolic(shape: Sequence[int], usual: Sequence[Any], known: Sequence[Any]) -> Sequence[Any]:
    """Other than in a `usual` shape, a size is told by its value, so its equals must stay equal."""
    if [_hint(each) for each in usual] == list(shape):
        return usual
    sizes = []
    for size in shape:
        equal = [size] * (size < 2) + [each for each in (*usual, *known) if _hint(each) == size]
        for other in equal[1:]:
            bool(other == equal[0])
        sizes.append(equal[0] if equal else size)
    return sizes


def _fake(
    name: str, arrays: list[Tensor], integers: list[int], floats: list[float], text: str
) -> list[Tensor]:
    described = describe(
        name, text, [outline(each) for each in arrays], [_hint(each) for each in integers], floats
    )
    call = rebuild(text, arrays, integers, floats, SHELLS)
    known = [size for array in arrays for size in array.shape]
    outs = leaves(call["out"]) if "out" in call else []
    # An argument of no axes may be on the host beside arrays on a GPU.
    beside = max(arrays, key=lambda array: array.ndim > 0)
    for array in arrays:
        if array.device != beside.device and (array.ndim or not array.is_cpu):
            raise _native.Error(
                f"{name}: an array is on {beside.device} but another is on {array.device}; "
                "all operands must be on the same device"
            )
    results = []
    for index, result in enumerate(leaves(described)):
        if index < len(outs) and outs[index] is not None:
            results.append(torch.empty_like(outs[index]))
        else:
            shape = _symbolic(result.shape, _usual_shape(name, call, index), known)
            results.append(
                torch.empty_permuted(
                    shape, result.order, dtype=getattr(torch, result.dtype), device=beside.device
                )
            )
    return results


def _register(name: str) -> Any:
    operator = torch.library.custom_op(
        f"estoc::{name}",
        partial(_run, name),
        mutates_args=(),
        schema=SCHEMA,
        tags=(torch.Tag.cudagraph_unsafe,) if name in WAITING else (),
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
        if torch._C._are_functorch_transforms_active():
            raise _native.Error(
                f"{name}: the call is inside a torch.func transform; use torch.autograd instead"
            )
        results = _Direct.apply(name, flat, *flat.arrays)  # type: ignore[no-untyped-call]
    else:
        results = _run(name, *arguments)
    return results
