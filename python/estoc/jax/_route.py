"""Takes a call on JAX arrays to the primitive."""

import re
from collections.abc import Sequence
from typing import Any

import jax

from estoc import _native
from estoc._calls import WAITING, Call, Flat, bind, count_products
from estoc._symbols import record
from estoc.jax._plan import Plan, outline
from estoc.jax._primitive import primitive


def _check_devices(name: str, call: Call) -> None:
    """JAX moves an array that is not committed to a device, so only the others must agree."""
    placed = [
        (key, array.devices())
        for key, value in call.items()
        for array in Flat({key: value}, jax.Array).arrays
        if not isinstance(array, jax.core.Tracer) and array.committed
    ]
    for other in placed[1:]:
        if other[1] != placed[0][1]:
            sides = [
                f"{key} is on {', '.join(sorted(map(str, devices)))}"
                for key, devices in (placed[0], other)
            ]
            rule = "all operands must be on the same device"
            raise _native.Error(f"{name}: {' but '.join(sides)}; {rule}")


def _products_in_list(call: Call) -> int:
    b = call["b"]
    return (
        len(b) if isinstance(b, tuple) and isinstance(b[0], list) else count_products({"b": b[0]})
    )


def route(name: str, arguments: Sequence[Any], named: Call) -> Any:
    call = bind(name, arguments, named)
    if "epilogue" in call and isinstance(call.get("a"), (tuple, list)):
        parameters = _products_in_list(call) + len(call.get("args", ()))
        call["epilogue"] = record(call["epilogue"], parameters)
    _check_devices(name, call)
    flat = Flat(call, jax.Array)
    plan = Plan.of(name, flat)
    structure = jax.tree.structure(plan.describe([outline(array) for array in flat.arrays]))
    try:
        results = primitive.bind(*flat.arrays, plan=plan)
        if (name in WAITING or call.get("check_errors")) and not isinstance(
            results[0], jax.core.Tracer
        ):
            jax.block_until_ready(results)
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        # XLA keeps only the text of what a callback raises, and JAX gives it in either type.
        if refusal := re.search(r"^(?:estoc\.)?Error: (.*)", str(error), re.MULTILINE):
            raise _native.Error(refusal[1]) from None
        raise
    return jax.tree.unflatten(structure, results)
