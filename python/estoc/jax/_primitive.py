"""The one primitive that stands for every function, with its rules for JAX's transformations."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir
from jax.sharding import ManualAxisType, NamedSharding, PartitionSpec

from estoc import _native
from estoc._calls import SOLVERS, Outline, factors, has_reduction, has_vectors, is_in_one_place
from estoc.jax._lowering import lower
from estoc.jax._plan import ROUTINES, Plan, outline

BROADCASTING = {"gemm", *ROUTINES, *SOLVERS} - {"lu_solve", "householder_product", "lstsq"}
"""The functions that take only matrices, and give their batch axes to every result."""
MAX_RANK = 8

primitive = Primitive("estoc")
primitive.multiple_results = True


def _result_types(*arrays: Any, plan: Plan) -> list[Any]:
    """Under `shard_map`, a result varies between devices wherever an operand does."""
    outlines = [outline(array) for array in arrays]
    plan.check(outlines)
    varying = frozenset().union(*(array.manual_axis_type.varying for array in arrays))
    whole = NamedSharding(jax.sharding.get_abstract_mesh(), PartitionSpec())
    return [
        jax.core.ShapedArray(
            result.shape,
            jax.dtypes.canonicalize_dtype(result.dtype),
            sharding=whole,
            manual_axis_type=ManualAxisType(varying=varying),
        )
        for result in jax.tree.leaves(plan.describe(outlines))
    ]


@partial(jax.jit, static_argnames="plan")
def _compiled(*arrays: Any, plan: Plan) -> Any:
    return primitive.bind(*arrays, plan=plan)


def _eagerly(*arrays: Any, plan: Plan) -> Any:
    with jax.disable_jit(False):
        return _compiled(*arrays, plan=plan)


def _refuse_derivative(primals: Any, tangents: Any, *, plan: Plan) -> NoReturn:
    raise _native.Error(
        f"{plan.name}: JAX asks for its derivative; Estoc has none for JAX, so give the call one "
        "with jax.custom_vjp, or pass its arrays through jax.lax.stop_gradient"
    )


def _maps_only_rows(plan: Plan, items: list[Outline], mapped: list[bool]) -> bool:
    """Whether the mapped axis can lead `a`, and the other arrays of a `gemm` stay as they are."""
    call = plan.call(items)
    return (
        plan.name == "gemm"
        and [item for item, own in zip(items, mapped, strict=True) if own] == [call["a"]]
        and is_in_one_place(plan.text, mapped.index(True))
        and all(b.ndim <= 2 for b in factors(call))
        and not has_reduction(call)
        and "out" not in call
    )


def _maps_matrices(plan: Plan, items: list[Outline], mapped: list[bool]) -> bool:
    """Whether the mapped axis can be a batch axis of every array."""
    call = plan.call(items)
    return (
        plan.name in BROADCASTING
        and all(item.ndim >= 2 and item in call.values() for item in items)
        and not has_vectors(plan.name, call)
        and not {"epilogue", "out"} & call.keys()
        and any(own and item is not call.get("c") for item, own in zip(items, mapped, strict=True))
        and call.get("mode") != "r"
    )


def _batched(arrays: Sequence[Any], axes: Sequence[int | None], *, plan: Plan) -> tuple[Any, Any]:
    """One call where the function's own batch axes can serve, and else a loop."""
    mapped = [axis is not None for axis in axes]
    arrays = [
        x if axis is None else jnp.moveaxis(x, axis, 0)
        for x, axis in zip(arrays, axes, strict=True)
    ]
    pairs = list(zip(arrays, mapped, strict=True))
    items = [outline(jax.ShapeDtypeStruct(x.shape[own:], x.dtype)) for x, own in pairs]
    rank = max(item.ndim for item in items)

    def one_item(parts: list[Any]) -> Any:
        rest = iter(parts)
        return primitive.bind(*(next(rest) if own else x for x, own in pairs), plan=plan)

    if rank < MAX_RANK and _maps_only_rows(plan, items, mapped):
        results = primitive.bind(*arrays, plan=plan)
    elif rank < MAX_RANK and _maps_matrices(plan, items, mapped):
        aligned = [jnp.expand_dims(x, range(own, own + rank + 1 - x.ndim)) for x, own in pairs]
        size = len(arrays[mapped.index(True)])
        # `info` has only the batch axes of `A`, which may be padding.
        results = [
            jnp.broadcast_to(result.reshape(len(result), *item.shape), (size, *item.shape))
            for result, item in zip(
                primitive.bind(*aligned, plan=plan),
                jax.tree.leaves(plan.describe(items)),
                strict=True,
            )
        ]
    else:
        results = jax.lax.map(one_item, [x for x, own in pairs if own])
    return results, [0] * len(results)


primitive.def_abstract_eval(_result_types)
primitive.def_impl(_eagerly)
ad.primitive_jvps[primitive] = _refuse_derivative
batching.primitive_batchers[primitive] = _batched
# A cached rule would see only parameters, and not the transposes that made its operands.
mlir.register_lowering(primitive, lower, cacheable=False)
