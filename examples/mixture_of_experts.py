"""A mixture-of-experts feed-forward layer in two grouped GEMMs, which gather and scatter.

Nothing waits for the GPU, so the layer can be captured in a CUDA graph. Without a GPU, this runs a
small layer in the simulator.
"""

from typing import NamedTuple

import torch
from torch import Tensor

import estoc
from estoc import expr


class Weights(NamedTuple):
    """Each expert's matrices are stored as a linear layer's are: outputs by inputs."""

    router: Tensor
    gate: Tensor
    up: Tensor
    down: Tensor

    @staticmethod
    def random(experts: int, width: int, hidden: int, device: str) -> "Weights":
        def drawn(*shape: int) -> Tensor:
            return torch.randn(shape, dtype=torch.bfloat16, device=device) * float(
                shape[-1] ** -0.5
            )

        inner = (experts, hidden, width)
        return Weights(
            drawn(experts, width), drawn(*inner), drawn(*inner), drawn(experts, width, hidden)
        )


class Routing(NamedTuple):
    """A slot is a token and one of its choices. These list the slots expert by expert."""

    slots: Tensor
    tokens: Tensor
    shares: Tensor
    ends: Tensor


def route(scores: Tensor, top: int) -> Routing:
    best, experts = scores.topk(top, sorted=False)
    # A radix sort makes one pass for each byte of its keys.
    keys = torch.uint8 if scores.shape[1] <= 256 else torch.int16
    ordered, slots = experts.flatten().to(keys).sort(stable=True)
    every = torch.arange(scores.shape[1], dtype=keys, device=scores.device)
    ends = torch.searchsorted(ordered, every, right=True, out_int32=True)
    return Routing(slots, slots // top, best.softmax(1).flatten()[slots, None], ends)


def layer(x: Tensor, weights: Weights, top: int) -> Tensor:
    routing = route(estoc.gemm(x, weights.router.T, out_dtype=torch.float32), top)
    hidden = estoc.grouped_gemm(
        x,
        (weights.gate.mT, weights.up.mT),
        routing.ends,
        gather=routing.tokens,
        epilogue=lambda gate, up: expr.silu(gate) * up,
    )
    answers: Tensor = estoc.grouped_gemm(
        hidden,
        weights.down.mT,
        routing.ends,
        scatter=routing.slots,
        epilogue=lambda y, share: y * share,
        args=(routing.shares,),
    )
    # A batch of tiny products adds each token's answers at the speed of memory.
    total: Tensor = estoc.gemm(x.new_ones(1, top), answers.view(len(x), top, -1))
    return total.view_as(x)


def reference(x: Tensor, weights: Weights, top: int, stored: torch.dtype = torch.float64) -> Tensor:
    """Every expert on every token, in float64. The two inner products are rounded to `stored`."""
    x = x.double()
    best, experts = (x @ weights.router.double().T).topk(top)
    total = torch.zeros_like(x)
    for expert, (gate, up, down) in enumerate(zip(*weights[1:], strict=True)):
        share = (best.softmax(1) * (experts == expert)).sum(1, keepdim=True)
        gated, linear = ((x @ one.double().T).to(stored).double() for one in (gate, up))
        hidden = torch.nn.functional.silu(gated) * linear
        total += share * (hidden @ down.double().T)
    return total


def main() -> None:
    on_gpu = torch.cuda.is_available()
    device = "cuda" if on_gpu else "cpu"
    tokens, experts, top, width, hidden = (
        (1024, 64, 4, 2048, 1408) if on_gpu else (50, 6, 2, 128, 72)
    )
    torch.manual_seed(0)
    weights = Weights.random(experts, width, hidden, device)
    x = torch.randn(tokens, width, dtype=torch.bfloat16, device=device)
    wanted = reference(x, weights, top)
    error = float((layer(x, weights, top) - wanted).norm() / wanted.norm())
    print(f"{tokens} tokens through {top} of {experts} experts: relative error {error:.4f}")
    # The hidden values, the answers and their sum are each rounded to bfloat16.
    if not error < 3 * 2**-9:
        raise SystemExit("The layer is wrong.")


if __name__ == "__main__":
    main()
