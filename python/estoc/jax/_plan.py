"""A call without its arrays, as a parameter of JAX's primitive."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

from estoc import _native
from estoc._calls import NATIVE, SOLVERS, Call, Flat, Outline, rebuild

ROUTINES = ("syrk", "herk", "syr2k", "her2k", "trmm", "symm", "hemm")


@dataclass(frozen=True)
class Plan:
    name: str
    text: str
    integers: tuple[int, ...]
    floats: tuple[str, ...]
    """As text, because JAX's caches compare plans: 0.0 would equal -0.0, and NaN not itself."""

    @staticmethod
    def of(name: str, flat: Flat) -> "Plan":
        integers = tuple(map(int, flat.integers))
        return Plan(name, flat.text, integers, tuple(map(repr, flat.floats)))

    def call(self, arrays: Sequence[Any]) -> Call:
        return rebuild(self.text, arrays, self.integers, list(map(float, self.floats)))

    def describe(self, outlines: Sequence[Outline]) -> Any:
        """Gives what the call would, with an `Outline` for each array."""
        return NATIVE[self.name](**self.call(outlines))

    def check(self, outlines: Sequence[Outline]) -> None:
        """Describing makes only the checks that the results' shapes need. Explaining makes all."""
        name, call = self.name, self.call(outlines)
        if name in SOLVERS:
            _native.linalg.explain(name, **call)
        elif name in ROUTINES:
            _native.explain(routine=name, **call)
        elif name.startswith("conv"):
            _native.explain_conv(cast(Any, name), **call)
        elif name == "attention":
            _native.explain_attention(**call)
        elif name == "gemm" or "ends" in call:
            _native.explain(**call)


def outline(array: Any, order: Sequence[int] | None = None) -> Outline:
    """Of a dense array whose axes lie in that order, the outermost first, or else by rows."""
    strides, stride = [0] * len(array.shape), 1
    for axis in reversed(order or range(len(array.shape))):
        strides[axis] = stride
        stride *= max(array.shape[axis], 1)
    return Outline(str(array.dtype), array.shape, strides)
