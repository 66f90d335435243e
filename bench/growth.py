"""Reports how the time and the workspace of one large matrix grow with its size."""

import math
from collections.abc import Callable
from itertools import product

from family import ESTOC, Family
from report import Result
from solver_cases import LARGE, ROUTINES, TYPES, SolverCase

SIZES = (2000, 4000, 8000, 12000, 16000, 20000)
MEBIBYTE = 2**20


def print_growth(measure: Callable[[Family, str], Result], wanted: str) -> None:
    """The exponent is that of n which takes the time of one row to that of the next."""
    print(f"\n{'':<14}     n  Estoc ms exponent TFLOP/s speed-up matrix MiB workspace MiB")
    for title in (f"{routine} {type_name}" for routine, type_name in product(ROUTINES, TYPES)):
        before = None
        for n in SIZES if wanted in title else ():
            name = f"{title} 1 of {n}x{n}"
            case, result = SolverCase.parse(name), measure(LARGE, name)
            time = result.microseconds[ESTOC]
            exponent = f"{math.log(time / before[1], n / before[0]):.2f}" if before else ""
            before = n, time
            print(
                f"{title:<14}{n:6}{time / 1000:10.2f}{exponent:>9}"
                f"{result.operations / time / 1e6:8.1f}{result.speed_up:8.2f}x"
                f"{case.dtype.itemsize * n**2 / MEBIBYTE:11.0f}"
                f"{case.workspace_bytes() / MEBIBYTE:14.1f}",
                flush=True,
            )
