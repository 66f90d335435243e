"""k-means, whose assignment is one GEMM that never stores the matrix of distances.

Without a GPU, this clusters a few points in the simulator.
"""

import torch
from torch import Tensor

import estoc
from estoc import expr


def nearest(points: Tensor, centres: Tensor) -> Tensor:
    """|p - c|² is |c|² - 2 p·c, plus a term that is the same for every centre."""
    norms = centres.float().square().sum(1)
    found: Tensor = estoc.gemm(
        points, centres.T, epilogue=lambda y, n: expr.argmin(n - 2 * y, axis=1), args=(norms,)
    )
    return found


def moved(points: Tensor, centres: Tensor, labels: Tensor) -> Tensor:
    """Each centre goes to the mean of its points, or stays if it has none."""
    index = labels[:, None].expand_as(points)
    means = centres.float().scatter_reduce(0, index, points.float(), "mean", include_self=False)
    return means.to(centres.dtype)


def main() -> None:
    on_gpu = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"
    count, clusters, width = (65536, 1024, 128) if on_gpu else (600, 40, 64)
    torch.manual_seed(0)
    truth = torch.arange(count, device=device) % clusters
    means = torch.randn(clusters, width, device=device)
    points = (means[truth] + 0.4 * torch.randn(count, width, device=device)).bfloat16()
    centres = points[:clusters]
    for _ in range(3):
        labels = nearest(points, centres)
        centres = moved(points, centres, labels)
    right = int((labels == truth).sum())
    print(f"{right} of {count} points are in the cluster that they were drawn from")
    if right != count:
        raise SystemExit("The clusters are wrong.")


if __name__ == "__main__":
    main()
