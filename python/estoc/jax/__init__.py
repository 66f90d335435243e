"""Runs Estoc's functions on JAX arrays, and makes pytrees of their operands and results.

The first JAX array that Estoc sees imports it.
"""

from typing import Any

from jax.tree_util import register_pytree_node

from estoc import _native
from estoc._calls import RESULT_TYPES


def _scaled_parts(operand: _native.Scaled) -> tuple[list[Any], Any]:
    """A scale that is a number stays one, and is not traced."""
    if isinstance(operand.scale, float):
        return [operand.q], (operand.scale, operand.block)
    return [operand.q, operand.scale], (operand.block,)


register_pytree_node(
    _native.Scaled, _scaled_parts, lambda form, parts: _native._scaled(*parts, *form)
)
register_pytree_node(
    _native.Packed,
    lambda operand: ([operand.data], operand._parts[2:]),
    lambda form, parts: _native._packed(*parts, *form),
)


def _register_result(kind: Any) -> None:
    register_pytree_node(kind, lambda fields: (tuple(fields), None), lambda _, fields: kind(fields))


for _kind in RESULT_TYPES.values():
    _register_result(_kind)
