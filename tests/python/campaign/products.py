"""Plain products and BLAS routines, in the six types of 16 bits and more."""

import numpy as np

import estoc
from blas import (
    C64,
    C128,
    FP64,
    ROUTINES,
    UPDATES,
    assert_sum,
    check_routine,
    extended,
    is_complex,
    random,
    scalars_for,
)
from campaign.forcing import forced
from fused import whole
from operands import BF16, FP16, FP32, NUMPY, Guarded, poison

TYPES = BF16, FP16, FP32, FP64, C64, C128
ELEMENT_COSTS = {FP64: 4, C64: 2, C128: 12}
# Whole numbers leave no error but the result's own rounding.
EXACT = 2.0**-100


def product_cost(m, n, k, batch=1):
    return batch * (m * n + (m + n) * k / 2 + m * n * k / 1000)


def error_bound(dtype, k, precision="full"):
    """As docs/gemm.md and docs/scientific.md give it, over the sum of the terms' magnitudes."""
    if dtype.itemsize == 2:
        return (k / 8 + 8) * 2.0**-23
    full = (k + 8) * float(np.finfo(dtype).eps) / 2
    if dtype != FP32 or precision == "full":
        return full * (3 if is_complex(dtype) else 1)
    return 2 * full + {"fast": 2.0**-20, "tf32": 2.0**-9}[precision]


def whole_values(shape, dtype, seed):
    values = whole(*shape, dtype=FP32, seed=seed)
    if is_complex(dtype):
        values = values + 1j * whole(*shape, dtype=FP32, seed=seed + 100)
    return np.asarray(values).astype(dtype)


def batch_axes(draw, batch):
    """Those of a and of b."""
    forms = {
        "both": ((batch,), (batch,)),
        "a": ((batch,), ()),
        "b": ((), (batch,)),
        "crossed": ((2, 1), (batch,)),
    }
    return forms[draw.form("batched", "both", *forms)]


def check_product(draw, run, dtype, a_shape, b_shape, only_own_type=False):
    """The bound grows with K until it hides a lost term, so half of the seeds have whole values."""
    kind, is_exact = draw.kind, draw.pick("whole", False, True)
    fill = whole_values if is_exact else random
    given = {"a": fill(a_shape, dtype, draw.seed), "b": fill(b_shape, dtype, draw.seed + 1)}
    shape = np.shape(np.empty((*a_shape[:-1], 0)) @ np.empty((*b_shape[:-2], 0, *b_shape[1:][-1:])))
    types = [dtype, FP32 if dtype.itemsize == 2 else dtype]
    out_type = dtype if only_own_type else draw.form("out type", *types)
    scalars = [1, 1, -2, 0, 0.5 if is_exact else 0.3, *[0.5 - 1j] * 2 * is_complex(dtype)]
    alpha, beta = draw.pick("alpha", *scalars), draw.pick("beta", *scalars)
    precision = draw.form("precision", "full", "full", "fast", "tf32")

    c_shapes = {
        "all": shape,
        "row": shape[-1:],
        "column": (*shape[:-1], 1)[: len(shape)],
        "one": (),
    }
    addend = draw.form("c", None, None, None, "out", "out", *c_shapes)
    if addend:
        c_type = out_type if addend == "out" else draw.form("c type", *types)
        c = fill(c_shapes.get(addend, shape), c_type, draw.seed + 2)
        given["c"] = c if beta else poison(c.shape, c_type)
    inputs = {name: Guarded(kind, values, draw.storage(name)) for name, values in given.items()}
    arrays = {name: one.array for name, one in inputs.items()}
    if addend == "out":
        out = inputs.pop("c")
    else:
        out = Guarded(kind, poison(shape, out_type), draw.storage("out"))
    for name in inputs if is_complex(dtype) and kind is not NUMPY else ():
        if draw.form(f"{name} conjugated", False, False, True):
            arrays[name], given[name] = arrays[name].conj(), given[name].conj()

    run(*arrays.values(), alpha=alpha, beta=beta, out=out.array, precision=precision)

    assert_sum(
        out.written_values(),
        [(alpha, extended(given["a"]), extended(given["b"]))],
        beta * extended(given["c"]) if addend and beta else 0,
        unit=EXACT if is_exact else error_bound(dtype, a_shape[-1], precision),
    )
    for one in inputs.values():
        one.assert_unchanged()


