"""One step of many Kalman filters, each with its own model: eight products and a solve.

Without a GPU, this steps a few filters in the simulator.
"""

from typing import NamedTuple

import torch
from torch import Tensor

import estoc
from estoc import linalg


class Filters(NamedTuple):
    """The first axis of each is the filter. A vector is a matrix of one column."""

    state: Tensor
    covariance: Tensor
    motion: Tensor
    motion_noise: Tensor
    sensor: Tensor
    sensor_noise: Tensor
    reading: Tensor


def step(f: Filters) -> tuple[Tensor, Tensor]:
    """Gives the next state and covariance. It never waits for the GPU, so a graph can hold it."""
    state = estoc.gemm(f.motion, f.state)
    covariance = estoc.gemm(estoc.gemm(f.motion, f.covariance), f.motion.mT, f.motion_noise)
    seen = estoc.gemm(f.sensor, covariance)
    spread = estoc.gemm(seen, f.sensor.mT, f.sensor_noise)
    gain = linalg.solve_ex(spread, seen).result.mT
    surprise = estoc.gemm(f.sensor, state, f.reading, alpha=-1)
    return estoc.gemm(gain, surprise, state), estoc.gemm(gain, seen, covariance, alpha=-1)


def reference(f: Filters) -> tuple[Tensor, Tensor]:
    """The same in PyTorch's own operations."""
    state = f.motion @ f.state
    covariance = torch.baddbmm(f.motion_noise, f.motion @ f.covariance, f.motion.mT)
    seen = f.sensor @ covariance
    spread = torch.baddbmm(f.sensor_noise, seen, f.sensor.mT)
    gain = torch.linalg.solve_ex(spread, seen).result.mT
    surprise = torch.baddbmm(f.reading, f.sensor, state, alpha=-1)
    return torch.baddbmm(state, gain, surprise), torch.baddbmm(covariance, gain, seen, alpha=-1)


def random_filters(count: int, device: str, states: int = 12, readings: int = 6) -> Filters:
    def normal(rows: int, columns: int) -> Tensor:
        return torch.randn(count, rows, columns, device=device)

    def definite(side: int) -> Tensor:
        root = normal(side, side)
        return root @ root.mT / side + torch.eye(side, device=device)

    return Filters(
        state=normal(states, 1),
        covariance=definite(states),
        motion=torch.eye(states, device=device) + normal(states, states) / 10,
        motion_noise=definite(states) / 10,
        sensor=normal(readings, states) / states**0.5,
        sensor_noise=definite(readings),
        reading=normal(readings, 1),
    )


def main() -> None:
    torch.manual_seed(0)
    count, device = (100_000, "cuda") if torch.cuda.is_available() else (40, "cpu")
    filters = random_filters(count, device)
    exact = reference(Filters(*(each.double() for each in filters)))
    error = max(
        float((own - wide).abs().max() / wide.abs().max())
        for own, wide in zip(step(filters), exact, strict=True)
    )
    print(f"{count} filters stepped, with an error of {error:.1e} against float64")
    if not error < 1e-5:
        raise SystemExit("The step is wrong.")


if __name__ == "__main__":
    main()
