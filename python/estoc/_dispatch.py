"""Sends each call straight to the library, unless its arrays' framework must see it."""

import functools
import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from estoc import _native
from estoc._calls import Composite, first_array
from estoc._symbols import is_compiling, is_traced

_Function = TypeVar("_Function", bound=Callable[..., Any])


def _is_watched(arguments: tuple[Any, ...]) -> bool:
    """Whether PyTorch must see the call, as far as that is cheaper to tell than by a refusal."""
    torch = sys.modules.get("torch")
    return torch is not None and bool(
        is_traced()
        or torch._C._is_any_autocast_enabled()
        or (arguments and getattr(arguments[0], "requires_grad", False) and torch.is_grad_enabled())
    )


def _as_operator(name: str, arguments: tuple[Any, ...], named: dict[str, Any]) -> Any:
    jax = None if is_compiling() else sys.modules.get("jax")
    if jax is not None and isinstance(first_array(name, arguments, named), jax.Array):
        from estoc.jax._route import route
    else:
        from estoc.torch._route import route

    return route(name, arguments, named)


def like(native: _Function, function: Callable[..., Any], module: str) -> _Function:
    functools.update_wrapper(function, native)
    function.__module__ = module
    return cast(_Function, function)


def operator(native: _Function, module: str = "estoc") -> _Function:
    name = native.__name__

    def function(*arguments: Any, **named: Any) -> Any:
        if not _is_watched(arguments):
            try:
                return native(*arguments, **named)
            except _native.NeedsOperator:
                pass
        return _as_operator(name, arguments, named)

    return like(native, function, module)


def _scaled(q: Any, scale: Any, block: Any = None) -> Any:
    if not is_compiling():
        try:
            return _native.scaled(q, scale, block)
        except _native.NeedsOperator:
            pass
    return Composite("scaled", q, scale, block)


def _per_group(x: Any) -> Any:
    return Composite("per_group", x) if is_compiling() else _native.per_group(x)


scaled = like(_native.scaled, _scaled, "estoc")
per_group = like(_native.per_group, _per_group, "estoc")
