# The types of the compiled module's names.

from collections.abc import Callable, Iterable, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar, final, overload

import jax
import numpy as np
import torch
from numpy.typing import NDArray
from typing_extensions import Unpack

from estoc.manifest import Operation

_Array: TypeAlias = NDArray[Any] | torch.Tensor | jax.Array
_Real: TypeAlias = float | np.floating[Any] | np.integer[Any]
_Number: TypeAlias = complex | np.number[Any]
_DataType: TypeAlias = str | type[np.generic] | np.dtype[Any] | torch.dtype

_Precision: TypeAlias = Literal["full", "fast", "tf32"]
_Operand: TypeAlias = _Array | Packed | Scaled
_Same = TypeVar("_Same", NDArray[Any], torch.Tensor, jax.Array)

class Error(RuntimeError): ...
class NeedsOperator(Error): ...

expr: Any
linalg: Any
manifest: Any

def _packed(data: Any, *form: Any) -> Packed: ...
def _call_with_subnormals(function: Callable[..., Any], named: dict[str, Any]) -> None: ...
def _scaled(q: Any, *scale_and_block: Any) -> Scaled: ...

@final
class Packed:
    _parts: tuple[Any, ...]
    @property
    def data(self) -> Any: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def format(self) -> Literal["int4", "int8", "mxfp4", "nvfp4", "sparse_2_4"]: ...
    @property
    def group(self) -> int | None: ...
    @property
    def T(self) -> Packed: ...
    @property
    def mT(self) -> Packed: ...
    def __getitem__(self, index: int | slice) -> Packed: ...
    def to(self, device: str | int | torch.device) -> Packed: ...
    def unpack(self) -> Any: ...
    def save(self, path: str | PathLike[str]) -> None: ...

@final
class Scaled:
    _parts: tuple[Any, ...]
    @property
    def q(self) -> Any: ...
    @property
    def scale(self) -> Any: ...
    @property
    def block(self) -> tuple[int, int] | None: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def T(self) -> Scaled: ...
    @property
    def mT(self) -> Scaled: ...
    def __getitem__(self, index: int | slice) -> Scaled: ...

def scaled(
    q: _Array | Packed, scale: _Array | _Real, block: Sequence[int] | None = None
) -> Scaled: ...
def quantize(
    x: _Array,
    dtype: _DataType,
    block: Sequence[int | None] | None = None,
    *,
    out: Scaled | None = None,
) -> Scaled: ...
def pack_int4(
    q: _Array,
    scale: _Array,
    zero: _Array | None = None,
    group: int | None = 128,
    *,
    out: Packed | None = None,
) -> Packed: ...
def pack_int8(
    q: _Array,
    scale: _Array,
    zero: _Array | None = None,
    group: int | None = 128,
    *,
    out: Packed | None = None,
) -> Packed: ...
def pack_mxfp4(codes: _Array, scale: _Array, *, out: Packed | None = None) -> Packed: ...
def pack_nvfp4(codes: _Array, scale: _Array, *, out: Packed | None = None) -> Packed: ...
def compress_2_4(w: _Array, *, out: Packed | None = None) -> Packed: ...
def load_packed(
    path: str | PathLike[str], device: str | int | torch.device | None = None
) -> Packed: ...
@overload
def gemm(
    a: NDArray[Any],
    b: NDArray[Any],
    c: NDArray[Any] | None = None,
    *,
    alpha: _Number = 1,
    beta: _Number = 1,
    out: NDArray[Any] | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
) -> NDArray[Any]: ...
@overload
def gemm(
    a: torch.Tensor,
    b: torch.Tensor,
    c: torch.Tensor | None = None,
    *,
    alpha: _Number = 1,
    beta: _Number = 1,
    out: torch.Tensor | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
) -> torch.Tensor: ...
@overload
def gemm(
    a: _Operand,
    b: _Operand | Sequence[_Operand],
    c: _Array | None = None,
    *,
    alpha: _Number = 1,
    beta: _Number = 1,
    out: _Array | Sequence[_Array] | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
    epilogue: Callable[..., object] | None = None,
    args: Sequence[_Array | _Real] = (),
) -> Any: ...
def syrk(
    a: _Same,
    *,
    lower: bool = True,
    alpha: _Number = 1,
    beta: _Number = 0,
    out: _Same | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
) -> _Same: ...
def herk(
    a: _Same,
    *,
    lower: bool = True,
    alpha: _Real = 1,
    beta: _Real = 0,
    out: _Same | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
) -> _Same: ...
def syr2k(
    a: _Same,
    b: _Same,
    *,
    lower: bool = True,
    alpha: _Number = 1,
    beta: _Number = 0,
    out: _Same | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
) -> _Same: ...
def her2k(
    a: _Same,
    b: _Same,
    *,
    lower: bool = True,
    alpha: _Number = 1,
    beta: _Real = 0,
    out: _Same | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
) -> _Same: ...
def trmm(
    a: _Same,
    b: _Same,
    *,
    alpha: _Number = 1,
    lower: bool = True,
    left: bool = True,
    unit_diagonal: bool = False,
    out: _Same | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
) -> _Same: ...
def symm(
    a: _Same,
    b: _Same,
    c: _Same | None = None,
    *,
    alpha: _Number = 1,
    beta: _Number = 1,
    lower: bool = True,
    left: bool = True,
    out: _Same | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
) -> _Same: ...

