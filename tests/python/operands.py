"""Puts NumPy values into each kind of array, in any layout, between guard zones."""

import math
from dataclasses import dataclass

import ml_dtypes
import numpy as np
import pytest
import torch

BF16 = np.dtype(ml_dtypes.bfloat16)
FP16 = np.dtype(np.float16)
FP32 = np.dtype(np.float32)

GUARD_ELEMENTS = 256

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


def bits(values):
    """A complex128 has two integers, on a new last axis."""
    if values.itemsize == 16:
        return values[..., None].view("int64")
    return values.view(f"int{8 * values.itemsize}")


def poison(shape, dtype):
    return np.full(shape, 117 if np.issubdtype(dtype, np.integer) else np.nan, dtype)


def normal(shape, dtype=BF16, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(dtype)


class NumpyKind:
    has_negative_strides = True

    def __str__(self):
        return "numpy"

    def array(self, values):
        """Copies to a 256-byte boundary, so that the choice of kernel is repeatable."""
        raw = np.empty(values.nbytes + 256, np.uint8)
        array = np.ndarray(values.shape, values.dtype, raw, -raw.ctypes.data % 256)
        array[...] = values
        return array

    def strided(self, flat, shape, strides, offset):
        byte_strides = [stride * flat.itemsize for stride in strides]
        return np.ndarray(
            shape, flat.dtype, flat.view(np.uint8), offset * flat.itemsize, byte_strides
        )

    def values(self, array):
        assert type(array) is np.ndarray
        return array


@dataclass(frozen=True)
class TorchKind:
    device: str
    has_negative_strides = False

    def __str__(self):
        return f"torch-{self.device}"

    def array(self, values):
        if values.dtype.kind == "c":
            return torch.tensor(values.copy(), device=self.device)
        integers = torch.tensor(bits(values.copy()), device=self.device)
        return integers.view(getattr(torch, values.dtype.name))

    def strided(self, flat, shape, strides, offset):
        return flat.as_strided(shape, strides, offset)

    def values(self, array):
        assert type(array) is torch.Tensor
        assert array.device.type == self.device
        if array.is_complex():
            return array.cpu().numpy()
        integers = array.cpu().view(getattr(torch, f"int{8 * array.itemsize}"))
        return integers.numpy().view(str(array.dtype).removeprefix("torch."))


NUMPY = NumpyKind()
TORCH_KINDS = [TorchKind("cpu"), *([TorchKind("cuda")] if torch.cuda.is_available() else [])]
KINDS = [NUMPY, *TORCH_KINDS]


@dataclass(frozen=True)
class Storage:
    """How an array lies in memory. The default is dense, by rows and aligned."""

    by_columns: bool = False
    step: int = 1
    row_multiple: int = 1
    offset: int = 0
    reversed_axes: tuple[int, ...] = ()
    """Counted from the last. They stay as they are in a kind with no negative strides."""

    def strides(self, shape):
        fastest_first = list(reversed(range(len(shape))))
        if self.by_columns:
            fastest_first[:2] = reversed(fastest_first[:2])
        strides, span = [0] * len(shape), self.step
        for axis in fastest_first:
            strides[axis] = span
            span = math.ceil(span * max(shape[axis], 1) / self.row_multiple) * self.row_multiple
        return strides, span


DENSE = Storage()


class Guarded:
    """An array whose gaps and surroundings hold NaN, which spoils any result that reads them."""

    def __init__(self, kind, values, storage=DENSE):
        strides, span = storage.strides(values.shape)
        offset = GUARD_ELEMENTS + storage.offset
        self.image = poison(offset + span + GUARD_ELEMENTS, values.dtype)
        for axis in storage.reversed_axes:
            if kind.has_negative_strides and -axis <= values.ndim and values.size:
                offset += (values.shape[axis] - 1) * strides[axis]
                strides[axis] *= -1
        self.kind, self.layout = kind, (values.shape, strides, offset)
        NUMPY.strided(self.image, *self.layout)[...] = values
        self.flat = kind.array(self.image)
        self.array = kind.strided(self.flat, *self.layout)

    def assert_unchanged(self):
        np.testing.assert_array_equal(bits(self.kind.values(self.flat)), bits(self.image))

    def written_values(self):
        """Gives the array's values, and asserts that nothing around them has changed."""
        values = self.kind.values(self.array)
        bits(NUMPY.strided(self.image, *self.layout))[...] = bits(values)
        self.assert_unchanged()
        return values


def poisoned(kind, shape, dtype=BF16, storage=DENSE):
    return Guarded(kind, poison(shape, dtype), storage)
