"""The solvers' arguments, results and errors, beside those of PyTorch, which calls LAPACK."""

import pickle
from itertools import product

import numpy as np
import pytest
import torch

import estoc
from estoc import linalg, manifest
from operands import DENSE, NUMPY, TORCH_KINDS, Guarded, Storage, poison
from solvers import (
    BLOCKED,
    C64,
    C128,
    CHECKS,
    F32,
    F64,
    THRESHOLD,
    TYPES,
    as_tuple,
    check,
    every_option,
    gaussian,
    in_pytorch,
    norm,
    random_batch,
    run,
    shape_for,
    unit_roundoff,
    wide,
)
from subprocesses import run_python

full = pytest.mark.full
NAMES = [*CHECKS, "cholesky_ex", "lu_factor_ex", "solve_ex", "inv_ex"]
each_function = pytest.mark.parametrize("name", NAMES)

# Of batches that take the same kernels as the tests of accuracy.
SHAPE, LARGER = (9, 13, 10), (9, 37, 34)


def arguments(name, dtype, shape=SHAPE, sides=3):
    """Well-conditioned inputs, and the options that the function needs."""
    *batch, rows, columns = shape
    shape = (*batch, *shape_for(name.removesuffix("_ex"), rows, columns))
    a = random_batch(name, shape, dtype) if all(shape) else np.zeros(shape, dtype)
    b = gaussian((*shape[:-1], sides), dtype)
    match name:
        case "cholesky_solve":
            return [b, *in_pytorch("cholesky", a)], {}
        case "lu_solve":
            return [*in_pytorch("lu_factor", a), b], {}
        case "householder_product":
            return list(in_pytorch("geqrf", a)), {}
        case "solve_triangular":
            return [in_pytorch("geqrf", a)[0], b], {"upper": True}
        case "solve" | "solve_ex" | "lstsq":
            return [a, b], {}
    return [a], {}


def assert_agree(found, expected):
    """Pivots are the same, and the rest differ by what rounding can do at these sizes."""
    for one, other in zip(found, expected, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        if one.dtype.kind == "i" or not one.size:
            np.testing.assert_array_equal(one, other)
            continue
        one, other = np.atleast_2d(one, other)
        bound = THRESHOLD * unit_roundoff(one.dtype) * max(one.shape[-2:]) * norm(other)
        assert (norm(wide(one) - other) <= bound).all()


def assert_as_in_pytorch(name, *inputs, overrides=None, **options):
    found = as_tuple(getattr(linalg, name)(*inputs, **options, **overrides or {}))
    assert_agree(found, in_pytorch(name, *inputs, **options))


def test_importing_estoc_alone_gives_the_solvers():
    script = (
        "import estoc, sys; print(estoc.linalg.qr.__name__, {'numpy', 'torch'} & {*sys.modules})"
    )
    assert run_python(script) == "qr set()\n"


@each_function
def test_new_results_are_those_of_pytorch(kind, name):
    inputs, options = arguments(name, F64)
    results = as_tuple(getattr(linalg, name)(*map(kind.array, inputs), **options))
    assert_agree([kind.values(each) for each in results], in_pytorch(name, *inputs, **options))


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "overrides"),
    [
        pytest.param(name, *case, marks=[full] * (bool(case[2])))
        for name in NAMES
        for case in [(SHAPE, C128, {}), (LARGER, F64, BLOCKED), (LARGER, C128, BLOCKED)]
    ],
    ids=str,
)
def test_pivots_signs_and_tau_are_those_of_lapack(name, shape, dtype, overrides):
    inputs, options = arguments(name, dtype, shape)
    assert_as_in_pytorch(name, *inputs, overrides=overrides, **options)


@pytest.mark.parametrize("name", ["lu_factor", "geqrf"])
def test_blocks_give_the_factors_of_lapack(name):
    assert_as_in_pytorch(name, random_batch(name, (2, 37, 34), F64), overrides=BLOCKED)