hemm = symm

class _ConvOptions(TypedDict, total=False):
    stride: int | Sequence[int]
    padding: int | Sequence[int] | Literal["same", "valid"]
    dilation: int | Sequence[int]
    groups: int
    epilogue: Callable[..., object] | None
    args: Sequence[_Array | _Real]
    out: _Array | Sequence[_Array] | None
    out_dtype: _DataType | None
    precision: _Precision
    operation: Operation | str | None
    swap: bool | None
    in_place: bool | None
    split_k: int | None
    max_sms: int | None
    architecture: int | None

def conv(
    x: _Array | Scaled,
    w: _Array | Scaled,
    bias: _Array | None = None,
    **options: Unpack[_ConvOptions],
) -> Any: ...
def conv_grad_input(
    x_shape: Sequence[int],
    w: _Array,
    dy: _Array,
    bias: _Array | None = None,
    **options: Unpack[_ConvOptions],
) -> Any: ...
def conv_grad_weight(
    x: _Array, w_shape: Sequence[int], dy: _Array, **options: Unpack[_ConvOptions]
) -> Any: ...
def explain_conv(
    name: Literal["conv", "conv_grad_input", "conv_grad_weight"],
    *arguments: Any,
    gpu: int | str | None = None,
    **keywords: Any,
) -> Explanation: ...

class PerGroup:
    _parts: tuple[Any, ...]

def per_group(x: _Array | Sequence[_Array | _Real]) -> PerGroup: ...
def grouped_gemm(
    a: _Operand | Sequence[_Operand],
    b: _Operand | Sequence[Any],
    ends: _Array | None = None,
    c: _Array | Sequence[_Array | None] | None = None,
    *,
    alpha: _Number = 1,
    beta: _Number = 1,
    out: _Array | Sequence[Any] | None = None,
    out_dtype: _DataType | None = None,
    precision: _Precision = "full",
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
@overload
def attention(
    q: _Same,
    k: _Same,
    v: _Same,
    *,
    causal: bool = False,
    scale: _Real | None = None,
    kv_lengths: _Same | None = None,
    return_lse: Literal[False] = False,
    out: _Same | None = None,
    out_dtype: _DataType | None = None,
    **overrides: Any,
) -> _Same: ...
@overload
def attention(
    q: _Same,
    k: _Same,
    v: _Same,
    *,
    causal: bool = False,
    scale: _Real | None = None,
    kv_lengths: _Same | None = None,
    return_lse: Literal[True],
    out: _Same | tuple[_Same | None, _Same | None] | None = None,
    out_dtype: _DataType | None = None,
    **overrides: Any,
) -> tuple[_Same, _Same]: ...
@overload
def attention(
    q: _Same,
    k: _Same,
    v: _Same,
    *,
    causal: bool = False,
    scale: _Real | None = None,
    kv_lengths: _Same | None = None,
    return_lse: bool,
    out: _Same | tuple[_Same | None, _Same | None] | None = None,
    out_dtype: _DataType | None = None,
    **overrides: Any,
) -> _Same | tuple[_Same, _Same]: ...
def explain_attention(
    q: _Array, k: _Array, v: _Array, *, gpu: int | str | None = None, **keywords: Any
) -> Explanation: ...
def gpu_description(ordinal: int | None = None) -> str: ...
