"""Dense linear algebra on NVIDIA GPUs, for the arrays of NumPy, PyTorch, CuPy and JAX."""

from estoc._installation import include_dir  # isort: skip  # It loads NVRTC, so it comes first.
from importlib import import_module
from types import ModuleType

from estoc import _native, expr, layout, linalg, manifest, sim
from estoc._dispatch import operator as _operator
from estoc._dispatch import per_group, scaled
from estoc._native import (
    Candidate,
    Error,
    Explanation,
    Packed,
    Precompiled,
    Scaled,
    Trial,
    TunedProblem,
    compilation_count,
    compress_2_4,
    explain,
    explain_attention,
    explain_conv,
    gpu_description,
    load_packed,
    pack_int4,
    pack_int8,
    pack_mxfp4,
    pack_nvfp4,
    precompile,
    tune,
)
from estoc.layout import Layout

attention = _operator(_native.attention)
conv = _operator(_native.conv)
conv_grad_input = _operator(_native.conv_grad_input)
conv_grad_weight = _operator(_native.conv_grad_weight)
gemm = _operator(_native.gemm)
grouped_gemm = _operator(_native.grouped_gemm)
hemm = _operator(_native.hemm)
her2k = _operator(_native.her2k)
herk = _operator(_native.herk)
quantize = _operator(_native.quantize)
symm = _operator(_native.symm)
syr2k = _operator(_native.syr2k)
syrk = _operator(_native.syrk)
trmm = _operator(_native.trmm)


def __getattr__(name: str) -> ModuleType:
    """`estoc.torch` imports PyTorch, so it waits until it is used."""
    if name == "torch":
        return import_module("estoc.torch")
    raise AttributeError(f"module 'estoc' has no attribute '{name}'")


__all__ = [
    "Candidate",
    "Error",
    "Explanation",
    "Layout",
    "Packed",
    "Precompiled",
    "Scaled",
    "Trial",
    "TunedProblem",
    "attention",
    "compilation_count",
    "compress_2_4",
    "conv",
    "conv_grad_input",
    "conv_grad_weight",
    "explain",
    "explain_attention",
    "explain_conv",
    "expr",
    "gemm",
    "gpu_description",
    "grouped_gemm",
    "hemm",
    "her2k",
    "herk",
    "include_dir",
    "layout",
    "linalg",
    "load_packed",
    "manifest",
    "pack_int4",
    "pack_int8",
    "pack_mxfp4",
    "pack_nvfp4",
    "per_group",
    "precompile",
    "quantize",
    "scaled",
    "sim",
    "symm",
    "syr2k",
    "syrk",
    "trmm",
    "tune",
]
