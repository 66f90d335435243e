"""Checks epilogues and groups against NumPy in float64.

An epilogue here takes the namespace of its functions first, so the same text runs on both sides.
Operands are small whole numbers, so sums have one right value in any order.
"""

import math
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace

import numpy as np

import estoc
from operands import BF16, DENSE, NUMPY, Guarded, bits, poison, poisoned


def whole(*shape, dtype=BF16, seed=0, reach=3):
    return np.random.default_rng([seed, *shape]).integers(-reach, reach + 1, shape).astype(dtype)


def running_totals(sizes, dtype=np.int32):
    return np.cumsum(sizes).astype(dtype)


@dataclass
class PerGroup:
    values: np.ndarray


@dataclass
class Outcome:
    """A reference value that is a reduction, or has a type of its own."""

    values: np.ndarray
    dtype: np.dtype | None = None
    keeps_rows: bool = True


def rounded(values, dtype):
    if np.issubdtype(dtype, np.integer):
        values = np.clip(np.rint(values), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return np.asarray(values).astype(dtype)


def reference_functions(shape):
    def fold(function, dtype, x, axis=None):
        x = getattr(x, "values", x)
        return Outcome(function(np.broadcast_to(x, shape), axis), dtype, axis in (1, -1))

    def cast(x, dtype):
        x = x if isinstance(x, Outcome) else Outcome(x)
        return Outcome(x.values, np.dtype(dtype), x.keeps_rows)

    def sigmoid(x):
        return 1 / (1 + np.exp(-x))

    names = ["abs", "exp", "log", "sqrt", "tanh", "minimum", "maximum", "where"]
    return SimpleNamespace(
        **{name: getattr(np, name) for name in names},
        **{name: partial(fold, getattr(np, name), None) for name in ("sum", "amax", "amin")},
        **{name: partial(fold, getattr(np, name), np.int64) for name in ("argmax", "argmin")},
        cast=cast,
        clamp=np.clip,
        relu=lambda x: np.maximum(x, 0),
        sigmoid=sigmoid,
        silu=lambda x: x * sigmoid(x),
        gelu=lambda x: x * np.vectorize(math.erfc)(-x / math.sqrt(2)) / 2,
        gelu_tanh=lambda x: x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3)),
    )


def wide(values):
    return np.asarray(values).astype(np.float64)


