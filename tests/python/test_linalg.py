"""The solvers' accuracy, by LAPACK's residual ratios on its sorts of matrix."""

import re
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import estoc
from estoc import linalg
from operands import Storage, bits
from solvers import (
    BLOCKED,
    C64,
    C128,
    CHECKS,
    F32,
    F64,
    RECTANGULAR,
    SORTS,
    TYPES,
    assert_lu,
    assert_qr,
    assert_small,
    check,
    every_option,
    gaussian,
    in_pytorch,
    matrices,
    matrix,
    norm,
    random_batch,
    reflected,
    run,
)

full = pytest.mark.full
each_solver = pytest.mark.parametrize("name", CHECKS)
each_type = pytest.mark.parametrize("dtype", TYPES, ids=str)

# In every type, the blocked size does not fit in the shared memory that `BLOCKED` leaves.
SIZES = {"one launch": (13, {}), "blocks": (37, BLOCKED)}


def each_size(*quick_types):
    """Runs a test with `size`, `overrides` and `dtype`. Blocks in other types are long sweeps."""
    cases = [
        pytest.param(
            size,
            overrides,
            dtype,
            id=f"{label}-{dtype}",
            marks=[full] * (bool(overrides) and dtype not in quick_types),
        )
        for label, (size, overrides) in SIZES.items()
        for dtype in TYPES
    ]
    return pytest.mark.parametrize(("size", "overrides", "dtype"), cases)


def test_the_sizes_take_the_paths_that_they_name():
    for label, (size, overrides) in SIZES.items():
        description = linalg.explain("inv", np.eye(size, dtype=F32), **overrides).description
        assert description.startswith("blocks") == (label == "blocks")


def is_quick(name, overrides, dtype):
    """A call of several launches compiles many kernels, so only a few run by default."""
    names = ("cholesky", "solve", "qr")
    return not overrides or (name in names and dtype == F64)


@pytest.mark.parametrize(
    ("name", "size", "overrides", "dtype"),
    [
        pytest.param(
            name, size, overrides, dtype, marks=[full] * (not is_quick(name, overrides, dtype))
        )
        for name, (size, overrides), dtype in product(CHECKS, SIZES.values(), TYPES)
    ],
    ids=str,
)
def test_every_sort_of_matrix(name, size, overrides, dtype):
    check(name, size, size - 3, dtype, **overrides)


@pytest.mark.parametrize("name", ["lu_factor", "geqrf", "qr", "lstsq"])
@pytest.mark.parametrize(
    ("size", "overrides"), [SIZES["one launch"], pytest.param(*SIZES["blocks"], marks=full)]
)
def test_wide_matrices(name, size, overrides):
    check(name, size - 3, size + 4, C64, **overrides)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, options) for name in CHECKS for options in every_option(name) if options],
    ids=str,
)
@pytest.mark.parametrize(
    ("size", "overrides"), [SIZES["one launch"], pytest.param(*SIZES["blocks"], marks=full)]
)
def test_every_option(name, options, size, overrides):
    check(name, size, size - 3, C64, **options, **overrides)


@full
@each_solver
@each_type
@pytest.mark.parametrize("size", [1, 2, 3, 8, 16, 31, 32, 33, 64, 65, 130])
def test_sizes_around_those_of_teams_and_panels(name, dtype, size):
    check(name, size, size, dtype, sides=size)


@full
@each_solver
@each_type
def test_several_levels_of_blocks(name, dtype):
    check(name, 150, 131, dtype, sides=40, sorts=["random", "near underflow"], **BLOCKED)


@full
@pytest.mark.parametrize("name", RECTANGULAR)
@each_type
def test_a_tall_panel_that_streams(name, dtype):
    check(name, 2500, 6, dtype, sorts=["random", "graded", "near overflow"], max_sms=1)


@pytest.mark.parametrize("name", ["lu_factor", pytest.param("geqrf", marks=full)])
def test_a_tall_panel_on_one_multiprocessor(name):
    check(name, 1100, 5, F64, sorts=["random"], max_sms=1)


@pytest.mark.parametrize("name", ["lu_factor", "geqrf"])
@pytest.mark.parametrize(
    ("rows", "columns", "dtype", "architecture"),
    [
        (1500, 29, F32, 0),
        pytest.param(2100, 32, F64, 0, marks=full),
        pytest.param(1100, 13, C128, 0, marks=full),
        pytest.param(1500, 29, F32, 80, marks=full),
        pytest.param(9000, 20, F64, 0, marks=full),
    ],
    ids=str,
)
def test_a_wide_panel_in_a_cluster_or_a_grid(name, rows, columns, dtype, architecture):
    check(name, rows, columns, dtype, sorts=["random", "graded"], architecture=architecture)


def flows(a, **options):
    return "estoc_cholesky_flow" in linalg.explain("cholesky_ex", a, **options).kernels


@pytest.mark.parametrize(
    ("size", "dtype"),
    [
        (171, F64),
        *(pytest.param(*each, marks=full) for each in [(300, F32), (192, C64), (131, C128)]),
    ],
    ids=str,
)
def test_cholesky_in_a_flow_of_tiles(size, dtype):
    assert flows(np.eye(size, dtype=dtype))
    check("cholesky", size, size, dtype)


