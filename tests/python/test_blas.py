"""The BLAS routines, and gemm on the complex operands that they share."""

import functools
import re

import numpy as np
import pytest
import torch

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
    random,
    scalars_for,
    terms,
    triangle,
)
from operands import BF16, DENSE, FP16, FP32, NUMPY, TORCH_KINDS, Storage
from scientific import SPLITS

TYPES = [BF16, FP16, FP32, FP64, C64, C128]
each_device = pytest.mark.parametrize("tensors", TORCH_KINDS, ids=str)


@pytest.mark.parametrize(
    ("routine", "dtype"), list(zip(ROUTINES, [BF16, C64, FP64, C64, FP16, FP32, C128], strict=True))
)
def test_each_routine(kind, routine, dtype):
    check_routine(kind, routine, dtype, 24, 16, **scalars_for(routine, dtype))


@pytest.mark.full
@pytest.mark.parametrize("lower", [True, False])
@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("routine", ROUTINES)
def test_each_routine_in_each_type(routine, dtype, lower):
    for size, other in [(24, 16), (150, 37)]:
        flags = {} if routine in UPDATES else {"left": size == 24}
        scalars = scalars_for(routine, dtype)
        check_routine(NUMPY, routine, dtype, size, other, lower=lower, **flags, **scalars)


def check_wide_triangle(lower, left, by_columns, run=None):
    """Its steps lie around the diagonal, wholly in the stored triangle, and wholly in the other."""
    storages = (Storage(by_columns), DENSE, DENSE)
    flags = {"lower": lower, "left": left, "unit_diagonal": lower == left}
    check_routine(NUMPY, "trmm", BF16, 712, 24, storages=storages, run=run, **flags)


@pytest.mark.parametrize("lower", [True, False])
def test_a_triangle_is_read_in_place_but_for_its_diagonal(lower):
    check_wide_triangle(lower, left=lower, by_columns=False)


@pytest.mark.full
@pytest.mark.parametrize("tiles", ["128x256x64_2x1", "128x256x64_1x2", "128x160x64_2x1"])
@pytest.mark.parametrize("by_columns", [False, True])
@pytest.mark.parametrize("left", [True, False])
@pytest.mark.parametrize("lower", [True, False])
def test_uneven_tiles_are_dealt_to_few_clusters(lower, left, by_columns, tiles):
    operation = estoc.manifest.find(f"gemm_{tiles}_cooperative")
    run = functools.partial(operation.run, routine="trmm", swap=False, max_sms=4)
    check_wide_triangle(lower, left, by_columns, run)


def check_random_call(seed):
    generator = np.random.default_rng(seed)

    def pick(*choices):
        return choices[generator.integers(len(choices))]

    routine, dtype = ROUTINES[seed % len(ROUTINES)], pick(*TYPES)
    keywords = scalars_for(routine, dtype) | pick({}, {"beta": 0}) | {"lower": pick(True, False)}
    if routine not in UPDATES:
        keywords["left"] = pick(True, False)
    if routine == "trmm":
        keywords["unit_diagonal"] = pick(True, False)
    storages = [
        Storage(pick(True, False), pick(1, 1, 2), pick(1, 8), pick(0, 1), pick((), (-1,), (-2,)))
        for _ in range(3)
    ]
    check_routine(
        NUMPY,
        routine,
        dtype,
        pick(1, 2, 17, 40, 70),
        pick(1, 3, 16, 45),
        batches=pick(((), ()), ((2,), (2,)), ((), (3,)), ((2, 1), (2,))),
        storages=storages,
        out_type=pick(dtype, FP32) if dtype.itemsize == 2 else dtype,
        **keywords,
    )


@pytest.mark.parametrize(
    "seed", [pytest.param(seed, marks=[pytest.mark.full] * (seed >= 2)) for seed in range(140)]
)
def test_a_random_call(seed):
    check_random_call(seed)


@pytest.mark.parametrize("routine", ROUTINES)
def test_empty_sizes(routine):
    scalars = scalars_for(routine, C64)
    check_routine(NUMPY, routine, C64, 0, 3, **scalars)
    check_routine(NUMPY, routine, C64, 5, 0, **scalars)
    check_routine(NUMPY, routine, C64, 5, 3, batches=((0,), ()), **scalars)


def test_a_new_result_has_zeros_in_its_other_triangle_and_ignores_beta(kind):
    a = random((24, 16), C64)
    result = kind.values(estoc.herk(kind.array(a), beta=np.nan))
    assert_sum(result, terms("herk", a, None, 1, True), where=triangle(24, True))
    assert not np.triu(result, 1).any()


def test_a_named_operation_runs_a_routine():
    explanation = estoc.explain(random((24, 16), BF16), routine="syrk", lower=True)
    operation = estoc.manifest.find(explanation.chosen.operation)
    run = functools.partial(operation.run, routine="syrk", swap=explanation.chosen.swap)
    check_routine(NUMPY, "syrk", BF16, 24, 16, alpha=2, beta=3, run=run)


@each_device
def test_gemm_takes_lazy_conjugates_and_complex_scalars(tensors):
    values = [random(shape, C64) for shape in [(24, 16), (16, 8), (24, 8), (24, 8)]]
    a, b, c, out = (tensors.array(x).conj() for x in values)
    assert estoc.gemm(a, b, c, alpha=1 - 2j, beta=np.complex64(3j), out=out) is out
    a, b, c, _ = (extended(x).conj() for x in values)
    assert_sum(tensors.values(out.resolve_conj()), [(1 - 2j, a, b)], 3j * c)