def test_ties_and_columns_that_need_no_reflection_follow_lapack():
    signs = np.array([[1, 1, 1, 1], [1, -1, 1, -1], [-1, -1, 1, 1], [1, -1, -1, 1]], F32)
    assert_as_in_pytorch("lu_factor_ex", np.stack([signs, np.ones_like(signs)]))
    assert_as_in_pytorch("geqrf", np.stack([np.triu(signs), np.zeros_like(signs)]))
    # 3 + 3i is the larger by |re| + |im|, and 5 by its modulus.
    assert_as_in_pytorch("lu_factor", np.array([[5, 1], [3 + 3j, 2]], C64))
    assert_as_in_pytorch("geqrf", np.array([[1j, 1], [0, -2]], C64))


@pytest.mark.parametrize("name", [*NAMES[-4:], "lu_factor", "geqrf", "qr", "lstsq"])
def test_results_are_tuples_with_the_field_names_of_pytorch(name):
    inputs, _ = arguments(name, F64)
    results = getattr(linalg, name)(*inputs)
    theirs = getattr(torch if name == "geqrf" else torch.linalg, name)(*map(torch.tensor, inputs))
    assert results.__match_args__ == theirs.__match_args__
    for field, value in zip(results.__match_args__, results, strict=True):
        assert getattr(results, field) is value
    assert type(pickle.loads(pickle.dumps(results))) is type(results)


def test_arguments_go_by_the_names_and_places_of_pytorch():
    (a, b), _ = arguments("solve", F64)
    (_, factor), _ = arguments("cholesky_solve", F64)
    (tall, _), _ = arguments("lstsq", F64)
    lu, pivots = linalg.lu_factor(A=a)
    pairs = [
        (linalg.solve(B=b, A=a), linalg.solve(a, b)),
        (linalg.lu_solve(B=b, pivots=pivots, LU=lu), linalg.lu_solve(lu, pivots, b)),
        (linalg.geqrf(input=tall).tau, linalg.geqrf(tall).tau),
        (linalg.qr(tall, "r").R, linalg.qr(A=tall, mode="r").R),
        (linalg.lstsq(input=tall, b=b, driver="gels")[0], linalg.lstsq(tall, b, 1e-3)[0]),
        (
            linalg.cholesky_solve(b, factor.mT, True),
            linalg.cholesky_solve(input=b, input2=factor.mT, upper=True),
        ),
    ]
    for one, other in pairs:
        np.testing.assert_array_equal(one, other)


@pytest.mark.parametrize(
    ("name", "a_shape", "b_shape"),
    [
        ("solve", (4, 4), (4,)),
        ("solve", (3, 4, 4), (4,)),
        ("solve", (3, 4, 4), (3, 4)),
        ("solve", (4, 4, 4), (4, 4)),
        ("solve", (4, 4), (3, 4, 2)),
        ("solve_ex", (2, 1, 4, 4), (3, 4, 2)),
        ("solve_ex", (2, 1, 3, 4, 4), (2, 1, 4, 2)),
        ("solve_triangular", (3, 4, 4), (2, 1, 4, 2)),
        ("lstsq", (6, 4), (6,)),
        ("lstsq", (3, 6, 4), (3, 6)),
        ("lstsq", (1, 6, 4), (3, 6, 2)),
        ("lstsq", (3, 4, 4), (1, 4, 2)),
    ],
    ids=str,
)
def test_vectors_and_broadcasting(name, a_shape, b_shape):
    a, b = random_batch(name, a_shape, F32), gaussian(b_shape, F32)
    options = {"upper": False} if name == "solve_triangular" else {}
    assert_as_in_pytorch(name, a + np.eye(*a_shape[-2:], dtype=F32) * 2, b, **options)


