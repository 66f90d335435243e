# The types of the simulator module's names.

from collections.abc import Sequence
from typing import Any, Literal, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import NDArray

from estoc._native import Error

_Size: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Member: TypeAlias = (
    NDArray[Any] | np.generic | bool | bytes | TensorMap | tuple[_Member, ...] | None
)

class Fault(Error):
    kind: Literal[
        "out-of-bounds", "misaligned", "uninitialised", "race", "deadlock", "misuse", "unsupported"
    ]

class AccessCost:
    @property
    def place(self) -> str: ...
    @property
    def opcode(self) -> str: ...
    @property
    def executions(self) -> int: ...
    @property
    def used(self) -> int: ...
    @property
    def needed(self) -> int: ...

class Statistics:
    @property
    def bank_conflicts(self) -> list[AccessCost]: ...
    @property
    def uncoalesced(self) -> list[AccessCost]: ...
    @property
    def warp_instructions(self) -> int: ...

class TensorMap:
    def __bytes__(self) -> bytes: ...

def launch(
    source: str,
    kernel: str,
    grid: _Size,
    block: _Size,
    args: Sequence[_Member | int | float],
    *,
    shared_bytes: SupportsIndex = 0,
    cluster: _Size = 1,
    seed: SupportsIndex = 0,
    memory: Sequence[NDArray[Any]] = (),
    max_steps: SupportsIndex = ...,
) -> Statistics: ...
def compile(source: str, name: str = "kernel", *, architecture: SupportsIndex = 90) -> str: ...
def tensor_map(
    array: NDArray[Any], box: Sequence[SupportsIndex], *, swizzle: SupportsIndex = 0
) -> TensorMap: ...
