"""Records an epilogue as a list of steps, for a framework that must keep it or differentiate it.

A direct call traces its epilogue in C++. This tracer is in Python for torch.compile to follow.
"""

import operator
import sys
from _thread import _local
from collections.abc import Callable, Sequence
from typing import Any

from estoc import _native

BINARY = ("add", "sub", "mul", "truediv", "pow", "and_", "or_", "xor")
COMPARISONS = ("lt", "le", "gt", "ge", "eq", "ne")
UNARY = ("neg", "pos", "invert", "abs")
OPERATORS = {name: getattr(operator, name) for name in BINARY + COMPARISONS + UNARY}
REDUCTIONS = ("sum", "amax", "amin", "argmax", "argmin")


class _Recording(_local):
    depth = 0


_recording = _Recording()


def is_compiling() -> bool:
    """Whether torch.compile is reading this code, in place of running it."""
    torch = sys.modules.get("torch")
    return torch is not None and bool(torch.compiler.is_dynamo_compiling())


def is_traced() -> bool:
    """Whether PyTorch is noting each operator that runs."""
    torch = sys.modules.get("torch")
    return torch is not None and bool(
        torch.compiler.is_dynamo_compiling()
        or torch._C._len_torch_dispatch_stack()
        or torch._C._is_tracing()
    )


def is_recording() -> bool:
    return is_compiling() or _recording.depth > 0


class Symbol:
    """A function of other symbols, arrays and numbers."""

    __array_ufunc__ = None

    def __init__(self, function: str, operands: Sequence[Any], step: int = -1) -> None:
        self.function = function
        self.operands = operands
        self.step = step

    @classmethod
    def __torch_function__(
        cls, function: Any, _types: Any, operands: Any, named: Any = None
    ) -> Any:
        """For a tensor on the left of an operator."""
        name = function.__name__.strip("_")
        name = {"div": "truediv", "and": "and_", "or": "or_"}.get(name, name)
        is_operator = name in BINARY + COMPARISONS and not named
        return Symbol(name, operands) if is_operator else NotImplemented

    def __bool__(self) -> bool:
        raise _native.Error("expr: the epilogue branches on a traced value; use expr.where")


def _define_operator(name: str) -> None:
    bare = name.rstrip("_")
    setattr(Symbol, f"__{bare}__", lambda *operands: Symbol(name, operands))
    if name in BINARY:
        setattr(Symbol, f"__r{bare}__", lambda right, left: Symbol(name, (left, right)))


for _name in OPERATORS:
    _define_operator(_name)


class Program:
    """Values are numbered: the parameters, and then each step's result.

    A step is a function's name with its operands. An operand, like a result, is a value's number
    in a list of one, or else a tuple of one that holds a constant: an array, a number or a keyword.
    """

    def __init__(self, parameters: int, steps: Any, results: Any, several: bool) -> None:
        self.parameters = parameters
        self.steps = steps
        self.results = results
        self.several = several

    def evaluate(
        self, functions: Any, parameters: Sequence[Any], lift: Callable[[Any], Any]
    ) -> list[Any]:
        """`functions` maps each name to its meaning, and `lift` gives each constant's."""
        values = list(parameters)

        def value_of(operand: Any) -> Any:
            return values[operand[0]] if isinstance(operand, list) else lift(operand[0])

        for name, operands in self.steps:
            values.append(functions[name](*map(value_of, operands)))
        return [value_of(result) for result in self.results]

    def __call__(self, *parameters: Any) -> Any:
        """As an epilogue."""
        functions = OPERATORS | vars(_native.expr)
        results = self.evaluate(functions, parameters, lambda constant: constant)
        return tuple(results) if self.several else results[0]


def _operand(value: Any, parameters: int, steps: list[Any]) -> Any:
    if not isinstance(value, Symbol):
        return (value,)
    if value.step < 0:
        operands = [_operand(each, parameters, steps) for each in value.operands]
        value.step = parameters + len(steps)
        steps.append((value.function, operands))
    return [value.step]


def record(epilogue: Callable[..., Any], parameters: int) -> Program:
    if isinstance(epilogue, Program):
        return epilogue
    symbols = [Symbol("parameter", (), index) for index in range(parameters)]
    if is_compiling():
        returned = epilogue(*symbols)
    else:
        _recording.depth += 1
        try:
            returned = epilogue(*symbols)
        except (TypeError, AttributeError) as error:
            raise _native.Error(
                f"expr: the epilogue cannot be traced on {parameters} value(s): {error}; it may "
                "use only operators and the functions of estoc.expr"
            ) from error
        finally:
            _recording.depth -= 1
    several = isinstance(returned, (tuple, list))
    steps: list[Any] = []
    results = [_operand(each, parameters, steps) for each in (returned if several else [returned])]
    return Program(parameters, steps, results, several)