@dataclass
class Case:
    """A call on NumPy values. `storages` maps the names a, b, second, c, args and out to theirs."""

    a: np.ndarray
    b: np.ndarray | tuple
    epilogue: object = None
    args: tuple = ()
    c: np.ndarray | None = None
    alpha: float = 1
    beta: float = 1
    out_type: np.dtype | None = None
    ends: np.ndarray | None = None
    gather: np.ndarray | None = None
    scatter: np.ndarray | None = None
    out_rows: int | None = None
    storages: dict = field(default_factory=dict)
    makers: dict = field(default_factory=dict)
    """For a, b and second, if they are only what a narrow operand is worth."""

    @property
    def factors(self):
        return self.b if isinstance(self.b, tuple) else (self.b,)

    @property
    def splits_rows(self):
        return self.ends is not None and self.factors[0].ndim == 3

    def group_of_each(self):
        return np.repeat(np.arange(len(self.ends)), np.diff(self.ends, prepend=0))

    def product(self, b):
        """For groups of rows, it stops at the last end."""
        a, b = wide(self.a if self.gather is None else self.a[self.gather]), wide(b)
        if self.ends is None:
            return a @ b
        spans = list(map(slice, [0, *self.ends], self.ends))
        if not self.splits_rows:
            parts = [a[:, span] @ b[span] for span in spans]
            return np.reshape(parts, (len(spans), len(a), b.shape[1]))
        return np.concatenate(
            [np.zeros((0, b.shape[2])), *map(np.matmul, [a[s] for s in spans], b)]
        )

    def aligned(self, value):
        """An input of the epilogue, as it lines up with `product`."""
        if not isinstance(value, PerGroup):
            cut = self.splits_rows and np.ndim(value) == 2 and len(value) > 1
            return wide(value[: len(self.group_of_each())] if cut else value)
        parts = wide(value.values)
        parts = parts.reshape(len(parts), *[1] * (3 - parts.ndim), *parts.shape[1:])
        if not self.splits_rows:
            return parts
        groups = self.group_of_each()
        return parts[groups, np.arange(len(groups)) % parts.shape[1]]

    def expected(self):
        """Each result in float64, with its type. Rows that a scatter leaves hold poison."""
        addend = 0 if self.c is None else self.beta * self.aligned(self.c)
        products = [self.alpha * self.product(b) + addend for b in self.factors]
        shape = np.shape(products[0])
        found = tuple(products)
        if self.epilogue:
            found = self.epilogue(
                reference_functions(shape), *products, *map(self.aligned, self.args)
            )
        for one in found if isinstance(found, tuple) else (found,):
            one = one if isinstance(one, Outcome) else Outcome(np.broadcast_to(wide(one), shape))
            dtype = np.dtype(one.dtype or self.out_type or self.a.dtype)
            values = wide(one.values)
            if self.splits_rows and one.keeps_rows:
                rows = len(self.a if self.gather is None else self.gather)
                values = np.concatenate([values, np.zeros((rows - len(values), *values.shape[1:]))])
                if self.scatter is not None:
                    placed = wide(poison((self.out_rows or rows, *values.shape[1:]), dtype))
                    placed[self.scatter] = values
                    values = placed
            yield values, dtype

    def arrays(self, kind):
        """The call's keywords but `out`, and the guarded inputs among them."""
        inputs = []

        def guard(name, value):
            if isinstance(value, PerGroup):
                return estoc.per_group(guard(name, value.values))
            if not isinstance(value, np.ndarray):
                return value
            inputs.append(Guarded(kind, value, self.storages.get(name, DENSE)))
            return inputs[-1].array

        def factor(own, value):
            make = self.makers.get(own, lambda place: place(value))
            return make(lambda part, name=own: guard(name, part))

        b = tuple(map(factor, ("b", "second"), self.factors))
        call = {"a": factor("a", self.a), "b": b if len(b) > 1 else b[0], "c": guard("c", self.c)}
        call |= {"alpha": self.alpha, "beta": self.beta}
        if self.epilogue:
            call["epilogue"] = partial(self.epilogue, estoc.expr)
            call["args"] = [guard("args", value) for value in self.args]
        if self.ends is not None:
            call |= {
                name: guard(name, getattr(self, name)) for name in ("ends", "gather", "scatter")
            }
        return call, inputs

    def outputs(self, kind):
        storage = self.storages.get("out", DENSE)
        return [poisoned(kind, values.shape, dtype, storage) for values, dtype in self.expected()]

    def verify(self, results):
        for index, (result, (values, dtype)) in enumerate(
            zip(results, self.expected(), strict=True)
        ):
            assert result.dtype == dtype
            np.testing.assert_array_equal(
                wide(result), wide(rounded(values, dtype)), f"result {index}", strict=True
            )

    def check(self, kind=NUMPY, run=None):
        """Runs it into poisoned results, and checks all memory."""
        call, inputs = self.arrays(kind)
        outputs = self.outputs(kind)
        out = tuple(output.array for output in outputs)
        run = run or (estoc.gemm if self.ends is None else estoc.grouped_gemm)
        run(**call, out=out if len(out) > 1 else out[0])
        self.verify([output.written_values() for output in outputs])
        for operand in inputs:
            operand.assert_unchanged()

    def candidates(self, kind=NUMPY):
        """A function for each way to run it, by name. Each block gets several tiles."""
        call, _ = self.arrays(kind)
        out = tuple(output.array for output in self.outputs(kind))
        found = {}
        names = [operation.name for operation in estoc.manifest.operations(kind="gemm")]
        for name in names:
            named = call | {"operation": name, "max_sms": 3, "out": out if len(out) > 1 else out[0]}
            try:
                explanation = estoc.explain(**named)
            except estoc.Error:
                continue
            for one in filter(None, [explanation.chosen, *explanation.runners_up]):
                form = {"max_sms": 3, "swap": one.swap, "in_place": one.in_place}
                label = name + " swapped" * one.swap + " in place" * one.in_place
                run = partial(estoc.manifest.find(name).run, split_k=one.split_k, **form)
                found.setdefault(label, run)
        return found


def same_bits(first, second):
    return np.array_equal(bits(first), bits(second))
