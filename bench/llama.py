"""A model of Llama 3 8B's shape in plain PyTorch, which decodes one token after a filled cache."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

HEAD = 128


@dataclass(frozen=True)
class Shape:
    layers: int = 32
    heads: int = 32
    key_heads: int = 8
    hidden: int = 14336
    vocabulary: int = 128256
    context: int = 512

    @property
    def width(self) -> int:
        return self.heads * HEAD


class Block(nn.Module):
    """Projections that share their input are one layer, as inference engines hold them."""

    cache: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.heads = (shape.heads, shape.key_heads)
        self.attention_norm = nn.RMSNorm(shape.width)
        self.qkv = nn.Linear(shape.width, (shape.heads + 2 * shape.key_heads) * HEAD, bias=False)
        self.mix = nn.Linear(shape.width, shape.width, bias=False)
        self.feed_forward_norm = nn.RMSNorm(shape.width)
        self.gate_and_up = nn.Linear(shape.width, 2 * shape.hidden, bias=False)
        self.down = nn.Linear(shape.hidden, shape.width, bias=False)
        self.register_buffer("cache", torch.randn(2, 1, shape.key_heads, shape.context, HEAD))

    def forward(self, x: Tensor, cosines: Tensor, sines: Tensor) -> Tensor:
        turning = sum(self.heads)
        heads = self.qkv(self.attention_norm(x)).view(1, -1, 1, HEAD)
        plain = heads[:, :turning]
        turned = torch.addcmul(plain * cosines, plain.roll(HEAD // 2, -1), sines)
        query, key = turned.split_with_sizes(self.heads, 1)
        keys, values = self.cache
        keys[:, :, -1:], values[:, :, -1:] = key, heads[:, turning:]
        attended = functional.scaled_dot_product_attention(query, keys, values, enable_gqa=True)
        x = x + self.mix(attended.reshape(x.shape))
        gate, up = self.gate_and_up(self.feed_forward_norm(x)).chunk(2, -1)
        result: Tensor = x + self.down(functional.silu(gate) * up)
        return result


class Llama(nn.Module):
    turns: Tensor

    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.embedding = nn.Embedding(shape.vocabulary, shape.width)
        self.blocks = nn.ModuleList(Block(shape) for _ in range(shape.layers))
        self.norm = nn.RMSNorm(shape.width)
        self.head = nn.Linear(shape.width, shape.vocabulary, bias=False)
        angles = (shape.context - 1) * 500_000 ** -(torch.arange(HEAD // 2) / (HEAD // 2))
        turns = [angles.cos().repeat(2), torch.cat([-angles.sin(), angles.sin()])]
        self.register_buffer("turns", torch.stack(turns))

    def forward(self, token: Tensor) -> Tensor:
        x = self.embedding(token)
        for block in self.blocks:
            x = block(x, *self.turns)
        logits: Tensor = self.head(self.norm(x))
        return logits