@pytest.mark.parametrize(
    "options",
    [
        {"max_sms": 1},
        pytest.param({"upper": True}, marks=full),
        pytest.param({"storages": [Storage(step=2, reversed_axes=(-1, -2))]}, marks=full),
        pytest.param({"architecture": 80}, marks=full),
    ],
    ids=["one block", "upper", "strided", "older architecture"],
)
def test_a_flow_of_tiles_with_options(options):
    check("cholesky", 171, 171, F64, sorts=["random", "graded"], **options)


def test_a_flow_of_tiles_reports_the_first_bad_column_and_keeps_those_before():
    places = [0, 17, 63, 64, 170]
    a = random_batch("cholesky", (len(places) + 1, 171, 171), F64)
    assert flows(a)
    clean, _ = run("cholesky_ex", a)
    for index, place in enumerate(places):
        a[index, 170, 170] = -1
        a[index, place, place] = np.nan if index % 2 else 0
    factors, info = run("cholesky_ex", a)
    assert info.tolist() == [place + 1 for place in places] + [0]
    for found, right, place in zip(factors, clean, [*places, 171], strict=True):
        np.testing.assert_array_equal(found[:, :place], right[:, :place])


@pytest.mark.parametrize("architecture", [80, 86, 87, 89, 90, 100, 103, 110, 120, 121])
def test_a_gpu_with_slow_doubles_keeps_to_the_recursion(architecture):
    gpu = re.sub(r"architecture=\d+", f"architecture={architecture}", estoc.gpu_description())
    assert flows(np.eye(300, dtype=F32), gpu=gpu) == (architecture in (80, 90, 100))


@pytest.mark.parametrize("rows", [3000, pytest.param(40000, marks=full)])
def test_qr_of_a_tall_matrix(rows):
    a = gaussian((rows, 5), F64)
    assert_qr(a, *run("qr", a))


@pytest.mark.parametrize("count", [100, pytest.param(8192, marks=full)])
def test_q_for_a_batch_of_small_matrices_takes_one_launch(count):
    a = gaussian((count, 4, 4), F32)
    assert linalg.explain("qr", a).pieces == 1
    assert_qr(a, *run("qr", a))


@pytest.mark.parametrize(
    ("rows", "columns", "count", "dtype"),
    [(64, 64, 64, F32), (300, 21, 21, F64), (37, 30, 9, C64), (5, 4, 1, C128), (5, 4, 0, F32)],
    ids=str,
)
def test_q_from_given_reflectors_takes_one_launch(rows, columns, count, dtype):
    """Past the last `tau`, the columns are not read."""
    a = matrices("geqrf", rows, columns, dtype, ["random", "graded", "upper"])
    packed, tau = in_pytorch("geqrf", a)
    tau = tau[..., :count]
    expected = reflected(packed, tau, columns)
    packed[..., count:] = np.nan
    assert linalg.explain("householder_product", packed, tau).pieces == 1
    [q] = run("householder_product", packed, tau)
    assert_small(norm(q - expected), rows, dtype, "Q")


@full
@pytest.mark.parametrize("name", ["cholesky", "solve", "qr", "householder_product"])
@pytest.mark.parametrize(
    "operation", estoc.manifest.operations(kind="linalg", dtype="float32"), ids=str
)
def test_every_operation(name, operation):
    size = min(operation.describe().tile[0], 21)
    check(name, size, size, F32, sorts=["random", "graded", "near overflow"], operation=operation)


@full
@each_solver
def test_blocks_for_an_older_architecture(name):
    check(name, 37, 34, F32, architecture=80, **BLOCKED)


