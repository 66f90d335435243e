"""The family of attention, beside cuDNN and FlashAttention as PyTorch calls them."""

import math
from dataclasses import dataclass
from functools import partial
from random import Random

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

import estoc
from family import ESTOC, Family, Workload, rotating
from gemm_families import BF16_TFLOPS, draw_size
from timing import rotation_length

PEERS = {"cuDNN": SDPBackend.CUDNN_ATTENTION, "flash": SDPBackend.FLASH_ATTENTION}
SAMPLED_QUERIES = 16


@dataclass(frozen=True)
class AttentionCase:
    """Dense bfloat16 operands. A causal case has as many queries as keys."""

    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    dim: int
    causal: bool

    @staticmethod
    def parse(name: str) -> "AttentionCase":
        """Reads a name such as `batch=2 heads=32/8 queries=1 keys=2048 dim=128 causal`."""
        words = name.replace("/", " ").split()
        batch, heads, key_heads, queries, keys, dim = (int(w.split("=")[-1]) for w in words[:6])
        return AttentionCase(batch, heads, key_heads, queries, keys, dim, "causal" in words)

    @property
    def operations(self) -> int:
        pairs = self.batch * self.heads * self.queries * self.keys
        return (2 if self.causal else 4) * pairs * self.dim

    @property
    def bytes_moved(self) -> int:
        return 4 * self.batch * (self.heads * self.queries + self.key_heads * self.keys) * self.dim

    def operands(self) -> tuple[Tensor, Tensor, Tensor]:
        def make(heads: int, length: int) -> Tensor:
            shape = (self.batch, heads, length, self.dim)
            return torch.randn(shape, dtype=torch.bfloat16, device="cuda")

        of_keys = (self.key_heads, self.keys)
        return make(self.heads, self.queries), make(*of_keys), make(*of_keys)

    def compile(self) -> None:
        estoc.attention(*self.operands(), causal=self.causal)

    def peer(self, backend: SDPBackend, q: Tensor, k: Tensor, v: Tensor) -> Tensor:
        grouped = self.heads != self.key_heads
        with sdpa_kernel(backend):
            return scaled_dot_product_attention(q, k, v, is_causal=self.causal, enable_gqa=grouped)

    def exact(self, rows: Tensor, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        """Gives those queries' results, and the same for the values' magnitudes."""
        packed = q[:, :, rows].double().reshape(self.batch, self.key_heads, -1, self.dim)
        scores = packed @ k.double().mT / math.sqrt(self.dim)
        if self.causal:
            last = rows.repeat(self.heads // self.key_heads)[:, None]
            scores.masked_fill_(torch.arange(self.keys, device="cuda") > last, -math.inf)
        weights, shape = scores.softmax(-1), (self.batch, self.heads, len(rows), self.dim)
        return (weights @ v.double()).view(shape), (weights @ v.double().abs()).view(shape)

    def load(self) -> Workload:
        sets = [self.operands() for _ in range(rotation_length(self.bytes_moved))]
        contenders = {ESTOC: rotating(partial(estoc.attention, causal=self.causal), sets)} | {
            name: rotating(partial(self.peer, backend), sets) for name, backend in PEERS.items()
        }
        rows = torch.linspace(0, self.queries - 1, SAMPLED_QUERIES, device="cuda").long()
        exact, magnitudes = self.exact(rows, *sets[0])
        # The weights are rounded to bfloat16, and then so is the result.
        bound = 2.0**-8 * (magnitudes + exact.abs())

        def is_right(name: str) -> bool:
            out = contenders[name](0)
            return bool(((out[:, :, rows] - exact).abs() <= bound).all() & out.isfinite().all())

        return Workload(contenders, len(sets), is_right)


def draw(random: Random) -> str:
    dim = random.choice([64, 128, 128])
    key_heads = random.choice([4, 8, 16])
    heads = key_heads * random.choice([1, 2, 4])
    if random.random() < 0.4:
        keys = draw_size(random, 1024, 32768, 16)
        batch, queries, mask = draw_size(random, 2**18, 2**20) // (keys * key_heads) + 1, 1, ""
    else:
        queries = keys = draw_size(random, 512, 8192, 16)
        batch, mask = 2**18 // (keys * heads) + 1, random.choice(["", " causal"])
    return f"batch={batch} heads={heads}/{key_heads} queries={queries} keys={keys} dim={dim}{mask}"


FAMILIES = [Family("attention", 1.0, BF16_TFLOPS, AttentionCase.parse, draw)]