def test_factors_broadcast_and_take_a_vector():
    (lu, pivots, b), _ = arguments("lu_solve", F32, (2, 1, 4, 4))
    assert_as_in_pytorch("lu_solve", lu, pivots, gaussian((3, 4, 2), F32))
    vector = b[0, 0, :, 0]
    [expected] = in_pytorch("lu_solve", lu, pivots, vector[:, None])
    assert_agree([linalg.lu_solve(lu, pivots, vector)], [expected[..., 0]])


@each_function
@pytest.mark.parametrize(
    ("shape", "sides"), [((0, 4, 4), 2), ((2, 0, 0), 2), ((2, 0, 3), 2), ((2, 4, 4), 0)], ids=str
)
def test_empty_sizes(name, shape, sides):
    inputs, options = arguments(name, F32, shape, sides)
    assert_agree(run(name, *inputs, **options), in_pytorch(name, *inputs, **options))


def test_the_complete_q_of_no_columns_is_the_identity():
    q, _ = run("qr", np.zeros((2, 3, 0), F32), mode="complete")
    np.testing.assert_array_equal(q, [np.eye(3)] * 2)


LAYOUTS = {
    "by columns": [Storage(by_columns=True)],
    "odd": [Storage(step=3, offset=1), Storage(by_columns=True, row_multiple=7)],
    "reversed": [Storage(reversed_axes=(-1, -2, -3)), DENSE, Storage(reversed_axes=(-2,))],
}


@pytest.mark.parametrize(
    ("name", "layout"),
    [
        pytest.param(name, layout, marks=[full] * (place % len(LAYOUTS) != index))
        for place, name in enumerate(CHECKS)
        for index, layout in enumerate(LAYOUTS)
    ],
)
def test_layouts(kind, name, layout):
    check(name, 13, 10, F64, kind=kind, storages=LAYOUTS[layout])


@full
@pytest.mark.parametrize("name", CHECKS)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts_in_blocks(name, layout):
    check(name, 37, 34, F64, storages=LAYOUTS[layout], **BLOCKED)


def test_zero_strides():
    a = np.broadcast_to(random_batch("solve", (4, 4), F32), (3, 4, 4))
    assert_as_in_pytorch("solve", a, np.broadcast_to(F32.type(2), (3, 4, 2)))


@pytest.mark.parametrize(
    "name",
    ["cholesky", "cholesky_solve", "lu_factor", "lu_solve", "geqrf", "solve_triangular", "solve"],
)
@pytest.mark.parametrize(("shape", "overrides"), [(SHAPE, {}), (LARGER, BLOCKED)], ids=str)
def test_in_place(name, shape, overrides):
    inputs, options = arguments(name, F64, shape)
    expected = in_pytorch(name, *inputs, **options)
    place = 0 if name == "cholesky_solve" else -1
    shared = Guarded(NUMPY, inputs[place])
    inputs[place] = shared.array
    out = shared.array if len(expected) == 1 else (shared.array, None)
    results = as_tuple(getattr(linalg, name)(*inputs, out=out, **options, **overrides))
    assert_agree([shared.written_values(), *results[1:]], expected)


@pytest.mark.parametrize("torch_kind", TORCH_KINDS, ids=str)
@pytest.mark.parametrize(
    ("name", "shape", "overrides"),
    [
        pytest.param(
            name,
            shape,
            overrides,
            marks=[full]
            * bool(overrides or name not in ("cholesky", "lu_solve", "householder_product")),
        )
        for name in CHECKS
        for shape, overrides in [((2, 5, 4), {}), ((2, 37, 34), BLOCKED)]
    ],
    ids=str,
)
def test_lazy_conjugates(torch_kind, name, shape, overrides):
    inputs, options = arguments(name, C64, shape)
    lazy = [torch_kind.array(values.conj()).conj() for values in inputs]
    results = as_tuple(getattr(linalg, name)(*lazy, **options, **overrides))
    assert_agree(list(map(torch_kind.values, results)), in_pytorch(name, *inputs, **options))


