"""Estoc inside PyTorch's models. Importing this registers the operators `torch.ops.estoc`."""

from estoc.torch._layers import accelerate

__all__ = ["accelerate"]
