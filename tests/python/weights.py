"""Random weights of each packed format."""

from dataclasses import dataclass

import ml_dtypes
import numpy as np
from hypothesis import strategies as st

import estoc
from operands import FP16, NUMPY, Storage, bits

E4M3 = np.dtype(ml_dtypes.float8_e4m3fn)
E5M2 = np.dtype(ml_dtypes.float8_e5m2)
INT8 = np.dtype(np.int8)
UINT8 = np.dtype(np.uint8)


storages = st.builds(
    Storage,
    by_columns=st.booleans(),
    step=st.sampled_from([1, 3]),
    row_multiple=st.sampled_from([1, 16]),
    offset=st.integers(0, 3),
    reversed_axes=st.sampled_from([(), (-1,), (-2, -3)]),
)


def assert_same(found, wanted):
    assert (found.dtype, found.shape) == (wanted.dtype, wanted.shape)
    np.testing.assert_array_equal(bits(found), bits(wanted))


def unsigned(values):
    return values.view(f"uint{8 * values.itemsize}")


@dataclass(frozen=True)
class Format:
    name: str
    dtype: np.dtype = FP16
    """Of the scales, or of a sparse matrix."""
    group: int | None = 128
    zeros: bool = False

    def __str__(self):
        return f"{self.name}-{self.dtype}-{self.group}-{self.zeros}"

    @property
    def sparse(self):
        return self.name == "sparse_2_4"

    def parts(self, shape, seed=0):
        """The arrays to pack. Every bit varies, so some numbers are NaN."""
        random = np.random.default_rng([seed, *shape])

        def anything(shape):
            size = 8 * self.dtype.itemsize
            return random.integers(0, 2**size, shape, f"uint{size}").view(self.dtype)

        *batch, rows, columns = shape
        if self.sparse:
            fours = (*batch, rows, -(-columns // 4))
            ranks = random.random((*fours, 4)).argsort(-1)
            kept = ranks < random.integers(0, 3, (*fours, 1))
            w = anything(shape)
            w[~kept.reshape(*batch, rows, 4 * fours[-1])[..., :columns] | (w == 0)] = 0
            return [w]
        low, high = {"int4": (-8, 8), "int8": (-128, 128)}.get(self.name, (0, 16))
        groups = 1 if self.group is None else -(-rows // self.group)
        q = random.integers(low, high, shape, INT8 if low else UINT8)
        return [q, *(anything((*batch, groups, columns)) for _ in range(1 + self.zeros))]

    def pack(self, arrays, **keywords):
        if self.name.startswith("int"):
            keywords["group"] = self.group
        name = "compress_2_4" if self.sparse else f"pack_{self.name}"
        return getattr(estoc, name)(*arrays, **keywords)

    def packed(self, shape, kind=NUMPY):
        return self.pack([kind.array(part) for part in self.parts(shape)])


def assert_unpacks_to(packed, parts, kind=NUMPY):
    found = packed.unpack()
    found = [own for own in found if own is not None] if isinstance(found, tuple) else [found]
    for own, wanted in zip(found, parts, strict=True):
        assert_same(kind.values(own), wanted)


INT4 = Format("int4", zeros=True)
MXFP4 = Format("mxfp4", UINT8, 32)
NVFP4 = Format("nvfp4", E4M3, 16)
SPARSE = Format("sparse_2_4", FP16, None)
