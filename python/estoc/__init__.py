"""Dense linear algebra on NVIDIA GPUs, for NumPy arrays and PyTorch tensors."""

from estoc._installation import include_dir  # isort: skip  # It loads NVRTC, so it comes first.
from estoc import expr, layout, manifest, sim
from estoc._native import (
    Candidate,
    Error,
    Explanation,
    Precompiled,
    Trial,
    TunedProblem,
    compilation_count,
    explain,
    gemm,
    gpu_description,
    grouped_gemm,
    per_group,
    precompile,
    tune,
)
from estoc.layout import Layout

__all__ = [
    "Candidate",
    "Error",
    "Explanation",
    "Layout",
    "Precompiled",
    "Trial",
    "TunedProblem",
    "compilation_count",
    "explain",
    "expr",
    "gemm",
    "gpu_description",
    "grouped_gemm",
    "include_dir",
    "layout",
    "manifest",
    "per_group",
    "precompile",
    "sim",
    "tune",
]
