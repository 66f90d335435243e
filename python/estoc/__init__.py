"""Dense linear algebra on NVIDIA GPUs, for NumPy arrays and PyTorch tensors."""

from estoc._installation import include_dir  # isort: skip  # It loads NVRTC, so it comes first.
from estoc import layout, sim
from estoc._native import Error, gemm
from estoc.layout import Layout

__all__ = ["Error", "Layout", "gemm", "include_dir", "layout", "sim"]
