"""Checks a convolution or a gradient against PyTorch's in float64, between guard zones.

Operands are small whole numbers unless a case says otherwise. So a sum has one right value in any
order, and a single wrong term shows.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import pytest
import torch

import estoc
from fused import Outcome, reference_functions, rounded, whole, wide
from operands import BF16, NUMPY, Guarded, Storage, poisoned

FORWARD, GRAD_INPUT, GRAD_WEIGHT = PASSES = "conv", "conv_grad_input", "conv_grad_weight"
COMPUTES = {FORWARD: "y", GRAD_INPUT: "x", GRAD_WEIGHT: "w"}

METHODS = "conv_implicit_gemm", "conv_patch", "conv_plain"
IMPLICIT, PATCH, PLAIN = METHODS
HALO, BANDED, SLIDING = "conv_halo", "conv_banded", "conv_sliding"
"""These take only some geometries and layouts."""

each_pass = pytest.mark.parametrize("name", PASSES)


def sweep(*usual, **axes):
    """Every combination, of which those not in `usual` are for the long sweep."""
    return pytest.mark.parametrize(
        list(axes),
        [
            pytest.param(
                *one, id="-".join(map(str, one)), marks=[] if one in usual else [pytest.mark.full]
            )
            for one in itertools.product(*axes.values())
        ],
    )


@dataclass(frozen=True)
class Memory(Storage):
    """How an array with channels on axis 1 lies. The default is dense, with channels last."""

    channels_last: bool = True
    gaps: tuple[int, ...] = ()
    """The unused elements after each run of an axis, the fastest axis first."""
    repeated_axis: int | None = None
    """Its stride is zero."""

    def strides(self, shape):
        order = list(reversed(range(len(shape))))
        if self.channels_last and len(shape) > 1:
            order.insert(0, order.pop(-2))
        strides, span = [0] * len(shape), self.step
        for axis, gap in zip(order, [*self.gaps, *[0] * len(shape)], strict=False):
            if axis != self.repeated_axis:
                strides[axis], span = span, span * max(shape[axis], 1) + gap
        return strides, span


LAST, FIRST = Memory(), Memory(channels_last=False)


@dataclass(frozen=True)
class Layer:
    inputs: int
    outputs: int
    size: tuple[int, ...]
    taps: int | tuple[int, ...] = 3
    stride: int | tuple[int, ...] = 1
    padding: int | tuple[int, ...] | str = 1
    dilation: int | tuple[int, ...] = 1
    groups: int = 1
    images: int = 2

    def __str__(self):
        return repr(self).removeprefix("Layer").replace(" ", "")

    @property
    def geometry(self):
        return {key: getattr(self, key) for key in ("stride", "padding", "dilation", "groups")}

    def per_axis(self, value):
        return np.broadcast_to(value, len(self.size))

    @property
    def reach(self):
        return (self.per_axis(self.taps) - 1) * self.dilation + 1

    @property
    def zeros(self):
        """Those before each axis, and those after it."""
        if self.padding != "same":
            return (self.per_axis(0 if self.padding == "valid" else self.padding),) * 2
        last = (-(-np.array(self.size) // self.stride) - 1) * self.stride
        total = np.maximum(last + self.reach - self.size, 0)
        return total // 2, total - total // 2

    @property
    def shapes(self):
        sides = (sum(self.zeros) + self.size - self.reach) // self.stride + 1
        return {
            "x": (self.images, self.inputs, *self.size),
            "w": (self.outputs, self.inputs // self.groups, *self.per_axis(self.taps).tolist()),
            "y": (self.images, self.outputs, *sides.tolist()),
        }

    def terms(self, name):
        """The most products that one element sums."""
        (outputs, *filter_), (images, _, *sides) = self.shapes["w"], self.shapes["y"]
        if name == GRAD_WEIGHT:
            return images * math.prod(sides)
        return math.prod(filter_ if name == FORWARD else [outputs // self.groups, *filter_[1:]])

    def in_pytorch(self, name, tensors):
        """`tensors` has the pass's two operands, of one type. It needs no gradient of them."""
        known = next(iter(tensors.values()))
        computed = COMPUTES[name]
        blank = known.new_zeros(self.shapes[computed])
        if 0 in (blank.numel(), self.terms(name), *(one.numel() for one in tensors.values())):
            return blank
        tensors = tensors | {computed: blank.requires_grad_()}
        stride, dilation = (self.per_axis(one).tolist() for one in (self.stride, self.dilation))
        padded = torch.nn.functional.pad(
            tensors["x"], np.transpose(self.zeros)[::-1].ravel().tolist()
        )
        convolve = getattr(torch, f"conv{len(self.size)}d")
        y = convolve(padded, tensors["w"], None, stride, 0, dilation, self.groups)
        return y if name == FORWARD else torch.autograd.grad(y, blank, tensors["y"])[0]

    def exact(self, name, values):
        tensors = {key: torch.tensor(wide(one).copy()) for key, one in values.items()}
        return self.in_pytorch(name, tensors).numpy()

    def arguments(self, name, arrays):
        """The function's leading arguments. The shape lacks images if the arrays do."""
        shape = self.shapes[COMPUTES[name]]
        if name == FORWARD:
            return arrays["x"], arrays["w"]
        if name == GRAD_INPUT:
            return shape[-arrays["y"].ndim :], arrays["w"], arrays["y"]
        return arrays["x"], shape, arrays["y"]


