"""The functions of which an epilogue is made. They work on traced values, numbers and arrays."""

from collections.abc import Callable
from typing import Any

from estoc._dispatch import like
from estoc._native import expr as _native
from estoc._native.expr import Value
from estoc._symbols import Symbol, is_recording


def _function(name: str, *parameters: str) -> Callable[..., Any]:
    native = getattr(_native, name)

    def function(*operands: Any, **named: Any) -> Any:
        if not is_recording():
            return native(*operands, **named)
        later = [named.pop(each, None) for each in parameters[len(operands) :]]
        if named:
            raise TypeError(f"{name} takes no {min(named)} here")
        return Symbol(name, (*operands, *later))

    return like(native, function, __name__)


abs = _function("abs", "x")
exp = _function("exp", "x")
log = _function("log", "x")
sqrt = _function("sqrt", "x")
tanh = _function("tanh", "x")
sigmoid = _function("sigmoid", "x")
relu = _function("relu", "x")
gelu = _function("gelu", "x")
gelu_tanh = _function("gelu_tanh", "x")
silu = _function("silu", "x")
minimum = _function("minimum", "a", "b")
maximum = _function("maximum", "a", "b")
where = _function("where", "condition", "a", "b")
clamp = _function("clamp", "x", "min", "max")
cast = _function("cast", "x", "dtype")
sum = _function("sum", "x", "axis")
amax = _function("amax", "x", "axis")
amin = _function("amin", "x", "axis")
argmax = _function("argmax", "x", "axis")
argmin = _function("argmin", "x", "axis")

__all__ = [
    "Value",
    "abs",
    "amax",
    "amin",
    "argmax",
    "argmin",
    "cast",
    "clamp",
    "exp",
    "gelu",
    "gelu_tanh",
    "log",
    "maximum",
    "minimum",
    "relu",
    "sigmoid",
    "silu",
    "sqrt",
    "sum",
    "tanh",
    "where",
]
