# The types of the compiled module's names.

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any, TypeAlias, overload

import numpy as np
import torch
from numpy.typing import NDArray

_Array: TypeAlias = NDArray[Any] | torch.Tensor
_Real: TypeAlias = float | np.floating[Any] | np.integer[Any]
_DataType: TypeAlias = str | type[np.generic] | np.dtype[Any] | torch.dtype

class Error(RuntimeError): ...

@overload
def gemm(
    a: NDArray[Any],
    b: NDArray[Any],
    c: NDArray[Any] | None = None,
    *,
    alpha: _Real = 1,
    beta: _Real = 1,
    out: NDArray[Any] | None = None,
    out_dtype: _DataType | None = None,
) -> NDArray[Any]: ...
@overload
def gemm(
    a: torch.Tensor,
    b: torch.Tensor,
    c: torch.Tensor | None = None,
    *,
    alpha: _Real = 1,
    beta: _Real = 1,
    out: torch.Tensor | None = None,
    out_dtype: _DataType | None = None,
) -> torch.Tensor: ...
@overload
def gemm(
    a: _Array,
    b: _Array | Sequence[_Array],
    c: _Array | None = None,
    *,
    alpha: _Real = 1,
    beta: _Real = 1,
    out: _Array | Sequence[_Array] | None = None,
    out_dtype: _DataType | None = None,
    epilogue: Callable[..., object] | None = None,
    args: Sequence[_Array | _Real] = (),
) -> Any: ...

class PerGroup: ...

def per_group(x: _Array | Sequence[_Array | _Real]) -> PerGroup: ...
def grouped_gemm(
    a: _Array | Sequence[_Array],
    b: _Array | Sequence[Any],
    ends: _Array | None = None,
    c: _Array | Sequence[_Array | None] | None = None,
    *,
    alpha: _Real = 1,
    beta: _Real = 1,
    out: _Array | Sequence[Any] | None = None,
    out_dtype: _DataType | None = None,
    epilogue: Callable[..., object] | None = None,
    args: Sequence[_Array | _Real | PerGroup] = (),
    gather: _Array | None = None,
    scatter: _Array | None = None,
) -> Any: ...

_Problem: TypeAlias = Sequence[Any] | dict[str, Any]

class Candidate:
    operation: str
    swap: bool
    in_place: bool
    split_k: int
    predicted_microseconds: float
    config: str

class Explanation:
    device: str
    problem: str
    source: str
    reason: str
    chosen: Candidate | None
    runners_up: list[Candidate]
    excluded: dict[str, str]
    copies: list[str]
    kernels: list[str]
    pieces: int
    workspace_bytes: int
    description: str

class Trial:
    candidate: Candidate
    microseconds: float
    failure: str

class TunedProblem:
    problem: str
    trials: list[Trial]
    untuned_microseconds: float
    file: str
    unsaved: str

class Precompiled:
    kernels: int
    compiled: int
    folder: str

def explain(*problem: Any, gpu: int | str | None = None, **keywords: Any) -> Explanation: ...
def tune(
    problems: Iterable[_Problem],
    *,
    candidates: int | None = 12,
    progress: Callable[[TunedProblem], object] | None = None,
) -> list[TunedProblem]: ...
def precompile(
    problems: Iterable[_Problem],
    folder: str | PathLike[str] | None = None,
    *,
    gpu: int | str | None = None,
    threads: int | None = None,
) -> Precompiled: ...
def compilation_count() -> int: ...
def gpu_description(ordinal: int | None = None) -> str: ...