def with_zero_columns(size, dtype):
    """LAPACK's singular matrices, and the `info` of each."""
    a = random_batch("lu_factor", (4, size, size), dtype)
    first_zeros = [0, size // 2, size - 1, size // 2]
    for index, column in enumerate(first_zeros):
        a[index, :, column] = 0
    a[3, :, size // 2 :] = 0
    return a, np.add(first_zeros, 1).tolist()


@each_size(F64)
def test_singular_matrices_still_have_lu_factors(size, overrides, dtype):
    a, expected = with_zero_columns(size, dtype)
    lu, pivots, info = run("lu_factor_ex", a, **overrides)
    assert info.tolist() == expected
    assert_lu(a, lu, pivots)


@each_size()
def test_singular_matrices_have_an_orthonormal_q(size, overrides, dtype):
    a, _ = with_zero_columns(size, dtype)
    assert_qr(a, *run("qr", a, **overrides))


@each_size()
def test_solves_report_the_first_zero_pivot(size, overrides, dtype):
    a, expected = with_zero_columns(size, dtype)
    assert run("inv_ex", a, **overrides)[1].tolist() == expected
    for sides in (3, 0):
        b = gaussian((4, size, sides), dtype)
        assert run("solve_ex", a, b, **overrides)[1].tolist() == expected


@each_size(F64)
def test_cholesky_reports_the_first_minor_that_is_not_positive(size, overrides, dtype):
    places = [0, size // 2, size - 1]
    a = random_batch("cholesky", (3, 3, size, size), dtype)
    for index, place in enumerate(places):
        a[0, index, place, :] = a[0, index, :, place] = 0
        a[1, index, place, place] = -1
        a[2, index, place, place] = np.nan
    _, info = run("cholesky_ex", a.reshape(9, size, size), **overrides)
    assert info.tolist() == 3 * [place + 1 for place in places]


@pytest.mark.parametrize(("value", "expected"), [(np.nan, 1), (1, 2)])
def test_cholesky_of_a_2x2_of_one_value(value, expected):
    _, info = run("cholesky_ex", np.full((2, 2), value, F32))
    assert info == expected


@pytest.mark.parametrize(
    ("name", "size", "overrides", "dtype"),
    [
        pytest.param(name, *case, marks=[full] * (case[1] is BLOCKED and place > 1))
        for place, name in enumerate(
            ["cholesky_ex", "lu_factor_ex", "geqrf", "qr", "solve_ex", "inv_ex"]
        )
        for case in [(3, {}, F32), (13, {}, C128), (37, BLOCKED, F64)]
    ],
    ids=str,
)
def test_a_bad_matrix_spoils_no_other(name, size, overrides, dtype):
    """Small matrices share a warp, and blocked ones share launches."""
    a = random_batch(name, (9, size, size), dtype)
    others = [gaussian((9, size, 3), dtype)] if name == "solve_ex" else []
    clean = run(name, a, *others, **overrides)
    a[1], a[3], a[5], a[7, size // 2, 1] = 0, np.nan, -a[5], np.inf
    for before, after in zip(clean, run(name, a, *others, **overrides), strict=True):
        np.testing.assert_array_equal(bits(after[::2].copy()), bits(before[::2].copy()))


@pytest.mark.parametrize(
    ("size", "overrides"), [SIZES["one launch"], pytest.param(*SIZES["blocks"], marks=full)]
)
def test_lu_with_no_pivoting(size, overrides):
    a = matrix("random", size, size, F32, definite=True)[None]
    a[0, -1, 0] = 1.5  # Pivoting would take this row first.
    lu, pivots, info = run("lu_factor_ex", a, pivot=False, **overrides)
    assert (pivots.tolist(), info.tolist()) == ([list(range(1, size + 1))], [0])
    assert_lu(a, lu, pivots)


STORAGES = st.builds(
    Storage,
    by_columns=st.booleans(),
    step=st.sampled_from([1, 1, 3]),
    row_multiple=st.sampled_from([1, 4]),
    offset=st.sampled_from([0, 0, 1]),
    reversed_axes=st.sampled_from([(), (), (-1,), (-2,), (-1, -2, -3)]),
)


@st.composite
def problems(draw, largest):
    """Draws the keywords of `check`."""
    name = draw(st.sampled_from(list(CHECKS)))
    return {
        "name": name,
        "rows": draw(st.integers(1, largest)),
        "columns": draw(st.integers(1, largest)),
        "sides": draw(st.integers(1, largest)),
        "dtype": draw(st.sampled_from(TYPES)),
        "sorts": draw(st.lists(st.sampled_from(SORTS), min_size=1, max_size=4)),
        "storages": draw(st.lists(STORAGES, min_size=1, max_size=4)),
    } | draw(st.sampled_from(every_option(name)))


@settings(max_examples=8)
@given(problem=problems(largest=12))
def test_small_problems(problem):
    check(**problem)


@full
@settings(max_examples=150)
@given(problem=problems(largest=70), overrides=st.sampled_from([{}, BLOCKED]))
def test_problems_in_one_launch_or_in_blocks(problem, overrides):
    check(**problem, **overrides)


@pytest.mark.parametrize("rows", [1025, 1026, 2049])
def test_a_block_whose_rows_all_become_pivots(rows):
    a = np.ones((rows, 3), F32)
    a[-1, 0], a[-2, 1], a[5, 2] = 9, 7, 4
    lu, pivots = linalg.lu_factor(a, **BLOCKED)
    assert pivots.tolist() == [rows, rows - 1, 6]
    assert_lu(a, lu, pivots)


@pytest.mark.parametrize(("rows", "size"), [(1000, 1e36), (40000, 1e35)])
def test_qr_overflows_only_where_a_norm_does(rows, size):
    a = (np.random.default_rng(0).uniform(0.5, 1, (rows, 2)) * size).astype(F32)
    expected = np.linalg.qr(a.astype(F64), mode="r")
    np.testing.assert_allclose(linalg.qr(a, mode="r").R, expected, rtol=1e-5)


def test_a_quotient_may_be_as_large_as_the_type():
    a, b = np.array([[0.75]], F32), np.array([[2.5e38]], F32)
    assert linalg.solve_triangular(a, b, upper=True) == b / a


def test_an_infinite_diagonal_is_not_positive_definite():
    assert linalg.cholesky_ex(np.diag([1, np.inf]).astype(F32)).info == 2
