"""Puts a model's linear and convolution layers on Estoc."""

from collections.abc import Callable, Sequence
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


def _linear(columns: Callable[[Any], Tensor], precision: Any, layer: Any, input: Tensor) -> Any:
    return estoc.gemm(input, columns(layer), layer.bias, precision=precision)


def _geometry(layer: Any) -> dict[str, Any]:
    return {name: getattr(layer, name) for name in ("stride", "padding", "dilation", "groups")}


def _convolution(precision: Any, layer: Any, input: Tensor) -> Any:
    geometry = _geometry(layer)
    if layer.padding_mode != "zeros":
        input = functional.pad(input, layer._reversed_padding_repeated_twice, layer.padding_mode)
        geometry["padding"] = 0
    return estoc.conv(input, layer.weight, layer.bias, precision=precision, **geometry)


def _transposed(
    precision: Any, layer: Any, input: Tensor, output_size: list[int] | None = None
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
        shape, layer.weight, input, layer.bias, precision=precision, **_geometry(layer)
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


def _forward(
    types: Sequence[torch.dtype],
    compute: Callable[..., Any],
    layer: Any,
    input: Tensor,
    *rest: Any,
    **named: Any,
) -> Any:
    """An input that Estoc does not take goes to PyTorch."""
    takes = input.dtype in types and input.layout == torch.strided and not input.is_nested
    return (compute if takes else type(layer).forward)(layer, input, *rest, **named)


def _replica(layer: Any, types: Sequence[torch.dtype], compute: Callable[..., Any]) -> Any:
    """nn.DataParallel copies a layer's attributes, so its forward would read the first GPU's."""
    replica = type(layer)._replicate_for_data_parallel(layer)
    replica.forward = partial(_forward, types, compute, replica)
    return replica


def _has_own_functions(parameter: Tensor) -> bool:
    """Whether its class may give PyTorch's layers another meaning, as quantised tensors do."""
    own: Any = type(parameter).__torch_function__
    is_plain = type(parameter) is Tensor or own is nn.Parameter.__torch_function__
    return not is_plain and not nn.parameter.is_lazy(parameter)


def _computation(layer: Any, precision: str) -> Callable[..., Any] | None:
    """It must not read the weight: under spectral_norm, that would change the layer's state."""
    if any(map(_has_own_functions, layer.parameters(recurse=False))):
        return None
    if columns := _columns_of(layer):
        return partial(_linear, columns, precision)
    if not _runs_as(layer, *CONVOLUTIONS, *TRANSPOSED_CONVOLUTIONS):
        return None
    if not layer.transposed:
        return partial(_convolution, precision)
    # Beyond the stride, output_padding makes positions that no convolution of that geometry has.
    fits = all(
        more < stride for more, stride in zip(layer.output_padding, layer.stride, strict=True)
    )
    return partial(_transposed, precision) if fits else None


def _has_own_forward(layer: nn.Module) -> bool:
    """Whether another library has replaced this one layer's."""
    forward = vars(layer).get("forward")
    return forward is not None and not getattr(forward, "func", forward).__module__.startswith(
        "estoc."
    )


def _vocabularies(model: nn.Module) -> set[int]:
    """The `id` of each embedding's table. An output layer that shares one is ruined by int4."""
    embeddings = [layer for layer in model.modules() if isinstance(layer, nn.Embedding)]
    return {id(table) for layer in embeddings for table in layer.parameters()}


def _is_quantisable(name: str, layer: nn.Module, vocabularies: set[int]) -> bool:
    """A weight that each call computes, as under weight_norm, would leave its copy stale."""
    weight = layer._parameters.get("weight")
    if weight is None or weight.dtype not in CONVOLUTION_TYPES or id(weight) in vocabularies:
        return False
    if nn.parameter.is_lazy(weight) or weight.is_meta:
        raise estoc.Error(
            f"accelerate: {name or 'model'}.weight is lazy or on device meta; "
            "to be quantised, it must have values"
        )
    return True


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
    for name, layer in model.named_modules():
        compute = None if _has_own_forward(layer) else _computation(layer, precision)
        if compute is None:
            continue
        _align(layer)
        columns, parts = _columns_of(layer), None
        # All are quantised before any is changed, so that a refusal leaves the model as it was.
        if quantize and columns and _is_quantisable(name, layer, vocabularies):
            compute, parts = partial(quantised_product, quantize), FORMATS[quantize](columns(layer))
        changes.append((layer, compute, parts))
    for layer, compute, parts in changes:
        columns = _columns_of(layer)
        types = LINEAR_TYPES if columns and not parts else CONVOLUTION_TYPES
        vars(layer).update(
            forward=partial(_forward, types, compute, layer),
            _replicate_for_data_parallel=partial(_replica, layer, types, compute),
        )
        hold_quantised(layer, parts, quantize, columns)
    return model
