"""Times whole programs on Estoc beside stock PyTorch, on a GPU. Weights are random."""

import argparse
import copy
import sys
import time
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import torch
from torch import Tensor, nn

import kalman
from estoc.torch import accelerate
from family import ESTOC
from llama import Llama, Shape
from report import beside_bar
from timing import ROUNDS, Burst, race, turns

STOCK = "PyTorch"
Runs = dict[str, Callable[[], Any]]


def check(what: str, found: Tensor, expected: Tensor, tolerance: float) -> None:
    error = float((found.double() - expected.double()).norm() / expected.double().norm())
    print(f"  the {what} differ by {error:.1e}", flush=True)
    if not error <= tolerance:
        raise SystemExit(f"That is more than {tolerance:.1e}.")


def time_eagerly(runs: Runs) -> dict[str, float]:
    """Gives the median microseconds from a call until the GPU is idle."""
    samples: dict[str, list[float]] = {name: [] for name in runs}
    for name in turns(list(runs), ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        runs[name]()
        torch.cuda.synchronize()
        samples[name].append(1e6 * (time.perf_counter() - start))
    return {name: median(times) for name, times in samples.items()}


def gpt2_training(dtype: torch.dtype, device: str, batch: int = 8, **shape: Any) -> Runs:
    """A step of AdamW on GPT-2 small, as Hugging Face wrote it."""
    from transformers import GPT2Config, GPT2LMHeadModel

    config = GPT2Config(attn_pdrop=0, embd_pdrop=0, resid_pdrop=0, use_cache=False, **shape)
    with torch.device(device):
        stock: Any = GPT2LMHeadModel(config)
        tokens = torch.randint(config.vocab_size, (batch, config.n_positions))
    models = {STOCK: stock.to(dtype), ESTOC: accelerate(copy.deepcopy(stock))}

    def gradient(model: nn.Module) -> Tensor:
        model(tokens, labels=tokens).loss.backward()
        return torch.cat(
            [each.grad.flatten() for each in model.parameters() if each.grad is not None]
        )

    def step(model: nn.Module, optimiser: torch.optim.Optimizer) -> None:
        optimiser.zero_grad()
        model(tokens, labels=tokens).loss.backward()
        optimiser.step()

    roundings = 8 if dtype.itemsize == 2 else 128
    check("gradients", gradient(models[ESTOC]), gradient(stock), roundings * torch.finfo(dtype).eps)
    return {
        name: partial(step, model, torch.optim.AdamW(model.parameters(), 1e-4, fused=True))
        for name, model in models.items()
    }


@torch.no_grad()
def llama_decoding(device: str, shape: Shape) -> Runs:
    """Each weight is one of 16 levels, so that both models hold the same numbers."""
    with torch.device(device):
        stock = Llama(shape).bfloat16().requires_grad_(False)
        token = torch.randint(shape.vocabulary, (1,))
    for layer in stock.modules():
        if isinstance(layer, nn.Linear):
            layer.weight.random_(-7, 8)
            layer.weight[:, ::128], layer.weight[:, 1::128] = -8, 7
            layer.weight /= 512
    models = {STOCK: stock, ESTOC: accelerate(copy.deepcopy(stock), quantize="int4")}
    check("logits", models[ESTOC](token), stock(token), 8 * torch.finfo(torch.bfloat16).eps)
    return {name: partial(model, token) for name, model in models.items()}


def kalman_step(device: str, count: int) -> Runs:
    filters = kalman.random_filters(count, device)
    check("covariances", kalman.step(filters)[1], kalman.reference(filters)[1], 1e-5)
    return {STOCK: partial(kalman.reference, filters), ESTOC: partial(kalman.step, filters)}


def time_in_graphs(runs: Runs) -> dict[str, float]:
    return race({name: Burst(lambda _, run=run: run(), 1) for name, run in runs.items()}, ROUNDS)  # type: ignore[misc]


PROGRAMS: dict[str, tuple[Callable[[], Runs], Callable[[Runs], dict[str, float]], float]] = {
    "gpt2_bf16": (partial(gpt2_training, torch.bfloat16, "cuda"), time_eagerly, 1.15),
    "gpt2_fp32": (partial(gpt2_training, torch.float32, "cuda"), time_eagerly, 1.5),
    "llama_int4": (partial(llama_decoding, "cuda", Shape()), time_in_graphs, 1.8),
    "kalman": (partial(kalman_step, "cuda", 100_000), time_eagerly, 3),
}
"""Each with its clock, and the speed-up that Estoc must reach."""


def main() -> str | None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--program", nargs="*", choices=PROGRAMS, default=list(PROGRAMS))
    names = parser.parse_args().program
    if not torch.cuda.is_available():
        return "The benchmark needs an NVIDIA GPU, and PyTorch finds none."
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    torch.manual_seed(0)
    with torch.cuda.stream(torch.cuda.Stream()):  # type: ignore[no-untyped-call]
        for name in names:
            print(name, flush=True)
            load, clock, bar = PROGRAMS[name]
            times = clock(load())
            figures = ", ".join(f"{who} {each / 1000:.3f} ms" for who, each in times.items())
            print(f"  {figures}: {beside_bar(times[STOCK] / times[ESTOC], bar)}", flush=True)
            torch.cuda.empty_cache()
    return None


if __name__ == "__main__":
    sys.exit(main())
