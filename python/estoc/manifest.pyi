# The types of estoc.manifest.

from collections.abc import Sequence
from os import PathLike
from typing import Any, TypeVar

from estoc._native import Packed, Scaled

_Array = TypeVar("_Array")

class Description:
    name: str
    kind: str
    dtypes: list[str]
    out_dtypes: list[str]
    layouts: list[str]
    architectures: list[int]
    tile: tuple[int, int, int]
    cluster: tuple[int, int]
    stages: int
    warps: int
    shared_bytes: int
    loop: str
    split: str
    config: str

class Operation:
    name: str
    def describe(self, architecture: int = 0) -> Description: ...
    def refusal(
        self, *problem: Any, gpu: int | str | None = None, **keywords: Any
    ) -> str | None: ...
    def run(
        self,
        a: _Array | Packed | Scaled,
        b: _Array | Packed | Scaled | Sequence[_Array | Packed | Scaled] | None = None,
        c: _Array | None = None,
        **keywords: Any,
    ) -> Any: ...

def operations(
    name: str = "*",
    *,
    kind: str | None = None,
    dtype: Any = None,
    out_dtype: Any = None,
    layouts: str | None = None,
    architecture: int | None = None,
    tile: Sequence[int] | None = None,
) -> list[Operation]: ...
def find(name: str) -> Operation: ...
def append(
    name: str | None = None,
    *,
    loop: str = "producer_consumer",
    tile: Sequence[int] = (128, 256, 64),
    warps: Sequence[int] = (2, 4),
    cluster: Sequence[int] = (1, 1),
    consumers: int = 2,
    ping_pong: bool = False,
    split: str = "none",
    blocks_per_sm: int = 1,
    widest: int = 0,
) -> Operation: ...
def load_plugin(path: str | PathLike[str]) -> None: ...
