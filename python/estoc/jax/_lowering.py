"""Turns a call into one call of XLA's foreign function interface.

XLA lends its buffers and its stream to a Python function, which only queues the work. Each buffer
is row-major, so an array in another order crosses as its transpose.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax.experimental.buffer_callback import buffer_callback
from jax.interpreters import mlir

from estoc import _native
from estoc._calls import NATIVE, Outline
from estoc.jax._plan import Plan, outline


@dataclass(slots=True)
class Buffer:
    """An array for the library, while XLA runs a call."""

    outline: Outline
    memory: Any
    context: Any

    @property
    def shape(self) -> tuple[int, ...]:
        return self.outline.shape

    @property
    def ndim(self) -> int:
        return self.outline.ndim


def _inverse(permutation: Sequence[int]) -> list[int]:
    return sorted(range(len(permutation)), key=permutation.__getitem__)


def _before_transposes(value: Any, rank: int) -> tuple[Any, list[int]]:
    """The value of which this is a transpose, and the axis of this that each of its own is."""
    order = list(range(rank))
    while getattr(value.owner, "name", None) == "stablehlo.transpose":
        permutation = list(value.owner.attributes["permutation"])
        order = [order[axis] for axis in _inverse(permutation)]
        value = value.owner.operands[0]
    return value, order


def _call(plan: Plan, inputs: list[Outline], orders: list[list[int]], *arrays: Any) -> list[Any]:
    """`arrays` hold the `inputs`, with their axes in those `orders`."""
    described, structure = jax.tree.flatten(plan.describe(inputs))
    operands = list(arrays)
    # An operand that is `out` becomes the result. XLA copies it first if it has other uses.
    aliases: dict[int, int] = {}
    result_orders, shapes = [], []
    for index, result in enumerate(described):
        order = orders[inputs.index(result)] if result in inputs else result.order
        result_orders.append(order)
        shapes.append(jax.ShapeDtypeStruct([result.shape[axis] for axis in order], result.dtype))
        if result in inputs:
            aliases[inputs.index(result)] = index
        elif result.starts_as_zeros:
            aliases[len(operands)] = index
            operands.append(jnp.zeros_like(shapes[-1]))
    # Each result will be given as `out`. That decides its type, and would bring `beta` into play.
    unwanted = ["out_dtype", *(["beta"] if described[0].starts_as_zeros else [])]

    def run(context: Any, results: list[Any], *given: Any) -> None:
        lent = partial(Buffer, context=context)
        call = plan.call(list(map(lent, inputs, given)))
        for key in unwanted:
            call.pop(key, None)
        call["out"] = jax.tree.unflatten(structure, map(lent, described, results))
        _native._call_with_subnormals(NATIVE[plan.name], call)

    results = buffer_callback(run, shapes, input_output_aliases=aliases)(*operands)
    return [
        jax.lax.transpose(result, _inverse(order))
        for result, order in zip(results, result_orders, strict=True)
    ]


def lower(context: Any, *operands: Any, plan: Plan) -> Any:
    """Reads a transposed operand where it lies, so that XLA has no need to make the transpose."""
    values, orders, inputs, stored = [], [], [], []
    for operand, kind in zip(operands, context.avals_in, strict=True):
        value, order = _before_transposes(operand, kind.ndim)
        values.append(value)
        orders.append(order)
        inputs.append(outline(kind, order))
        stored.append(jax.core.ShapedArray([kind.shape[axis] for axis in order], kind.dtype))

    def call(*arrays: Any) -> list[Any]:
        # Indices are int64 for the library, even where JAX has only 32 bits.
        with jax.enable_x64(True):
            results = zip(_call(plan, inputs, orders, *arrays), context.avals_out, strict=True)
            return [result.astype(kind.dtype) for result, kind in results]

    inner = context.replace(avals_in=stored)
    results = mlir.lower_fun(call)(inner, *values)
    context.set_tokens_out(inner.tokens_out)
    return results
