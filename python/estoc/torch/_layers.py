"""Puts a model's linear and convolution layers on Estoc."""

from collections.abc import Callable
from functools import partial
from typing import Any, Literal, TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional

import estoc
from estoc.torch import _route  # noqa: F401  # It registers the operators.
from estoc.torch._quantised import FORMATS, Parts, hold_quantised, quantised_product

Model = TypeVar("Model", bound=nn.Module)

CONVOLUTION_TYPES = (torch.float16, torch.bfloat16, torch.float32)
LINEAR_TYPES = (*CONVOLUTION_TYPES, torch.float64, torch.complex64, torch.complex128)
CONVOLUTIONS = (nn.Conv1d, nn.Conv2d, nn.Conv3d)
TRANSPOSED_CONVOLUTIONS = (nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d)


def _columns_of_linear(layer: Any) -> Tensor:
    return layer.weight.mT  # type: ignore[no-any-return]


def _columns_of_conv1d(layer: Any) -> Tensor:
    return layer.weight  # type: ignore[no-any-return]


def _linear(layer: Any, columns: Callable[[Any], Tensor], precision: Any, input: Tensor) -> Any:
    return estoc.gemm(input, columns(layer), layer.bias, precision=precision)


def _convolution(layer: Any, precision: Any, input: Tensor) -> Any:
    padding = layer.padding
    if layer.padding_mode != "zeros":
        input, padding = (
            functional.pad(input, layer._reversed_padding_repeated_twice, layer.padding_mode),
            0,
        )
    return estoc.conv(
        input,
        layer.weight,
        layer.bias,
        stride=layer.stride,
        padding=padding,
        dilation=layer.dilation,
        groups=layer.groups,
        precision=precision,
    )


def _transposed(
    layer: Any, precision: Any, input: Tensor, output_size: list[int] | None = None
) -> Any:
    taps = layer.kernel_size
    extra = layer._output_padding(
        input, output_size, layer.stride, layer.padding, taps, len(taps), layer.dilation
    )
    axes = zip(
        input.shape[-len(taps) :],
        layer.stride,
        layer.padding,
        layer.dilation,
        taps,
        extra,
        strict=True,
    )
    sides = [
        (size - 1) * stride - 2 * zeros + dilation * (count - 1) + more + 1
        for size, stride, zeros, dilation, count, more in axes
    ]
    shape = [*input.shape[: -len(taps) - 1], layer.out_channels, *sides]
    return estoc.conv_grad_input(
        shape,
        layer.weight,
        input,
        layer.bias,
        stride=layer.stride,
        padding=layer.padding,
        dilation=layer.dilation,
        groups=layer.groups,
        precision=precision,
    )


def _runs_as(layer: nn.Module, *kinds: type[nn.Module]) -> bool:
    """A subclass counts if it has not changed what the layer computes."""
    own = type(layer)
    return any(
        isinstance(layer, kind)
        and all(
            getattr(own, name, None) is getattr(kind, name, None)
            for name in ("forward", "_conv_forward")
        )
        for kind in kinds
    )


def _columns_of(layer: nn.Module) -> Callable[[Any], Tensor] | None:
    """For a linear layer, the function that gives its weights with a column for each output."""
    if _runs_as(layer, nn.Linear):
        return _columns_of_linear
    is_conv1d = (type(layer).__module__, type(layer).__name__) == (
        "transformers.pytorch_utils",
        "Conv1D",
    )
    return _columns_of_conv1d if is_conv1d else None


def _forward_of(layer: Any, precision: str) -> Callable[..., Any] | None:
    if columns := _columns_of(layer):
        return (
            partial(_linear, layer, columns, precision)
            if layer.weight.dtype in LINEAR_TYPES
            else None
        )
    if (
        not _runs_as(layer, *CONVOLUTIONS, *TRANSPOSED_CONVOLUTIONS)
        or layer.weight.dtype not in CONVOLUTION_TYPES
    ):
        return None
    if not layer.transposed:
        return partial(_convolution, layer, precision)
    # Beyond the stride, output_padding makes positions that no convolution of that geometry has.
    fits = all(
        more < stride for more, stride in zip(layer.output_padding, layer.stride, strict=True)
    )
    return partial(_transposed, layer, precision) if fits else None


def _has_own_forward(layer: nn.Module) -> bool:
    """Whether another library has replaced this one layer's."""
    forward = vars(layer).get("forward")
    return forward is not None and not getattr(forward, "func", forward).__module__.startswith(
        "estoc."
    )


def _vocabularies(model: nn.Module) -> set[int]:
    """The `id` of each embedding's table. An output layer that shares one is ruined by int4."""
    return {id(layer.weight) for layer in model.modules() if isinstance(layer, nn.Embedding)}


def _align(layer: nn.Module) -> None:
    """A tensor that is mapped from a safetensors file can lie at any address."""
    for parameter in layer.parameters():
        if type(parameter) is nn.Parameter and parameter.data_ptr() % parameter.itemsize:
            parameter.data = parameter.data.clone()


def accelerate(
    model: Model,
    *,
    quantize: Literal["fp8", "int4"] | None = None,
    precision: Literal["full", "fast", "tf32"] = "full",
) -> Model:
    """Return the model with its linear and convolution layers on Estoc, its state_dict unchanged.

    With quantize, linear layers multiply by a copy of their weights in that format, and have no
    gradient. precision is that of float32 layers.
    """
    if not isinstance(model, nn.Module):
        raise estoc.Error(
            f"accelerate: model has type {type(model).__name__}; it must be a torch.nn.Module"
        )
    if quantize is not None and quantize not in FORMATS:
        raise estoc.Error(f"accelerate: quantize is {quantize!r}; it must be 'fp8', 'int4' or None")
    if precision not in ("full", "fast", "tf32"):
        raise estoc.Error(
            f"accelerate: precision is {precision!r}; it must be 'full', 'fast' or 'tf32'"
        )
    changes: list[tuple[nn.Module, Callable[..., Any], Parts | None]] = []
    vocabularies = _vocabularies(model)
    for layer in model.modules():
        forward = None if _has_own_forward(layer) else _forward_of(layer, precision)
        if forward is None:
            continue
        _align(layer)
        columns = None if id(layer.weight) in vocabularies else _columns_of(layer)
        if quantize and columns and columns(layer).dtype in CONVOLUTION_TYPES:
            # All are quantised before any is changed, so that a refusal leaves the model as it was.
            changes.append(
                (
                    layer,
                    partial(quantised_product, layer, quantize),
                    FORMATS[quantize](columns(layer)),
                )
            )
        else:
            changes.append((layer, forward, None))
    for layer, forward, parts in changes:
        layer.forward = forward
        hold_quantised(layer, parts, quantize, _columns_of(layer))
    return model