@pytest.mark.parametrize("fails", [False, True])
def test_writing_to_out_raises_its_version(fails):
    a = torch.tensor(arguments("cholesky", F64)[0][0])
    out = torch.empty_like(a)
    if fails:
        with pytest.raises(estoc.Error, match="not positive definite"):
            linalg.cholesky(-a, out=out)
    else:
        linalg.cholesky(a, out=out)
    assert out._version == 1


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cholesky", r"cholesky: a\[4\] is not positive definite; its leading minor of order 3 "),
        ("lu_factor", r"lu_factor: a\[4\] is singular; element 3 of U's diagonal"),
        ("solve", r"solve: a\[4\] is singular; element 3 "),
        ("inv", r"inv: a\[4\] is singular; element 3 "),
        ("lstsq", r"lstsq: a\[4\] does not have full rank; element 3 of R's diagonal"),
    ],
)
def test_a_plain_form_names_the_first_matrix_that_fails(kind, name, text):
    inputs, _ = arguments(name, F64)
    inputs[0][[4, 6], :, 2] = 0
    arrays = list(map(kind.array, inputs))
    with pytest.raises(estoc.Error, match=text):
        getattr(linalg, name)(*arrays)
    if name != "lstsq":
        with pytest.raises(estoc.Error, match=text):
            getattr(linalg, f"{name}_ex")(*arrays, check_errors=True)


A, B, TALL = np.eye(4, dtype=F32), np.ones((4, 2), F32), np.ones((6, 4), F32)
PIVOTS = np.arange(1, 5, dtype="int32")


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda: linalg.inv([[1.0]]), "inv: A has type list; it must be an array"),
        (lambda: linalg.inv(TALL), "inv: a is 6x4; it must be a square matrix"),
        (lambda: linalg.qr(A[0]), "qr: a is .*4.*; it must be a matrix"),
        (lambda: linalg.inv(A.astype("float16")), "a is float16; it must be float32, float64"),
        (lambda: linalg.solve(A, B.astype(F64)), "b is float64 but a is float32"),
        (lambda: linalg.solve(A, TALL), "a is 4x4 but b is 6x4; b's rows must equal a's rows"),
        (lambda: linalg.solve(A, B, left=False), "b's columns must equal a's rows"),
        (lambda: linalg.solve(np.stack([A] * 2), np.stack([B] * 3)), "must broadcast"),
        (lambda: linalg.solve(A, torch.tensor(B)), "B is a PyTorch tensor but A is a NumPy array"),
        (
            lambda: linalg.lu_solve(A, PIVOTS.astype("int64"), B),
            "pivots is int64; it must be int32",
        ),
        (lambda: linalg.lu_solve(A, PIVOTS[:3], B), "there must be a pivot for each row"),
        (lambda: linalg.householder_product(TALL.T, A[0]), "at least as many rows as columns"),
        (lambda: linalg.qr(torch.eye(2, requires_grad=True)), "qr has no gradient"),
        (lambda: linalg.inv(), r"A is missing; the parameters are A, \*, out=None"),
        (lambda: linalg.solve_triangular(A, B), "upper is missing"),
        (lambda: linalg.cholesky(A, True), "has too many positional arguments"),
        (lambda: linalg.qr(A, "r", mode="r"), "mode is given twice"),
        (lambda: linalg.inv(A, input=A), "input is given twice"),
        (lambda: linalg.inv(A, upper=True), "upper is not a keyword here"),
        (lambda: linalg.cholesky(A, upper=1), "upper has type int; it must be True or False"),
        (lambda: linalg.qr(A, "full"), "mode is 'full'; it must be 'reduced', 'complete' or 'r'"),
        (lambda: linalg.lstsq(A, B, driver="gelsd"), "driver is 'gelsd'; it must be None or"),
        (lambda: linalg.lstsq(A, B, "0"), "rcond has type str"),
        (lambda: linalg.inv(A, out=B), "out is 4x2 but the result is 4x4"),
        (lambda: linalg.inv(A, out=A.astype(F64)), "out must be float32"),
        (lambda: linalg.inv(A, out=A), "overlap"),
        (lambda: linalg.cholesky(A, out=A.T), "overlap"),
        (lambda: linalg.inv(A, out=np.broadcast_to(A.copy(), (4, 4))), "out is read-only"),
        (lambda: linalg.qr(A, out=A.copy()), "out has type ndarray; it must be a tuple"),
        (lambda: linalg.qr(A, out=[A.copy()]), "out has length 1; it must hold 2 arrays"),
        (lambda: linalg.lstsq(A, B, out=[None, None, PIVOTS, None]), "rank has elements"),
        (lambda: linalg.inv(A, max_sms=-1), "max_sms is -1"),
        (lambda: linalg.inv(A, operation="gemm_tiny"), "it must be in the solvers' manifest"),
        (lambda: linalg.explain("svd", A), "name is 'svd'"),
        (lambda: linalg.explain("inv", TALL), "it must be a square matrix"),
    ],
)
def test_mistakes_are_named(action, text):
    with pytest.raises(estoc.Error, match=text):
        action()