def along_channels(vector, rank):
    return np.reshape(vector, (-1, *[1] * (rank - 2)))


@dataclass
class Case:
    """One pass of a layer. Its operands are named x, w and y, and `memory` may also name out."""

    name: str
    layer: Layer
    dtype: np.dtype = BF16
    out_type: np.dtype | None = None
    draw: Callable = lambda shape, dtype, seed: whole(*shape, dtype=dtype, seed=seed)
    given: dict = field(default_factory=dict)
    """Operands that are not drawn."""
    scales: dict = field(default_factory=dict)
    memory: Memory | dict = LAST
    unbatched: bool = False
    bias: np.ndarray | None = None
    epilogue: Callable | None = None
    """It takes the namespace of its functions first, so the same text runs on both sides."""
    args: tuple = ()
    precision: str = "full"
    method: str | None = None
    """By default, the one that the planner would take if the images were large."""

    @property
    def shape(self):
        return self.layer.shapes[COMPUTES[self.name]]

    def memory_of(self, key):
        return self.memory.get(key, LAST) if isinstance(self.memory, dict) else self.memory

    @cached_property
    def values(self):
        """Each operand as its memory holds it, which repeats values where a stride is zero."""
        found = {}
        for seed, (key, shape) in enumerate(self.layer.shapes.items()):
            if key != COMPUTES[self.name]:
                drawn = self.given[key] if key in self.given else self.draw(shape, self.dtype, seed)
                found[key] = Guarded(NUMPY, drawn, self.memory_of(key)).array
        return found

    def sums(self, transform=wide):
        """What the epilogue gets, from the `transform` of each input."""
        worth = {
            key: transform(wide(one) * self.scales.get(key, 1)) for key, one in self.values.items()
        }
        bias = 0 if self.bias is None else along_channels(wide(self.bias), len(self.shape))
        return self.layer.exact(self.name, worth) + transform(bias)

    def expected(self):
        """Each result, rounded to its type. Reductions see a matrix with a column to a channel."""
        usual = self.out_type or self.dtype
        if self.epilogue is None:
            return [rounded(self.sums(), usual)]
        first, channels, *sides = self.shape
        matrix = (first * math.prod(sides), channels)
        inputs = [
            np.moveaxis(np.broadcast_to(wide(one), self.shape), 1, -1).reshape(matrix)
            for one in (self.sums(), *self.args)
        ]
        found = self.epilogue(reference_functions(matrix), *inputs)
        results = []
        for one in found if isinstance(found, tuple) else (found,):
            one = one if isinstance(one, Outcome) else Outcome(one)
            values = np.asarray(one.values)
            if values.ndim == 2:
                values = np.moveaxis(values.reshape(first, *sides, channels), -1, 1)
            elif one.keeps_rows:
                values = values.reshape(first, *sides)
            results.append(rounded(wide(values), one.dtype or usual))
        return results

    def call(self, kind=NUMPY):
        """The arguments, the keywords but `out`, and the guarded inputs among them."""
        inputs = []

        def guard(values, key):
            if not isinstance(values, np.ndarray):
                return values
            inputs.append(Guarded(kind, values, self.memory_of(key)))
            return inputs[-1].array

        arrays = {}
        for key, values in self.values.items():
            array = guard(values, key)
            arrays[key] = array[0] if self.unbatched and key != "w" else array
            if key in self.scales:
                arrays[key] = estoc.scaled(arrays[key], guard(self.scales[key], "scale"))
        keywords = self.layer.geometry | {"precision": self.precision}
        if self.bias is not None:
            keywords["bias"] = guard(self.bias, "bias")
        if self.epilogue:
            keywords["epilogue"] = partial(self.epilogue, estoc.expr)
            keywords["args"] = [guard(one, "args") for one in self.args]
        return self.layer.arguments(self.name, arrays), keywords, inputs

    def outputs(self, kind):
        """Poisoned results, and the `out` that names them."""
        blanks = (
            self.expected()
            if self.epilogue
            else [np.empty(self.shape, self.out_type or self.dtype)]
        )
        outputs = [poisoned(kind, one.shape, one.dtype, self.memory_of("out")) for one in blanks]
        lacks_images = self.unbatched and self.name != GRAD_WEIGHT
        out = tuple(one.array[0] if lacks_images else one.array for one in outputs)
        return outputs, out if len(out) > 1 else out[0]

    def run(self, kind=NUMPY, **overrides):
        """Gives the results' values, and asserts that no other memory has changed."""
        arguments, keywords, inputs = self.call(kind)
        outputs, out = self.outputs(kind)
        if "operation" not in overrides:
            overrides["operation"] = self.operation(**overrides)
        getattr(estoc, self.name)(*arguments, **keywords, out=out, **overrides)
        for operand in inputs:
            operand.assert_unchanged()
        return [output.written_values() for output in outputs]

    def verify(self, results, label=""):
        for found, expected in zip(results, self.expected(), strict=True):
            assert found.dtype == expected.dtype
            np.testing.assert_array_equal(wide(found), wide(expected), label, strict=True)

    def check(self, kind=NUMPY, **overrides):
        self.verify(self.run(kind, **overrides), f"{self.name} {self.layer} {overrides}")

    def explain(self, **overrides):
        arguments, keywords, _ = self.call()
        _, out = self.outputs(NUMPY)
        return estoc.explain_conv(self.name, *arguments, **keywords, out=out, **overrides)

    def operation(self, **overrides):
        """The best of its method. None, for the planner's choice, if no patch kernel can run."""
        is_wide = self.layer.inputs // self.layer.groups > 16
        method = self.method or (IMPLICIT if is_wide else PATCH)
        if method != PATCH:
            return method
        explanation = self.explain(**overrides)
        names = (
            one.operation for one in filter(None, [explanation.chosen, *explanation.runners_up])
        )
        return next((name for name in names if name.startswith(PATCH)), None)

    def ways(self, operations, **shared):
        """The overrides for each of the operations that can run it, in each orientation."""
        found = {}
        for operation in operations:
            try:
                explanation = self.explain(operation=operation, **shared)
            except estoc.Error:
                continue
            for one in filter(None, [explanation.chosen, *explanation.runners_up]):
                own = {"operation": one.operation, "swap": one.swap, "split_k": one.split_k}
                found.setdefault((one.operation, one.swap), own | shared)
        return list(found.values())

    def but(self, **changes):
        return replace(self, **changes)


DENSE = Layer(64, 72, (7, 9))
STEM = Layer(3, 32, (21, 18), taps=7, stride=2, padding=3)
GROUPED = Layer(32, 32, (9, 10), groups=4)
DEPTHWISE = Layer(24, 24, (11, 13), taps=5, padding=2, groups=24)
KINDS_OF_LAYER = {"dense": DENSE, "stem": STEM, "grouped": GROUPED, "depthwise": DEPTHWISE}


def with_axes(layer, axes):
    return replace(layer, size={1: (46,), 3: (4, 5, 6)}[axes], taps=3, padding=1)


each_kind_of_layer = pytest.mark.parametrize("layer", KINDS_OF_LAYER.values(), ids=KINDS_OF_LAYER)
