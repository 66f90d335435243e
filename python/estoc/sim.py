"""Runs any CUDA kernel without a GPU, and finds its races, hangs and stray accesses."""

from estoc._native.sim import AccessCost, Fault, Statistics, TensorMap, compile, launch, tensor_map

__all__ = ["AccessCost", "Fault", "Statistics", "TensorMap", "compile", "launch", "tensor_map"]