def test_a_refusal_writes_nothing():
    lu = poison((4, 4), F32)
    with pytest.raises(estoc.Error, match="pivots must have the result's shape"):
        linalg.lu_factor(A, out=(lu, PIVOTS[:3].copy()))
    assert np.isnan(lu).all()


def test_explain_ranks_the_operations_and_compiles_nothing():
    a = np.broadcast_to(np.eye(40, dtype=F32), (4096, 40, 40))
    before = estoc.compilation_count()
    found = linalg.explain("lu_factor_ex", a, gpu=90)
    times = [one.predicted_microseconds for one in [found.chosen, *found.runners_up]]
    assert (found.source, times) == ("cost model", sorted(times))
    assert (found.pieces, found.workspace_bytes) == (1, 0)
    blocked = linalg.explain("lu_factor_ex", a, gpu=90, **BLOCKED)
    assert blocked.chosen is None
    assert blocked.pieces > 1
    assert estoc.compilation_count() == before


@each_function
def test_up_to_64x64_the_only_workspace_is_the_info_of_a_form_that_raises(name):
    count = 64
    raises = name in ("cholesky", "lu_factor", "solve", "inv", "lstsq")
    shapes = [(1, 1, 1), (17, 33, 0), (64, 5, 300), (5, 64, 1), (64, 64, 64)]
    for (*shape, sides), dtype in product(shapes, TYPES):
        inputs, needed = arguments(name, dtype, (1, *shape), sides)
        inputs = [np.repeat(values, count, axis=0) for values in inputs]
        for options, gpu in product(every_option(name.removesuffix("_ex")), (86, 90)):
            given = inputs if options.get("left", True) else [*inputs[:-1], inputs[-1].mT]
            found = linalg.explain(name, *given, gpu=gpu, **needed | options)
            assert found.pieces <= 1, (shape, dtype, options, gpu)
            assert found.workspace_bytes == 4 * count * raises, (shape, dtype, options, gpu)


def test_an_operation_of_the_manifest_overrides_the_choice():
    operation = manifest.find(linalg.explain("inv", A).runners_up[0].operation)
    assert operation in manifest.operations(kind="linalg")
    forced = linalg.explain("inv", A, operation=operation)
    assert (forced.source, forced.chosen.operation) == ("override", operation.name)
    assert_as_in_pytorch("inv", 2 * A, overrides={"operation": operation.name})


def test_a_solvers_operation_takes_no_product():
    [operation, *_] = manifest.operations(kind="linalg")
    assert "serves estoc.linalg" in operation.refusal(A, A)
    with pytest.raises(estoc.Error, match="computes no product"):
        operation.run(A, A)
