"""A linear layer's weights in fp8 or int4, held beside its own."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

import estoc
from estoc import _native
from estoc._calls import Composite
from estoc._symbols import is_compiling

GROUP = 128

Parts = tuple[Tensor, Tensor | None, tuple[Any, ...]]
"""The codes, any scales, and the form of packed codes. `Module.to` never rounds their bytes."""


@torch.no_grad()
def _to_fp8(columns: Tensor) -> Parts:
    """Each output has its own scale."""
    rows = estoc.quantize(columns.mT.contiguous(), torch.float8_e4m3fn, (1, None))
    return rows.q.view(torch.uint8), rows.scale.flatten().view(torch.uint8), ()


@torch.no_grad()
def _to_int4(columns: Tensor) -> Parts:
    """Rounds to nearest, with each group's range and zero spread over the sixteen codes."""
    inputs, outputs = columns.shape
    groups = functional.pad(columns.float(), (0, 0, 0, -inputs % GROUP)).view(-1, GROUP, outputs)
    low, high = groups.amin(1).clamp(max=0), groups.amax(1).clamp(min=0)
    dtype = torch.float16 if columns.dtype == torch.float16 else torch.bfloat16
    scale = ((high - low) / 15).to(dtype).clamp(min=torch.finfo(dtype).tiny)
    zero = (-low / scale).round().clamp(0, 15) - 8
    codes = (
        ((groups / scale[:, None]).round() + zero[:, None]).clamp(-8, 7).view(-1, outputs)[:inputs]
    )
    _, data, *form = estoc.pack_int4(codes.to(torch.int8), scale, zero.to(dtype), GROUP)._parts
    return data, None, tuple(form)


FORMATS: dict[str, Callable[[Tensor], Parts]] = {"fp8": _to_fp8, "int4": _to_int4}


def _store(layer: Any, parts: Parts | None) -> None:
    codes, scales, form = parts or (None, None, ())
    for name, new in (("estoc_codes", codes), ("estoc_scales", scales)):
        old = getattr(layer, name, None)
        if new is None or old is None or (old.shape, old.device) != (new.shape, new.device):
            layer.register_buffer(name, new, persistent=False)
        else:
            # A CUDA graph may hold its address. Only this mode can write every kind of tensor.
            with torch.inference_mode():
                old.copy_(new)
    layer.estoc_form = form


def _refresh(layer: Any, _keys: Any) -> None:
    if layer.estoc_source is not None:
        _store(layer, layer.estoc_source(layer))


def _quantised(format: str, columns: Callable[[Any], Tensor], layer: nn.Module) -> Parts:
    return FORMATS[format](columns(layer))


def hold_quantised(
    layer: Any, parts: Parts | None, format: str | None, columns: Callable[[Any], Tensor] | None
) -> None:
    """Gives the layer these, or none. Each `load_state_dict` then makes them again."""
    hooked = hasattr(layer, "estoc_source")
    if parts is None and not hooked:
        return
    _store(layer, parts)
    layer.estoc_source = (
        partial(_quantised, format, columns) if parts and format and columns else None
    )
    if not hooked:
        layer.register_load_state_dict_post_hook(_refresh)


def quantised_product(format: str, layer: Any, input: Tensor) -> Any:
    if torch.is_grad_enabled() and (input.requires_grad or layer.weight.requires_grad):
        raise estoc.Error("a quantised layer has no gradient; call the model under torch.no_grad()")
    device = input.device.type
    if torch.is_autocast_enabled(device):
        input = input.to(torch.get_autocast_dtype(device))
    rows = input.reshape(-1, input.shape[-1])
    a: Any
    b: Any
    if format == "fp8":
        a = estoc.quantize(rows, torch.float8_e4m3fn, (1, None))
        b = estoc.scaled(
            layer.estoc_codes.view(torch.float8_e4m3fn).mT, layer.estoc_scales.view(torch.float32)
        )
    else:
        a = rows.bfloat16() if rows.dtype == torch.float32 else rows
        build = partial(Composite, "packed") if is_compiling() else _native._packed
        b = build(layer.estoc_codes, *layer.estoc_form)
    product = estoc.gemm(a, b, layer.bias, out_dtype=input.dtype)
    return product.view(*input.shape[:-1], product.shape[-1])