def gemm(draw):
    dtype = draw.in_turn("dtype", *TYPES, BF16, FP16, FP32, BF16, FP32)
    form = draw.form("operands", *["matrices"] * 5, *["batches"] * 3, "vector a", "vector b")
    m, n, k, batch = draw.sizes(
        lambda **sizes: product_cost(**sizes) * ELEMENT_COSTS.get(dtype, 1),
        m=(500, 8192),
        n=(500, 8192),
        k=(2000, 32768),
        batch=(4, 100) if form == "batches" else (1, 1),
    )
    empty = draw.pick("empty", *"mnk", *[None] * 100)
    m, n, k = m * (empty != "m"), n * (empty != "n"), k * (empty != "k")
    of_a, of_b = batch_axes(draw, batch) if form == "batches" else ((), ())
    a_shape = (k,) if form == "vector a" else (*of_a, m, k)
    b_shape = (k,) if form == "vector b" else (*of_b, k, n)
    check_product(draw, forced(draw, estoc.gemm), dtype, a_shape, b_shape)


def tiny_batch(draw):
    """Each shape has a kernel of its own, so only the count varies within a form."""
    dtype = draw.in_turn("dtype", *TYPES)
    m, n, k = (draw.form(side, *range(1, 34), *[8, 16, 24, 32, 48] * 6) for side in "mnk")
    [batch] = draw.sizes(
        lambda batch: product_cost(m, n, k, batch) * ELEMENT_COSTS.get(dtype, 1),
        batch=(1000, 1_000_000),
    )
    of_a, of_b = draw.form("batched", *[((batch,), (batch,))] * 2, ((2, 1), (batch,)))
    run = estoc.manifest.find("gemm_tiny").run
    check_product(draw, run, dtype, (*of_a, m, k), (*of_b, k, n))


def short_k(draw):
    dtype = draw.in_turn("dtype", BF16, FP16)
    longest = draw.form("longest k", 8, 8, 16, 32, 64, 128)
    k = draw.pick("k", *range(1 if longest == 8 else longest // 2 + 1, longest + 1))
    m, n, batch = draw.sizes(
        lambda **sizes: product_cost(k=k, **sizes),
        m=(1000, 100_000),
        n=(1000, 100_000),
        batch=draw.form("batches", (1, 1), (1, 1), (3, 30)),
    )
    of_a, of_b = batch_axes(draw, batch)
    thin = estoc.manifest.find("gemm_thin")

    def run(*arrays, **keywords):
        return (estoc.gemm if thin.refusal(*arrays, **keywords) else thin.run)(*arrays, **keywords)

    check_product(draw, run, dtype, (*of_a, m, k), (*of_b, k, n), only_own_type=True)


def blas(draw):
    routine, dtype = draw.in_turn("routine", *ROUTINES), draw.in_turn("dtype", *TYPES)
    is_batched = draw.form("is batched", False, False, True)

    def cost(size, other, batch):
        sides = [size, size, other] if routine in UPDATES else [size, other, size]
        return 2 * product_cost(*sides, batch) * ELEMENT_COSTS.get(dtype, 1)

    size, other, batch = draw.sizes(
        cost, size=(500, 4096), other=(700, 8192), batch=(3, 30) if is_batched else (1, 1)
    )
    keywords = scalars_for(routine, dtype) | draw.form("no beta", {}, {"beta": 0})
    flags = [
        "lower",
        *["left"] * (routine not in UPDATES),
        *["unit_diagonal"] * (routine == "trmm"),
    ]
    check_routine(
        draw.kind,
        routine,
        dtype,
        size,
        other,
        batches=batch_axes(draw, batch) if is_batched else ((), ()),
        storages=[draw.storage(name) for name in ("a", "b", "out")],
        out_type=draw.form("out type", dtype, FP32 if dtype.itemsize == 2 else dtype),
        run=forced(draw, getattr(estoc, routine), routine=routine),
        unit=error_bound(dtype, other * (1 + ("2" in routine)) if routine in UPDATES else size),
        **keywords,
        **{flag: draw.form(flag, False, True) for flag in flags},
    )