@pytest.mark.full
@each_device
@pytest.mark.parametrize("routine", ROUTINES)
def test_a_routine_takes_lazy_conjugates(tensors, routine):
    def run(*arrays, **keywords):
        """Gives the routine the same values, as conjugates of what memory holds."""
        out = keywords["out"]
        lazy = out.conj().resolve_conj().conj()
        keywords |= {name: lazy for name in ["c", "out"] if name in keywords}
        getattr(estoc, routine)(*(x.conj().resolve_conj().conj() for x in arrays), **keywords)
        return out.copy_(lazy)

    check_routine(tensors, routine, C64, 24, 16, run=run, **scalars_for(routine, C64))


@pytest.mark.full
@pytest.mark.parametrize("dtype", [FP32, C64], ids=str)
@pytest.mark.parametrize("routine", ["herk", "her2k", "trmm", "hemm"])
def test_a_k_long_enough_to_split_float32(routine, dtype):
    sides = (130, 300) if routine in UPDATES else (300, 130)
    check_routine(NUMPY, routine, dtype, *sides, **scalars_for(routine, dtype))


@pytest.mark.parametrize(("routine", "dtype"), [("syrk", torch.float32), ("herk", torch.complex64)])
def test_an_update_splits_its_operand_once(routine, dtype):
    a = torch.empty(4096, 4096, dtype=dtype)
    explanation = estoc.explain(a, routine=routine, gpu=90)
    assert "split" in explanation.description
    assert explanation.workspace_bytes == 1.5 * a.nbytes


@each_device
def test_a_lazily_negated_complex_tensor_is_refused(tensors):
    a = tensors.array(random((4, 4), C64))
    with pytest.raises(estoc.Error, match="herk: a is lazily negated"):
        estoc.herk(torch._neg_view(a))


def test_gemm_takes_tf32():
    a, b = random((24, 16), FP32), random((16, 8), FP32)
    result = estoc.gemm(a, b, precision="tf32")
    assert_sum(result, [(1, extended(a), extended(b))], unit=2.0**-9)


def ones(*shape, dtype=C64):
    return np.ones(shape, dtype)


SHARED = ones(4, 4)


@pytest.mark.parametrize(
    ("arrays", "keywords", "text"),
    [
        ([ones(4)], {}, "syrk: a is a vector of 4; it must be a matrix"),
        ([ones(4, 3, dtype="int8")], {}, "syrk: a is int8; it must be a float"),
        ([ones(4, 3)], {"out": ones(3, 3)}, "syrk: out is 3x3 but the result is 4x4"),
        ([ones(4, 3)], {"out_dtype": "float32"}, "syrk: out is float32 but a is complex64"),
        ([ones(4, 3)], {"lower": "U"}, "syrk: lower has type str"),
        ([SHARED], {"out": SHARED}, "syrk: out overlaps a"),
        ([ones(4, 3)], {"alpha": 1j}, "herk: alpha has an imaginary part"),
        ([ones(4, 3)], {"beta": 1j, "out": ones(4, 4)}, "herk: beta has an imaginary part"),
        ([ones(4, 3)] * 2, {"beta": 1j, "out": ones(4, 4)}, "her2k: beta has an imaginary part"),
        ([ones(4, 3), ones(3, 4)], {}, "syr2k: a is 4x3 but b is 3x4; their matrices"),
        ([ones(2, 4, 3), ones(3, 4, 3)], {}, "syr2k: a is 2x4x3 but b is 3x4x3; their batch"),
        ([ones(4, 3), None], {}, "syr2k: b is missing"),
        ([ones(4, 3), ones(3, 4)], {}, "trmm: a is 4x3; it must be a square matrix"),
        ([ones(4, 4), ones(4, 3)], {"left": False}, "trmm: a is 4x4 but b is 4x3; with a on"),
        ([ones(4, 4), SHARED], {"left": False, "out": SHARED}, "trmm: out overlaps b"),
        ([ones(4, 4), ones(3, 4)], {}, "symm: a is 4x4 but b is 3x4; a's columns"),
        ([ones(4, 4), ones(4, 3), ones(4)], {}, "symm: c is a vector of 4 but the result is 4x3"),
        ([SHARED, ones(4, 4, dtype=C128)], {"left": False}, "hemm: a is complex64 but b is"),
        ([ones(4, 4, dtype=FP32)] * 2, {"alpha": 1j}, "hemm: alpha has an imaginary part"),
    ],
)
def test_a_refusal_is_in_the_callers_terms(arrays, keywords, text):
    with pytest.raises(estoc.Error, match="^" + re.escape(text)):
        getattr(estoc, text.partition(":")[0])(*arrays, **keywords)


@pytest.mark.parametrize(
    ("dtype", "k", "conjugated"),
    [
        pytest.param(dtype, k, sides, marks=[] if (k, sides) == (256, "ab") else pytest.mark.full)
        for dtype, k in [(torch.complex64, 256), (torch.complex64, 33), (torch.complex128, 33)]
        for sides in ["a", "b", "ab"]
    ],
)
def test_conjugates_survive_a_split_or_a_padded_copy(dtype, k, conjugated):
    """Whole numbers give exact sums. One of 2^-70 sends its row to the step's fallback."""
    generator = torch.Generator().manual_seed(k)
    a, b = (
        torch.view_as_complex(torch.randint(-4, 5, (70, 2 * k, 2), generator=generator).double())
        for _ in "ab"
    )
    a[3] *= 2.0**-70
    a, b = (
        one.to(dtype)[:, ::2].conj() if name in conjugated else one.to(dtype)[:, ::2]
        for name, one in zip("ab", (a, b), strict=True)
    )
    product = (estoc.manifest.find(SPLITS).run if k == 256 else estoc.gemm)(a, b.mT)
    assert torch.equal(product.cdouble(), a.cdouble() @ b.cdouble().mT)
