"""A call as plain data, for a framework that runs it later, and the description of its results."""

import ast
import functools
import numbers
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from estoc import _native
from estoc._symbols import REDUCTIONS, Program, record

Call: TypeAlias = dict[str, Any]
"""A function's arguments, each under its name."""

SOLVERS = {
    **dict.fromkeys(("cholesky", "cholesky_ex", "lu_factor", "lu_factor_ex"), ("A",)),
    **dict.fromkeys(("geqrf", "inv", "inv_ex"), ("A",)),
    **dict.fromkeys(("solve", "solve_ex", "solve_triangular"), ("A", "B")),
    "cholesky_solve": ("B", "L", "upper"),
    "lu_solve": ("LU", "pivots", "B"),
    "householder_product": ("A", "tau"),
    "qr": ("A", "mode"),
    "lstsq": ("A", "B", "rcond"),
}
WAITING = ("cholesky", "lu_factor", "solve", "inv", "lstsq")
"""These look at their results in order to raise, so they wait for the stream."""

POSITIONAL = {
    **dict.fromkeys(("gemm", "symm", "hemm"), ("a", "b", "c")),
    **dict.fromkeys(("syrk", "herk"), ("a",)),
    **dict.fromkeys(("syr2k", "her2k", "trmm"), ("a", "b")),
    "grouped_gemm": ("a", "b", "ends", "c"),
    "conv": ("x", "w", "bias"),
    "conv_grad_input": ("x_shape", "w", "dy", "bias"),
    "conv_grad_weight": ("x", "w_shape", "dy"),
    "attention": ("q", "k", "v"),
    "quantize": ("x", "dtype", "block"),
    **SOLVERS,
}
"""The functions that frameworks know as operators, with the parameters that need no names."""

NATIVE = {
    name: getattr(_native.linalg if name in SOLVERS else _native, name) for name in POSITIONAL
}


def _result_type(name: str) -> Any:
    return getattr(_native.linalg, name.title().replace("_", "") + "Result", None)


RESULT_TYPES = {name: _result_type(name) for name in SOLVERS if _result_type(name)}


class Outline:
    """An array with no memory: a call only describes its results. Strides count elements."""

    starts_as_zeros = False
    """Set in a result of which the library writes only a part."""

    def __init__(self, dtype: str, shape: Sequence[int], strides: Sequence[int]) -> None:
        self.dtype = dtype
        self.shape = tuple(shape)
        self.strides = tuple(strides)
        self.ndim = len(shape)

    def swapaxes(self, first: int, second: int) -> "Outline":
        order = list(range(self.ndim))
        order[first], order[second] = order[second], order[first]
        return Outline(
            self.dtype, *([sides[axis] for axis in order] for sides in (self.shape, self.strides))
        )

    @property
    def order(self) -> list[int]:
        """Of its axes in memory, the outermost first."""
        return sorted(
            range(self.ndim), key=lambda axis: (-self.strides[axis], self.shape[axis] == 1)
        )


class Composite:
    """Stands for a `Scaled` or a `per_group` under torch.compile, which cannot make those."""

    def __init__(self, *parts: Any) -> None:
        self._parts = parts

    q = property(lambda self: self._parts[1])
    scale = property(lambda self: self._parts[2])
    block = property(lambda self: self._parts[3])


COMPOSITES = (Composite, _native.Scaled, _native.Packed, _native.PerGroup)
BUILDERS: dict[str, Callable[..., Any]] = {
    "scaled": _native.scaled,
    "packed": _native._packed,
    "per_group": _native.per_group,
    "program": Program,
    "complex": complex,
    "tuple": lambda *items: items,
    "list": lambda *items: list(items),
}
SHELLS = BUILDERS | {
    kind: functools.partial(Composite, kind) for kind in ("scaled", "packed", "per_group")
}
"""For a call that is only looked at."""


def factors(call: Call) -> Sequence[Any]:
    """The `b` of each product."""
    b = call.get("b")
    return b if isinstance(b, (tuple, list)) else [b]


def count_products(call: Call) -> int:
    return len(factors(call))


def has_reduction(call: Call) -> bool:
    return "epilogue" in call and any(name in REDUCTIONS for name, _ in call["epilogue"].steps)


def has_vectors(name: str, call: Call) -> bool:
    """Whether a solver's `B` holds vectors, by PyTorch's rule."""
    takes = name in ("solve", "solve_ex", "lstsq")
    return takes and (call["B"].ndim == 1 or call["B"].shape == call["A"].shape[:-1])


def _first_in(value: Any) -> Any:
    if isinstance(value, COMPOSITES):
        return _first_in(value._parts[1])
    if isinstance(value, (tuple, list)) and len(value) > 0:
        return _first_in(value[0])
    return value


def first_array(name: str, arguments: Sequence[Any], named: Call) -> Any:
    """The one that decides a call's framework. In a bad call it may be anything."""
    position = int(name == "conv_grad_input")
    given = [
        *arguments[position:],
        *[named.get(key) for key in (*POSITIONAL[name][position:], "input")],
    ]
    return _first_in(next(iter([each for each in given if each is not None]), None))


