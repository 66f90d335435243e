"""The family of convolutions and their gradients, in bf16 with channels last, beside cuDNN."""

import math
from dataclasses import dataclass
from random import Random
from typing import Any

import torch
from torch import Tensor

import estoc
from family import ESTOC, Family, Workload, rotating
from gemm_case import ELEMENT_BYTES, is_close
from gemm_families import BF16_TFLOPS
from timing import rotation_length

# Each pass computes the array of x, w and y in that place, from the other two.
RESULTS = {"grad-input": 0, "grad-weight": 1, "forward": 2}


@dataclass(frozen=True)
class ConvCase:
    """Square images and filters, padded by half a filter."""

    direction: str
    batch: int
    inputs: int
    size: int
    outputs: int
    taps: int
    stride: int
    groups: int

    @staticmethod
    def parse(name: str) -> "ConvCase":
        """Reads a name such as `forward batch=8 in=3 size=64 out=8 filter=3 stride=1 groups=1`."""
        direction, *fields = name.split()
        return ConvCase(direction, *(int(field.split("=")[1]) for field in fields))

    @property
    def padding(self) -> int:
        return self.taps // 2

    @property
    def shapes(self) -> list[tuple[int, int, int, int]]:
        """Those of x, w and y."""
        side = (self.size + 2 * self.padding - self.taps) // self.stride + 1
        return [
            (self.batch, self.inputs, self.size, self.size),
            (self.outputs, self.inputs // self.groups, self.taps, self.taps),
            (self.batch, self.outputs, side, side),
        ]

    @property
    def operations(self) -> int:
        _, w, y = self.shapes
        return 2 * math.prod(y) * math.prod(w[1:])

    @property
    def bytes_moved(self) -> int:
        return ELEMENT_BYTES * sum(map(math.prod, self.shapes))

    def normal(self, place: int) -> Tensor:
        images, channels, *sides = self.shapes[place]
        dense = torch.randn(images, *sides, channels, dtype=torch.bfloat16, device="cuda")
        return dense.movedim(-1, 1)

    def operands(self, result: Tensor) -> list[Tensor]:
        """New x, w and y, but for the one that the pass computes, which gives only a layout."""
        computed = RESULTS[self.direction]
        return [result if place == computed else self.normal(place) for place in range(3)]

    def in_estoc(self, x: Tensor, w: Tensor, y: Tensor, out: Tensor | None = None) -> Any:
        options: Any = {"stride": self.stride, "padding": self.padding, "groups": self.groups}
        if self.direction == "forward":
            return estoc.conv(x, w, out=out, **options)
        if self.direction == "grad-input":
            return estoc.conv_grad_input(x.shape, w, y, out=out, **options)
        return estoc.conv_grad_weight(x, w.shape, y, out=out, **options)

    def in_pytorch(self, x: Tensor, w: Tensor, y: Tensor) -> Any:
        geometry = ([self.stride] * 2, [self.padding] * 2, [1, 1], False, [0, 0], self.groups)
        if self.direction == "forward":
            return torch.ops.aten.convolution(x, w, None, *geometry)
        computed = RESULTS[self.direction]
        wanted = [place == computed for place in range(3)]
        return torch.ops.aten.convolution_backward(y, x, w, None, *geometry, wanted)[computed]

    def in_cudnn(self, x: Tensor, w: Tensor, y: Tensor) -> Any:
        """Its first call, which is the check of its result, times cuDNN's algorithms."""
        with torch.backends.cudnn.flags(enabled=True, benchmark=True):
            return self.in_pytorch(x, w, y)

    def compile(self) -> None:
        self.in_estoc(*map(self.normal, range(3)))

    def load(self) -> Workload:
        """cuDNN's results are always new arrays, so Estoc's are too."""
        result = self.normal(RESULTS[self.direction])
        count = rotation_length(self.bytes_moved - result.nbytes)
        sets = [self.operands(result) for _ in range(count)]
        contenders = {ESTOC: rotating(self.in_estoc, sets), "cuDNN": rotating(self.in_cudnn, sets)}
        exact = self.in_pytorch(*(each.double() for each in sets[0]))

        def is_right(name: str) -> bool:
            if name == ESTOC:
                x, w, y = sets[0]
                return is_close(self.in_estoc(x, w, y, result.fill_(math.nan)), exact)
            # cuDNN may round partial sums to 16 bits.
            return is_close(contenders[name](0), exact, slack=8)

        return Workload(contenders, count, is_right)


def draw(random: Random) -> str:
    """A stem, or a dense, grouped or depthwise layer of a stage of a common network."""
    kind = random.choice(["stem", "dense", "dense", "dense", "grouped", "depthwise"])
    batch = random.choice([1, 4, 16, 32, 64, 128, 256])
    stage = random.randrange(4)
    size = random.choice([56, 64, 72, 80, 96]) >> stage
    inputs = outputs = random.choice([64, 96, 128, 160]) << stage
    taps, stride, groups = 3, random.choice([1, 1, 1, 2]), 1
    if kind == "stem":
        inputs, outputs = 3, random.choice([32, 48, 64, 96])
        size, taps, stride = random.choice([160, 224, 256, 384]), random.choice([3, 5, 7]), 2
    elif kind == "dense":
        taps, outputs = random.choice([1, 3, 3, 3, 5]), stride * inputs
    elif kind == "grouped":
        groups = inputs // random.choice([4, 8, 16, 32])
    else:
        taps, groups = random.choice([3, 5, 7]), inputs
    return (
        f"{random.choice(list(RESULTS))} batch={batch} in={inputs} size={size} out={outputs} "
        f"filter={taps} stride={stride} groups={groups}"
    )


FAMILIES = [Family("conv", 1.5, BF16_TFLOPS, ConvCase.parse, draw)]
