"""A recorded epilogue in PyTorch's own functions, which autograd can differentiate."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from estoc._calls import Composite
from estoc._symbols import COMPARISONS, OPERATORS, Program

NUMBERS = (int, float, torch.SymInt)


def _truth(function: Callable[..., Tensor], of_truths: bool = False) -> Callable[..., Tensor]:
    return lambda *operands: function(*(x != 0 if of_truths else x for x in operands)).float()


def _clamp(x: Tensor, low: Tensor | None, high: Tensor | None) -> Tensor:
    return x if low is None and high is None else x.clamp(low, high)


def _cast(x: Tensor, name: str) -> Tensor:
    """As in PyTorch, a gradient passes through rounding to a float, but not to an integer."""
    dtype = getattr(torch, name.removeprefix("torch."))
    limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
    if limits.bits == 8 or not dtype.is_floating_point:
        x = x.clamp(limits.min, limits.max)
    if not dtype.is_floating_point:
        return x.detach().round()
    return x + (x.to(dtype).float() - x).detach() if dtype != torch.float32 else x


FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    **OPERATORS,
    **{name: _truth(OPERATORS[name]) for name in COMPARISONS},
    **{name: _truth(OPERATORS[name], of_truths=True) for name in ("and_", "or_", "xor")},
    **{
        name: getattr(torch, name)
        for name in ("exp", "log", "sqrt", "tanh", "sigmoid", "relu", "minimum", "maximum")
    },
    **dict.fromkeys(("argmax", "argmin"), lambda x, _axis: x.new_zeros(())),
    "invert": _truth(operator.invert, of_truths=True),
    "gelu": functional.gelu,
    "gelu_tanh": lambda x: functional.gelu(x, approximate="tanh"),
    "silu": functional.silu,
    "where": lambda condition, a, b: torch.where(condition != 0, a, b),
    "clamp": _clamp,
    "cast": _cast,
}


def is_affine(program: Program, products: int) -> bool:
    """Whether its gradients are the same whatever the products are."""
    varies = [index < products for index in range(program.parameters)]
    for name, operands in program.steps:
        varying = [isinstance(each, list) and varies[each[0]] for each in operands]
        by_number = [isinstance(each, tuple) and isinstance(each[0], NUMBERS) for each in operands]
        scales = (name == "mul" and any(by_number)) or (name == "truediv" and by_number[1])
        if any(varying) and name not in ("add", "sub", "neg", "pos") and not scales:
            return False
        varies.append(any(varying))
    return True


def _variable(array: Tensor) -> Tensor:
    """A place in the graph at which to take a gradient, joined to any history of the array's."""
    return array.view_as(array) if array.requires_grad else array.detach().requires_grad_()


def differentiate(
    program: Program,
    products: Sequence[Tensor],
    args: Sequence[Any],
    gradients: Sequence[Tensor | None],
    wanted: Sequence[Tensor],
    by_group: Callable[[Tensor], Tensor],
    live: Tensor | None,
) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
    """Gives the gradients of the products, and of the `wanted` arrays that the epilogue reads.

    `by_group` lines a `per_group` array up with the product. Only `live` elements count.
    """
    places = [index for index, gradient in enumerate(gradients) if gradient is not None]

    def epilogue(own: Sequence[Tensor], arrays: Sequence[Tensor]) -> list[Tensor]:
        def widened(array: Tensor) -> Tensor:
            pairs = zip(wanted, arrays, strict=True)
            array = next((new for old, new in pairs if old is array), array)
            return array.to(own[0].device, torch.float32)

        def lift(value: Any) -> Any:
            if isinstance(value, Composite):
                return by_group(widened(value.q))
            if isinstance(value, Tensor):
                return widened(value)
            is_number = isinstance(value, NUMBERS)
            return (
                torch.full((), value, dtype=torch.float32, device=own[0].device)
                if is_number
                else value
            )

        def masked(value: Any) -> Any:
            # A row that takes no part may have a derivative that is not finite.
            return (
                torch.where(live, value, value.detach())
                if live is not None and isinstance(value, Tensor)
                else value
            )

        parameters = [masked(each) for each in (*own, *map(lift, args))]
        results = program.evaluate(FUNCTIONS, parameters, lambda constant: masked(lift(constant)))
        return [results[place].expand(own[0].shape) for place in places]

    is_recorded = torch.is_grad_enabled()
    # torch.func.vjp is refused wherever saved tensors have hooks.
    with torch.inference_mode(False), torch.enable_grad():
        variables = [_variable(each) for each in (*products, *wanted)]
        results = epilogue(variables[: len(products)], variables[len(products) :])
    given = [each.float() for each in gradients if each is not None]
    pairs = [pair for pair in zip(results, given, strict=True) if pair[0].requires_grad]
    found: Sequence[Tensor] = [torch.zeros_like(each) for each in variables if not pairs]
    if pairs:
        outputs, weights = zip(*pairs, strict=True)
        found = torch.autograd.grad(
            outputs, variables, weights, create_graph=is_recorded, materialize_grads=True
        )
    return found[: len(products)], found[len(products) :]