def bind(name: str, arguments: Sequence[Any], named: Call) -> Call:
    """Also records the epilogue. What is None is left out."""
    names = POSITIONAL[name]
    aliases = {"input": names[0], "input2": "L"} if name in SOLVERS else {}
    call = {aliases.get(key, key): value for key, value in named.items()}
    if len(arguments) > len(names) or any(key in call for key in names[: len(arguments)]):
        raise TypeError(
            f"{name}: there are too many arguments without names, or one is given twice"
        )
    call = {**dict(zip(names, arguments, strict=False)), **call}
    call = {key: value for key, value in call.items() if value is not None}
    if not isinstance(call.get("args", ()), (tuple, list)):
        raise _native.Error(
            f"{name}: args has type {type(call['args']).__name__}; it must be a tuple or a list"
        )
    if isinstance(call.get("w" if name == "conv" else "dy"), (tuple, list)):
        # The library refuses the call, and the epilogue is not to blame.
        call.pop("epilogue", None)
    if "epilogue" in call and not isinstance(call.get("a"), (tuple, list)):
        call["epilogue"] = record(
            call["epilogue"], count_products(call) + len(call.get("args", ()))
        )
    return call


class Flat:
    """A call as lists of its arrays, integers and floats, and a text that says where they go."""

    def __init__(self, call: Call, array_type: Any) -> None:
        self.array_type = array_type
        self.arrays: list[Any] = []
        self.integers: list[int] = []
        self.floats: list[float] = []
        self.text = "{" + ", ".join([f"'{key}': {self._node(call[key])}" for key in call]) + "}"

    def _node(self, value: Any) -> str:
        if isinstance(value, self.array_type):
            for index, known in enumerate(self.arrays):
                if known is value:
                    return f"('array', {index})"
            return self._held("array", self.arrays, value)
        if value is None or isinstance(value, (bool, str)):
            return repr(value)  # From Python 3.13 on, torch.compile ignores a `!r`.
        if isinstance(value, (int, numbers.Integral)) or type(value).__name__ == "SymInt":
            return self._held("integer", self.integers, value)
        if isinstance(value, (float, numbers.Real)) or type(value).__name__ == "SymFloat":
            return self._held("float", self.floats, float(value))
        if isinstance(value, (tuple, list)):
            return self._built("list" if isinstance(value, list) else "tuple", value)
        if isinstance(value, COMPOSITES):
            return self._built(value._parts[0], value._parts[1:])
        if isinstance(value, Program):
            return self._built(
                "program", (value.parameters, value.steps, value.results, value.several)
            )
        if isinstance(value, (complex, numbers.Complex)):
            return self._built("complex", (float(value.real), float(value.imag)))
        if isinstance(value, _native.manifest.Operation):
            return repr(value.name)
        # A type of NumPy's has `isnative`, whatever its class is called.
        if isinstance(value, type) or type(value).__name__ == "dtype" or hasattr(value, "isnative"):
            return self._node(value.__name__ if isinstance(value, type) else str(value))
        raise _native.Error(
            f"an argument has type {type(value).__name__}; it must be a number, a name, a type, "
            "or an array of the same kind as the others"
        )

    def _built(self, builder: str, parts: Sequence[Any]) -> str:
        return f"('{builder}', " + "".join([self._node(part) + ", " for part in parts]) + ")"

    @staticmethod
    def _held(kind: str, held: list[Any], value: Any) -> str:
        held.append(value)
        return f"('{kind}', {len(held) - 1})"


@functools.lru_cache(maxsize=4096)
def _parsed(text: str) -> Call:
    return dict(ast.literal_eval(text))


def _build(
    node: Any,
    held: dict[str, Sequence[Any]],
    builders: dict[str, Callable[..., Any]],
    of_array: Callable[[Any], Any] | None,
) -> Any:
    """As a closure it would be in a cycle with itself, and keep the arrays until a collection."""
    if not isinstance(node, tuple):
        return node
    kind, *parts = node
    if kind not in held:
        return builders[kind](*[_build(part, held, builders, of_array) for part in parts])
    value = held[kind][parts[0]]
    return of_array(value) if of_array and kind == "array" else value


def rebuild(
    text: str,
    arrays: Sequence[Any],
    integers: Sequence[int],
    floats: Sequence[float],
    builders: dict[str, Callable[..., Any]] = BUILDERS,
    as_out: Callable[[Any], Any] | None = None,
) -> Call:
    """The reverse of `Flat`. Each array of `out` passes through `as_out`."""
    held = {"array": arrays, "integer": integers, "float": floats}
    return {
        key: _build(node, held, builders, as_out if key == "out" else None)
        for key, node in _parsed(text).items()
    }


def is_in_one_place(text: str, index: int) -> bool:
    """Whether an array of a `Flat` is only one of the call's arguments."""
    return text.count(f"('array', {index})") == 1


def leaves(results: Any) -> list[Any]:
    """The arrays of a call's results, or of its `out`, in order."""
    if isinstance(results, (Composite, _native.Scaled)):
        return [results.q, results.scale]
    return list(results) if isinstance(results, (tuple, list)) else [results]


def describe(
    name: str,
    text: str,
    arrays: Sequence[Outline],
    integers: Sequence[int],
    floats: Sequence[float],
) -> Any:
    """Gives what the call would, with an `Outline` for each array."""
    return NATIVE[name](**rebuild(text, arrays, integers, floats))
