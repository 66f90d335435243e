"""What a family of operations gives the benchmark: cases, and the contenders that run them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from random import Random
from typing import Any, Protocol

ESTOC = "Estoc"

# The floor is that of an H100 SXM.
LAUNCH_MICROSECONDS = 0.7
BYTES_PER_MICROSECOND = 3.07e6

Contender = Callable[[int], Any]
"""Queues a burst's call of that number, which picks the set of operands, on the current stream."""


def rotating(function: Callable[..., object], sets: Sequence[Sequence[object]]) -> Contender:
    return lambda call: function(*sets[call % len(sets)])


@dataclass(frozen=True)
class Workload:
    """A case with its operands on the GPU."""

    contenders: dict[str, Contender]
    """Estoc under the name `ESTOC`, then its peers."""
    period: int
    """The number of calls after which the inputs repeat."""
    is_right: Callable[[str], bool]
    """Runs the contender of that name once, and checks its result."""
    profiled: frozenset[str] = frozenset()
    """The peers that are timed by a profile of their own kernels, and not in a graph."""


class Case(Protocol):
    """One problem. It holds no memory."""

    @property
    def operations(self) -> int: ...

    @property
    def bytes_moved(self) -> int:
        """Each input read once, and each output written once."""

    def compile(self) -> None:
        """Makes Estoc compile the kernels of this case. Many threads may do so at once."""

    def load(self) -> Workload: ...


@dataclass(frozen=True)
class Family:
    """Cases that share their peers and a target."""

    name: str
    bar: float
    """The geometric mean of the speed-ups that Estoc must reach."""
    peak_tflops: float | Callable[[Any], float]
    """One for all cases, or a function of the case."""
    parse: Callable[[str], Case]
    draw: Callable[[Random], str]
    """Names a random case that is typical of the family."""

    def floor_microseconds(self, case: Case) -> float:
        moving = case.bytes_moved / BYTES_PER_MICROSECOND
        peak = self.peak_tflops(case) if callable(self.peak_tflops) else self.peak_tflops
        computing = case.operations / (peak * 1e6)
        return LAUNCH_MICROSECONDS + max(moving, computing)
